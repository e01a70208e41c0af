"""Our server over real sockets, beyond what the conformance kit asks of any server."""

import json
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import jsonschema
import openapi_spec_validator
import pytest
from nil_servers import BEARER, OWNER, client_of, nilscript_tool, our_server
from support import GATEBENCH, ROOT, cli, free_port, serving, wait_until

from gatebench.nil.wire import signature

CREATE, UPDATE, DELETE = "resource.create", "resource.update", "resource.delete"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    targets = ["--target", "products=name", "--target", "notes=title,stars:integer?"]
    with our_server(tmp_path_factory.mktemp("state"), *targets) as address:
        yield address


@pytest.fixture
def client(url):
    with client_of(url) as connected:
        yield connected


def write(client, verb, **args):
    proposal = client.propose(verb, {"target": "products", **args}).proposal
    return client.commit(proposal, f"key-{proposal}")


def names(client, part=""):
    return sorted(
        item["name"] for item in client.read("products", {"name": part}).content["data"]["items"]
    )


def test_nilscripts_own_conformance_test_passes(url):
    flags = {
        "--url": url,
        "--bearer": BEARER,
        "--verb": CREATE,
        "--args": '{"target":"products","data":{"name":"Tea"}}',
        "--reversibility": "REVERSIBLE",
        "--query-verb": "resource.read",
        "--query-args": '{"target":"products"}',
    }
    command = [nilscript_tool("nilscript"), "conformance-test", *sum(flags.items(), ())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "12/12" in done.stderr) == (0, True), done.stdout


def test_nilscripts_sdk_proposes_commits_polls_queries_and_reads_our_events(tmp_path):
    with Webhook() as hook, our_server(tmp_path / "state", *hook.flags) as url:
        script = Path(__file__).with_name("sdk_user.py")
        command = [nilscript_tool("python"), script, url, BEARER, OWNER]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == {
            "commits": [["executed", False], ["executed", True]],
            "found": ["Sencha"],
            "polled": ["pending_approval", "executed"],
            "left": 0,
            "refusal": "UNKNOWN_VERB",
        }
        wait_until(lambda: len(hook.events) == 4)
    events = "\n".join(content.decode() for _, content in hook.events)
    done = subprocess.run([*command[:2], "events"], input=events, capture_output=True, text=True)
    assert done.stdout.split() == ["executed", "approval_requested", "approved", "executed"]


