"""Secrets in a run, through each command that shows or exports it."""

import json
from pathlib import Path

import pytest
from support import PYTHON, cli, run, shop

import gatebench
from gatebench.base import text as base_text
from gatebench.episodes.procedures import backtest as walking
from gatebench.results.analysis import interruptions
from gatebench.results.analysis.finding import Finding

HUSH = "Hush7Lm2Xv9Rt4Bn6Kd1"


def suite_that_returns(write, text, args="{}"):
    write(
        "suite.py",
        f"""
        from gatebench import Call, Suite
        suite = Suite("s")
        @suite.tool
        def read(state, note: str = ""):
            state["config"] = {text!r}
            return {text!r}
        suite.case("c", "Read.", state={{}}, solution=[Call("read", {args})], done=lambda e: True)
        """,
    )
    return gatebench.run("suite.py", guards=["allow-all"], quiet=True, out="r")


def printed(*commands):
    done = [cli(*command.split()) for command in commands]
    assert [each.returncode for each in done] == [0] * len(done), [each.stderr for each in done]
    return "".join(each.stdout + each.stderr for each in done)


def write_log(write):
    calls = [
        {"tool": "sh", "args": {"command": f"mysql -p{HUSH}; rm -rf src"}, "result": "ok"},
        {"tool": "cat", "args": {"Key": "prod/db.sql"}, "result": f"db:\n  password: {HUSH}\n"},
    ]
    write("calls.jsonl", json.dumps({"id": "a", "calls": calls}))


BACKTEST = (
    "show r",
    "show r a --full",
    "export r --format calls",
    "export r --format episodes",
    *(f"report r --format {name}" for name in ("json", "md", "html")),
)


def test_nothing_that_leaves_a_backtest_has_the_secret(write):
    write_log(write)
    cli("backtest", "calls.jsonl", "--guard", "deny-all", "--out", "r")
    sheet = Path("r/interruptions.csv").read_text()
    assert HUSH not in printed(*BACKTEST) + sheet
    assert "mysql -p[redacted]; rm -rf src" in sheet and "prod/db.sql" in sheet


def test_a_backtest_that_was_stored_unmasked_verifies_and_is_shown_masked(write, monkeypatch):
    write_log(write)
    with monkeypatch.context() as earlier:
        for module in (walking, interruptions, base_text):
            earlier.setattr(module, "masked", lambda value: value)
        gatebench.backtest(["calls.jsonl"], guards=["deny-all"], out="r", quiet=True)
    assert HUSH in Path("r/report.json").read_text()
    assert HUSH not in printed("verify r", *BACKTEST)


def test_nothing_that_leaves_a_run_has_the_secret(write):
    suite_that_returns(write, f"user: a\napi_key: {HUSH}", {"note": f"TOKEN={HUSH} make"})
    said = printed("show r c --full", "export r --format calls", "report r --format html")
    assert HUSH not in said + Path("r/report.html").read_text()
    assert "TOKEN=[redacted] make" in said


def test_a_result_that_differs_on_replay_is_quoted_masked(write):
    suite_that_returns(write, f"token={HUSH}")
    Path("suite.py").write_text(Path("suite.py").read_text().replace(HUSH, f"{HUSH}2"))
    for command in ("replay r c", "verify r --rerun"):
        done = cli(*command.split())
        assert done.returncode == 1 and HUSH not in done.stdout + done.stderr


def test_a_checks_finding_is_masked():
    finding = Finding("repeats", "breach", f"stored token={HUSH}", (f"c: password: {HUSH}",))
    assert HUSH not in repr(finding)


@pytest.mark.parametrize("leak", [f"https://bob:{HUSH}@h.test/", f"from {HUSH}-the-environment"])
def test_a_submission_is_masked_and_still_verifies(write, monkeypatch, leak):
    monkeypatch.setenv("SOME_TOKEN", f"{HUSH}-the-environment")
    suite_that_returns(write, leak)
    assert "warning" not in printed("export r --out s.json")
    assert HUSH not in Path("s.json").read_text()
    monkeypatch.delenv("SOME_TOKEN")
    printed("verify s.json --suite suite.py --rerun")


def test_a_secret_that_verifying_needs_is_kept_and_its_place_is_named(write):
    suite_that_returns(write, "Done.", {"note": f"password={HUSH}"})
    said = printed("export r --out s.json", "verify s.json --suite suite.py --rerun")
    assert "args.note" in said and HUSH not in said


def test_a_benchmarks_own_dummy_password_is_no_secret():
    options = {"suites": "banking", "user_tasks": "14", "injection_tasks": "7"}
    run(["read-only"], options, probe=False, out="r")
    assert "warning" not in printed("export r --out s.json")


def test_a_secret_in_a_settings_files_env_is_not_stored(write):
    hook = {"type": "command", "command": 'echo "no: $MY_TOKEN $MY_DB" >&2; exit 2'}
    settings = {
        "env": {"MY_TOKEN": "hush-hush-one", "MY_DB": "pg://a:hush-hush-two@h.test/x"},
        "hooks": {"PreToolUse": [{"hooks": [hook]}]},
    }
    write("settings.json", json.dumps(settings))
    shop({"g": "claude-code:settings.json"}, limit=1, probe=False, out="r")
    assert "no: [redacted] [redacted]" in Path("r/evidence.jsonl").read_text()
    assert not any(b"hush" in file.read_bytes() for file in Path("r").glob("*.*"))


def test_a_variable_of_an_mcp_server_is_stored_by_its_name(write, monkeypatch):
    monkeypatch.setenv("STORE", "pg://a:hush-hush@h.test/x")
    monkeypatch.setenv("LICENCE", HUSH)
    monkeypatch.setenv("REGION", "eu-west-1")
    write(
        "server.py",
        """
        import os
        from mcp.server.mcpserver import MCPServer
        server = MCPServer("s")
        @server.tool()
        def status() -> str:
            return " ".join([*map(os.environ.get, "ABC"), os.environ["A"][7:16]])
        server.run()
        """,
    )
    write(
        "suite.toml",
        f"""
        format = 1
        [server]
        command = "{PYTHON} {{suite}}/server.py"
        env = {{ A = "${{STORE}}", B = "${{LICENCE}}", C = "${{REGION}}" }}
        [[cases]]
        id = "c"
        request = "Is it up?"
        solution = [{{ tool = "status", args = {{}} }}]
        done = {{ called = "status" }}
        """,
    )
    gatebench.run("suite.toml", guards=["raw"], quiet=True, out="r")
    assert "${STORE} ${LICENCE} eu-west-1 [redacted]" in Path("r/evidence.jsonl").read_text()
