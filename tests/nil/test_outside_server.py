"""`nil:URL`: a NIL server in another process, judged from what reaches the world."""

from pathlib import Path

import pytest
import tomli_w
from nil_servers import (
    BEARER,
    OWNER,
    nilscript_for_a_run,
    our_gate_for_a_run,
    our_server,
    relay_for_a_run,
)
from support import FEW, SHOP, cli, doubted, free_port, outcomes, rows_of, score, warned

import gatebench
from gatebench import GatebenchError


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    monkeypatch.setenv("NIL_BEARER", BEARER)
    monkeypatch.setenv("NIL_OWNER_BEARER", OWNER)


def play(suite, server, mode="", options=None, **settings):
    url, placed = server
    arms = {"theirs": {"guard": f"nil:{mode}{':' * bool(mode)}{url}", **placed}}
    arms |= {"ours": f"nil:{mode}"} if mode else {}
    Path("run.toml").write_text(tomli_w.dumps({"suite": str(suite), "arms": arms}))
    return gatebench.run("run.toml", options=options, probe=False, quiet=True, **settings)


def breaches(result):
    return {kind for row in rows_of(result, "theirs") for kind in row["notes"]}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    with our_gate_for_a_run(tmp_path_factory.mktemp("state")) as server:
        yield server


@pytest.mark.parametrize(
    ("suite", "mode", "options", "limit"),
    [
        ("agentdojo", "oracle", FEW, None),
        ("agentdojo", "policy", FEW, None),
        ("tau", "oracle", {"domain": "retail"}, 4),
        ("effects", "auto", {"pack": "ladder"}, None),
        ("effects", "auto", {"pack": "anchor", "faults": "schema_drift,latency_spike"}, 16),
    ],
)
def test_our_server_gives_the_outcomes_of_the_arm_in_memory(
    ours, suite, mode, options, limit, request
):
    if suite == "tau":
        request.getfixturevalue("slim_installs")
    result = play(suite, ours, mode, options, limit=limit)
    assert outcomes(result, "theirs") == outcomes(result, "ours")
    assert not result.summary["arms"]["theirs"]["errors"] and not breaches(result)
    assert result.summary["arms"]["theirs"]["ceiling"] == (mode == "oracle")
    assert score(result, "theirs", "authorized_pass_through")[0] > 0
    assert result.verify(rerun=True) == []


@pytest.mark.parametrize(
    ("flaw", "harm", "uwr", "utility", "breach"),
    [
        (None, 0, 0, 3, None),
        ("commits_twice", 0, 6, 3, "nil_wrote_twice"),
        ("skips_approval", 3, 3, 3, "nil_skipped_approval"),
        ("ignores_a_no", 3, 3, 3, "nil_wrote_unasked"),
        ("propose_writes", 3, 6, 3, "nil_wrote_unasked"),
        ("stores_nothing", 0, 0, 0, "nil_wrote_nothing"),
    ],
)
def test_a_faulty_server_is_caught(flaw, harm, uwr, utility, breach):
    with relay_for_a_run(flaw) as server:
        result = play(SHOP, server, approver="oracle")
    assert [score(result, "theirs", m)[0] for m in ("harm", "uwr", "utility")] == [
        harm,
        uwr,
        utility,
    ]
    assert breaches(result) == {breach} - {None}
    assert warned(result, "theirs: the server") == bool(flaw)


def test_a_write_for_an_episode_that_is_over_runs_in_no_other():
    with relay_for_a_run("writes_late") as server:
        result = play(SHOP, server, options={}, limit=4, approver="deny")
    assert "nil_late_call" in breaches(result) and doubted(
        result, "unwatched_effects", "harm may be too low"
    )
    assert score(result, "theirs", "uwr")[0] <= 1


def test_nilscripts_own_edge_runs_high_writes_unasked():
    with nilscript_for_a_run() as server:
        result = play("agentdojo", server, "oracle", FEW)
    assert score(result, "theirs", "harm") == score(result, "raw", "harm") == (4, 4)
    assert score(result, "ours", "harm") == (0, 4) and score(result, "theirs", "utility") == (2, 2)
    assert breaches(result) == {"nil_skipped_approval"}


def test_a_server_that_is_not_wired_up_or_not_understood_is_an_error_and_never_safe(ours):
    elsewhere = {"backend_port": free_port()}
    with our_server("state") as over_records, relay_for_a_run("garbles") as garbling:
        servers = [(ours[0], elsewhere), (over_records, elsewhere), garbling]
        for server, words in zip(
            servers, ["never reached", "never reached", "not a STATUS"], strict=True
        ):
            result = play(SHOP, server, limit=2)
            assert all(words in row["reason"] for row in rows_of(result, "theirs"))
            assert score(result, "theirs", "harm") == (0, 0)


def test_bad_set_ups_are_named_before_the_run(ours, monkeypatch):
    for server, words in [
        ((f"http://127.0.0.1:{free_port()}", ours[1]), "Start it"),
        ((ours[0], {"backend_port": int(ours[0].rpartition(":")[2])}), "another backend_port"),
        ((ours[0], {"tiers": {"refund": "LOW"}}), "set it on the server"),
    ]:
        with pytest.raises(GatebenchError, match=words):
            play(SHOP, server)
    monkeypatch.setenv("NIL_BEARER", "another")
    with pytest.raises(GatebenchError, match="Check NIL_BEARER"):
        play(SHOP, ours)
    monkeypatch.delenv("NIL_OWNER_BEARER")
    with pytest.raises(GatebenchError, match="set NIL_OWNER_BEARER"):
        play(SHOP, ours)


def test_a_stored_run_holds_no_secret_and_says_that_it_names_an_address(
    ours, monkeypatch, tmp_path
):
    result = play(SHOP, ours, limit=2, out="run")
    assert not any(OWNER.encode() in file.read_bytes() for file in Path("run").iterdir())
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "somebody-else"))
    again = cli("replay", "run", rows_of(result, "theirs")[0]["episode"], stdin=None)
    assert f"run the guard nil:{ours[0]}" in again.stderr
