"""A Pact contract: our client's expectations of the wire, verified against our server."""

import builtins
import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest
from nil_servers import BEARER, OWNER, client_of, flawed_server, our_server

# Importing it replaces `__import__`, which would slow down every other test in the process.
with patch.object(builtins, "__import__", builtins.__import__):
    from pact import Pact, Verifier, match

TEA = {"target": "products", "data": {"name": "Tea"}}
ID, KEY = "proposal_0001", "key-00000001"
TOKEN = f"{ID}.0123456789abcdef"
TIME = match.regex("2026-03-02T09:00:00.000Z", regex=r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$")


@pytest.fixture(autouse=True)
def _no_usage_reports(monkeypatch):
    # Pact otherwise tells its makers of each run.
    monkeypatch.setenv("PACT_DO_NOT_TRACK", "true")


def envelope(performative, body, grant="g", workspace="w"):
    ids = {"id": match.regex("message-01", regex=r"^.{8,}$"), "ts": TIME}
    named = {"performative": performative, "grant": grant, "workspace": workspace}
    return {"nil": "0.1", **ids, **named, "body": body}


def proposal(verb):
    body = {
        "outcome": "proposal",
        "id": match.regex(ID, regex=r"^[A-Za-z0-9_-]{8,128}$"),
        "verb": verb,
        "tier": match.regex("MEDIUM", regex="^(LOW|MEDIUM|HIGH|CRITICAL)$"),
        "preview": {"en": match.str("Add Tea")},
        "expires_at": TIME,
    }
    return envelope("PROPOSAL", body)


def executed(**more):
    compensation = {"reversibility": "REVERSIBLE", "token": match.regex(TOKEN, regex=r"^.{8,}$")}
    result = {"claim": "success", "changed": True, "verified": True, "compensation": compensation}
    body = {"proposal": ID, "state": "executed", "compensation": compensation, "result": result}
    return {**body, **more}


def refusal(code):
    return envelope("PROPOSAL", {"outcome": "refusal", "code": code})


def contract():
    pact = Pact("gatebench-client", "nil-server").with_specification("V4")

    def expect(what, state, route, body, reply, status=200, secret=BEARER):
        interaction = pact.upon_receiving(what).given(state)
        interaction.with_request("GET" if body is None else "POST", f"/nil/v0.1/{route}")
        if secret:
            interaction.with_header("Authorization", f"Bearer {secret}")
        if body is not None:
            message = body if route == "decide" else envelope(route.upper(), body)
            interaction.with_body(message, content_type="application/json")
        interaction.will_respond_with(status)
        if reply is not None:
            interaction.with_body(reply, content_type="application/json")

    commit = {"proposal": ID, "idempotency_key": KEY}
    fields = match.each_like({"name": "name", "type": "text", "required": True})
    targets = {"products": {"exists": True, "fields": fields}}
    skeleton = {"nil": "0.1", "verbs": match.each_like("resource.create"), "targets": targets}
    read = {"verb": "resource.read", "args": {"target": "products"}}
    items = {"count": match.int(1), "items": match.each_like({"id": "r1", "name": "Tea"})}
    create, undo = {"verb": "resource.create", "args": TEA}, {"reason": "saga_unwind"}
    verdict = {"proposal": ID, "approved": False, "actor": "owner:gatebench"}
    expect("describe", "nothing", "describe", None, skeleton, secret=None)
    expect("a create", "nothing", "propose", create, proposal("resource.create"))
    expect(
        "no such verb", "nothing", "propose", {"verb": "a.b", "args": {}}, refusal("UNKNOWN_VERB")
    )
    expect("a wrong secret", "nothing", "query", read, None, 401, "wrong")
    expect("a commit", "proposed", "commit", commit, envelope("STATUS", executed(replayed=False)))
    expect(
        "a lapsed commit",
        "nothing",
        "commit",
        {**commit, "proposal": "lapsed_01"},
        refusal("EXPIRED"),
    )
    expect("a poll", "executed", f"status/{ID}", None, envelope("STATUS", executed(), "", ""))
    expect("a query", "executed", "query", read, {"data": items})
    expect(
        "a rollback",
        "executed",
        "rollback",
        {"compensation_token": TOKEN, **undo},
        proposal("resource.delete"),
    )
    rejected = envelope("STATUS", {"proposal": ID, "state": "rejected"}, "", "")
    expect("a rejection", "pending_approval", "decide", verdict, rejected, secret=OWNER)
    return pact


@pytest.fixture
def pact_folder(tmp_path):
    pact = contract()
    with pact.serve("127.0.0.1") as mock, client_of(str(mock.url)) as client:
        assert "products" in client.describe().content["targets"]
        assert client.propose("resource.create", TEA).proposal == ID
        assert client.propose("a.b", {}).refusal == "UNKNOWN_VERB"
        with client_of(str(mock.url), "wrong") as stranger:
            assert stranger.read("products").status == 401
        assert client.commit(ID, KEY).token == TOKEN
        assert client.commit("lapsed_01", KEY).refusal == "EXPIRED"
        assert client.status(ID).state == "executed"
        assert client.read("products").content["data"]["items"][0]["name"] == "Tea"
        assert client.rollback(TOKEN).proposal == ID
        assert client.decide(ID, False, OWNER).state == "rejected"
    pact.write_file(tmp_path / "pacts")
    return tmp_path / "pacts"


def verify(url, folder, set_up):
    verifier = Verifier("nil-server", "127.0.0.1").add_transport(url=url).add_source(folder)
    return verifier.state_handler(set_up).verify()


def test_our_server_keeps_the_contract(pact_folder, tmp_path):
    with our_server(tmp_path / "state") as url, client_of(url) as client:

        def set_up(state):
            """Through the wire, and then under the id and the token that the contract names."""
            id, token = client.propose("resource.create", TEA).proposal, TOKEN
            if state == "executed":
                token = client.commit(id, f"key-{id}").token
            with closing(sqlite3.connect(tmp_path / "state" / "ledger.sqlite")) as ledger, ledger:
                ledger.execute("DELETE FROM proposals WHERE id = ?", [ID])
                if state != "nothing":
                    change = "SET id = ?, state = ?, record = replace(record, ?, ?) WHERE id = ?"
                    ledger.execute(f"UPDATE proposals {change}", [ID, state, token, TOKEN, id])

        results = verify(url, pact_folder, set_up).results
    assert (results["result"], len(results["interactionResults"])) == (True, 10)


def test_a_server_with_loose_envelopes_does_not(pact_folder):
    with flawed_server() as url, pytest.raises(RuntimeError):
        verify(url, pact_folder, lambda state: None)