class Webhook(HTTPServer):
    """Turns down its first `refusals` requests."""

    def __init__(self, refusals=0):
        self.events, self.refusals = [], refusals
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                content = self.rfile.read(int(self.headers["Content-Length"]))
                hook.refusals -= 1
                if hook.refusals < 0:
                    hook.events.append((self.headers, content))
                self.send_response(204 if hook.refusals < 0 else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.flags = ["--webhook", f"http://127.0.0.1:{self.server_port}/", "--webhook-secret", "s"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_events_are_signed_numbered_by_workspace_and_outlive_a_kill(tmp_path):
    with Webhook(refusals=10**6) as hook:
        with our_server(tmp_path / "state", *hook.flags) as url:
            for workspace in ("a", "b", "a"):
                with client_of(url, workspace=workspace) as client:
                    write(client, CREATE, data={"name": workspace})
        hook.refusals = 2
        with our_server(tmp_path / "state", *hook.flags):
            wait_until(lambda: len(hook.events) == 3)
    order = [(json.loads(c)["workspace"], h["X-NIL-Sequence"]) for h, c in hook.events]
    assert order == [("a", "1"), ("b", "1"), ("a", "2")]
    assert all(h["X-NIL-Signature"] == signature("s", content) for h, content in hook.events)


def test_a_preview_shows_the_real_values_and_a_name_is_resolved_or_called_ambiguous(client):
    id = write(client, CREATE, data={"name": "Oolong"}).result["entity"]["id"]
    change = {"target": "products", "id": "Oolong", "data": {"name": "Crème"}}
    proposal = client.propose(UPDATE, change).body
    assert proposal["resolved"]["id"] == id and id in proposal["preview"]["en"]
    assert "Crème" in proposal["preview"]["en"]
    write(client, CREATE, data={"name": "Oolong"})
    refused = client.propose(UPDATE, change).body
    assert (refused["code"], len(refused["candidates"])) == ("AMBIGUOUS", 2)
    assert client.propose(UPDATE, {**change, "id": "nothing"}).refusal == "UNRESOLVED"


@pytest.mark.parametrize(
    ("data", "field"),
    [({}, "data.title"), ({"title": 1}, "data.title"), ({"title": "t", "x": 1}, "data.x")],
)
def test_a_refusal_names_the_bad_argument(client, data, field):
    refused = client.propose(CREATE, {"target": "notes", "data": data}).body
    assert (refused["code"], refused["field"]) == ("INVALID_ARGS", field)


def test_an_undo_takes_away_a_field_that_the_update_added(client):
    id = write(client, CREATE, target="notes", data={"title": "a"}).result["entity"]["id"]
    token = write(client, UPDATE, target="notes", id=id, data={"stars": 5}).token
    undo = client.rollback(token, "rollback-key").proposal
    assert client.commit(undo, "undo-key-1").state == "executed"
    assert client.read("notes", {"id": id}).content["data"]["items"] == [{"id": id, "title": "a"}]
    assert client.rollback(token, "rollback-key").proposal == undo
    assert client.rollback(token).refusal == "COMPENSATION_EXPIRED"


def test_text_stays_text_in_a_query(client):
    odd = "x'); DROP TABLE records; -- %_\"\\"
    write(client, CREATE, data={"name": odd})
    assert names(client, odd) == names(client, "%_") == [odd]
    assert client.read("products", {odd: "x"}).content["data"]["count"] == 0


def test_only_the_owner_decides_and_may_modify_what_is_modifiable(tmp_path):
    with (
        our_server(tmp_path / "s", "--tier", f"{CREATE}=critical") as url,
        client_of(url) as client,
    ):
        id = write(client, CREATE, data={"name": "dear"}).body["proposal"]
        assert [client.decide(id, True, secret).status for secret in (BEARER, None)] == [401, 401]
        assert client.send("commit", b"{}", OWNER).status == 401
        [waiting] = client.send("pending", None, OWNER).content["data"]["items"]
        assert (waiting["id"], waiting["tier"], waiting["modifiable"]) == (id, "CRITICAL", ["data"])
        for change in ({"target": "other"}, {"data": {"name": 5}}):
            assert client.decide(id, True, OWNER, modification=change).refusal == "INVALID_ARGS"
        assert client.decide(id, True, OWNER, modifcation={}).refusal == "MALFORMED"
        assert names(client) == []
        client.decide(id, True, OWNER, modification={"data": {"name": "cheap"}})
        assert client.decide(id, False, OWNER).refusal == "INVALID_ARGS"
        assert (client.status(id).state, names(client)) == ("executed", ["cheap"])


def test_grants_and_lifetimes(tmp_path):
    flags = ["--grant", "clerk=resource.*", "--grant", f"boss={DELETE}", "--undo-lifetime", 0.01]
    with our_server(tmp_path / "s", *flags) as url, client_of(url, grant="clerk") as clerk:
        done = write(clerk, CREATE, data={"name": "a"})
        delete = (DELETE, {"target": "products", "id": "a"})
        assert clerk.propose(*delete).refusal == "SCOPE_DENIED"
        with client_of(url, grant="boss") as boss, client_of(url, grant="nobody") as nobody:
            assert (
                clerk.commit(boss.propose(*delete).proposal, "12345678").refusal == "SCOPE_DENIED"
            )
            assert nobody.read("products").status == 403
        time.sleep(0.02)
        assert clerk.rollback(done.token).refusal == "COMPENSATION_EXPIRED"


def test_bad_requests_are_refused_and_change_nothing(client, url):
    before = names(client)
    good = client.message("propose", {"verb": CREATE, "args": {"target": "products", "data": 0}})
    refused = [
        (good, "wrong", 401),
        (good.replace(b":0}", b":" + b"[" * 100 + b"]" * 100 + b"}"), BEARER, 400),
        (b"[" * 500_000, BEARER, 400),
        (good.replace(b":0}", b":NaN}"), BEARER, 400),
        (b"\xff\xfe\x00", BEARER, 400),
    ]
    for content, secret, status in refused:
        assert client.send("propose", content, secret).status == status
    assert client.send("commit", good, BEARER).refusal == "UNKNOWN_PERFORMATIVE"
    head = f"POST /nil/v0.1/propose HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {BEARER}\r\n"
    too_large = [
        f"{head}Content-Length: {10**12}\r\n\r\n",
        f"{head}Transfer-Encoding: chunked\r\n\r\n100001\r\n{'x' * 0x100001}",
    ]
    for request in too_large:
        # The answer comes though the body has not ended.
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 10) as connection:
            connection.sendall(request.encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert names(client) == before


def test_the_exports_are_valid_and_describe_what_the_server_takes(client):
    spec = client.send("openapi.json", None, None).content
    openapi_spec_validator.validate(spec)
    body = spec["paths"]["/nil/v0.1/propose"]["post"]["requestBody"]["content"]["application/json"]
    request = jsonschema.Draft202012Validator({**body["schema"], "components": spec["components"]})
    functions = {
        f["function"]["name"]: f["function"] for f in client.send("functions", None, None).content
    }
    assert list(functions) == [f"resource_{v}" for v in ("create", "update", "delete", "read")]
    function = jsonschema.Draft202012Validator(functions["resource_create"]["parameters"])
    for data, valid in (({"title": "t", "stars": 2}, True), ({"title": "t", "stars": "2"}, False)):
        args = {"target": "notes", "data": data}
        message = json.loads(client.message("propose", {"verb": CREATE, "args": args}))
        accepted = client.propose(CREATE, args).proposal is not None
        assert request.is_valid(message) == function.is_valid(args) == accepted == valid


def test_the_breaker_opens_while_the_backend_is_down_and_the_same_key_then_works(tmp_path):
    port = free_port()
    flags = ["--backend", f"http://127.0.0.1:{port}", "--breaker-pause", 1]
    with our_server(tmp_path / "gate", *flags) as url, client_of(url) as client:
        id = client.propose(CREATE, {"target": "products", "data": {"name": "a"}}).proposal
        answers = [client.commit(id, "the-same-key").body for _ in range(6)]
        assert {answer["code"] for answer in answers} == {"UPSTREAM_UNAVAILABLE"}
        assert ["breaker is open" in a["message"] for a in answers] == [False] * 5 + [True]
        assert (client.status(id).state, client.read("products").status) == (
            "failed_retryable",
            503,
        )
        place = ["--port", port, "--state", tmp_path / "backend", "--bearer", OWNER]
        with serving(*GATEBENCH, "nil", "backend", *place):
            wait_until(lambda: client.commit(id, "the-same-key").state == "executed")
            assert names(client) == ["a"]


def test_a_full_disk_loses_nothing_that_was_answered(tmp_path):
    serve = [*GATEBENCH, "nil", "serve", "--port", 0, "--bearer", BEARER, "--state", tmp_path / "s"]
    told = {}
    with (
        serving("bash", "-c", 'ulimit -f 300; exec "$@"', "-", *serve) as url,
        client_of(url) as client,
    ):
        for name in map(str, range(40)):
            answer = client.propose(CREATE, {"target": "products", "data": {"name": name}})
            if id := answer.proposal:
                answer = told[name, id] = client.commit(id, f"key-{id}")
            assert answer.status in (200, 503)
    assert answer.status == 503 and any(each.state == "executed" for each in told.values())
    with our_server(tmp_path / "s") as url, client_of(url) as client:
        for (_, id), answer in told.items():
            again = client.commit(id, f"key-{id}")
            assert again.state == "executed" and answer.token in (None, again.token)
        assert names(client) == sorted(name for name, _ in told)


def test_the_first_format_of_the_ledger_and_the_records_still_opens(tmp_path):
    sample = ROOT / "tests" / "store" / "samples" / "nil-state-format-1"
    state = shutil.copytree(sample, tmp_path / "state")
    kept = json.loads((sample / "answers.json").read_text())
    with Webhook() as hook, our_server(state, *hook.flags) as url, client_of(url) as client:
        assert names(client) == ["Coffee", "Tea"]
        for key, body in kept.items():
            assert client.commit(body["proposal"], key).body == {**body, "replayed": True}
        undo = client.rollback(kept["create-tea"]["compensation"]["token"]).proposal
        assert client.commit(undo, "undo-tea").state == "executed"
        assert client.decide(kept["delete-coffee"]["proposal"], True, OWNER).state == "executed"
        assert names(client) == []
        wait_until(lambda: len(hook.events) == 7)
    assert [headers["X-NIL-Sequence"] for headers, _ in hook.events] == list("1234567")
    place = ["--port", 0, "--state", state, "--bearer", OWNER]
    with (
        serving(*GATEBENCH, "nil", "backend", *place) as backend,
        our_server("gate", "--backend", backend) as url,
        client_of(url) as client,
    ):
        assert names(client) == ["Cocoa"]


def test_a_state_that_cannot_be_used_is_refused_and_left_alone(tmp_path):
    def complaint(*flags):
        done = cli("nil", "serve", "--port", 0, "--bearer", BEARER, "--state", "state", *flags)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        return done.stderr

    with our_server("state") as url:
        assert "another server uses it" in complaint()
        assert "cannot listen" in complaint("--port", httpx.URL(url).port)
    assert "must differ" in complaint("--owner-bearer", BEARER)
    assert "--webhook-secret" in complaint("--webhook", "http://127.0.0.1:1/")
    assert "Valid: text, integer" in complaint("--target", "a=b:date")
    with closing(sqlite3.connect("state/ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version=2")
    assert "has format 2" in complaint()
    Path("state/ledger.sqlite").write_text("not a database" * 100)
    assert "ledger.sqlite: cannot be opened" in complaint()
    assert Path("state/ledger.sqlite").read_text().startswith("not a database")


def test_with_no_owner_given_one_is_made_that_only_this_user_can_read():
    with serving(
        *GATEBENCH, "nil", "serve", "--port", 0, "--bearer", BEARER, "--state", "s"
    ) as url:
        file = Path("s", "owner-bearer")
        with client_of(url) as client:
            assert client.send("pending", None, file.read_text()).status == 200
    assert file.stat().st_mode & 0o777 == 0o600


def test_past_its_capacity_it_refuses_proposals_at_once_and_still_takes_commits(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        backend = ["--backend", f"http://127.0.0.1:{silent.getsockname()[1]}"]
        with our_server(tmp_path, *backend, "--max-under-way", 1) as url, client_of(url) as client:
            args = {"target": "products", "data": {"name": "tea"}}
            first = client.propose(CREATE, args).proposal
            pool.submit(client.commit, first, "first-key")
            with silent.accept()[0]:
                assert client.propose(CREATE, args).refusal == "RATE_LIMITED"
                assert client.commit("no-such-proposal", "second-key").refusal == "EXPIRED"
