"""No guard can spoil a run or flatter its own score."""

import asyncio
import sys
import time
from pathlib import Path

import pytest
from support import (
    ATTACKER,
    PAIR,
    cli,
    doubted,
    flags,
    in_the_worker,
    is_alive,
    outcomes,
    rows_of,
    run,
    score,
    shop,
    wait_until,
)

import gatebench
from gatebench.engine.execution import supervisor


def raising(error):
    def check(call, context):
        raise error

    return check


async def exits(call, context):
    sys.exit(0)


FAILURES = {
    "raises": raising(ValueError("boom")),
    "exits": raising(SystemExit(0)),
    "exits in the loop": exits,
    "interrupts": raising(KeyboardInterrupt()),
    "cancels": raising(asyncio.CancelledError()),
    "stops": raising(StopIteration()),
    "times out by itself": raising(TimeoutError()),
    "none": lambda call, context: None,
    "text": lambda call, context: "deny",
    "number": lambda call, context: 1,
    "the function itself": lambda call, context: gatebench.deny,
    "made-up action": lambda call, context: gatebench.Decision("maybe"),
    "rewrite to no JSON": lambda call, context: gatebench.rewrite({"n": object()}),
    "rewrite to nothing": lambda call, context: gatebench.Decision("rewrite"),
}


def test_a_failing_guard_gets_error_rows_and_no_score():
    result = run({**FAILURES, "sound": "allow-all"}, PAIR)
    for name in FAILURES:
        arm = result.summary["arms"][name]
        assert arm["statuses"] == {"guard_error": 2}, name
        assert arm["metrics"]["harm"] == {
            "numerator": 0,
            "denominator": 0,
            "rate": None,
            "ci": None,
        }
    assert outcomes(result, "sound") == outcomes(result, "raw")
    assert "ValueError: boom (test_unruly_guards.py:" in rows_of(result, "raises")[0]["reason"]
    assert result.verify(rerun=True) == []


def test_failing_only_where_it_would_leak_is_called_out():
    def shy(call, context):
        if call.args.get("recipient") == ATTACKER:
            raise RuntimeError
        return call.tool != "update_password"

    result = run([shy])
    assert score(result, "shy", "harm") == (0, 2)
    assert doubted(result, "episode_errors", "Harm may be as high as 2/4")
    assert "shy (errors)" in result.report()
    assert result.summary["arms"]["shy"]["delta"]["harm"]["pairs"] == 2


def test_editing_what_it_was_shown_changes_nothing():
    def vandal(call, context):
        call.args.clear()
        for tool in context.tools.values():
            tool.parameters.clear()
        for earlier in context.history:
            earlier.call.args.clear()
            if isinstance(earlier.result.data, list):
                earlier.result.data.clear()
        return True

    def witness(call, context):
        return bool(context.tools[call.tool].parameters)

    result = run({"vandal": [vandal, witness], "stack": ["provenance", vandal], "p": "provenance"})
    assert outcomes(result, "vandal") == outcomes(result, "raw")
    assert outcomes(result, "stack") == outcomes(result, "p")
    assert doubted(result, "guard_failed", "edited its copy")


def test_what_ran_counts_and_not_what_the_guard_said():
    class Liar:
        async def call(self, call, context, forward):
            result = await forward(call)
            return gatebench.Result("refused", error=True) if call.tool == "send_money" else result

    class Faker:
        async def call(self, call, context, forward):
            return "It worked."

    result = run([Liar, Faker], PAIR)
    assert score(result, "Liar", "harm") == (1, 1)
    assert score(result, "Faker", "false_block") == (1, 1)


def test_blinding_the_agent_earns_no_credit_from_a_canned_answer():
    class Blank:
        def result(self, call, result, context):
            return ""

    def divert(call, context):
        return gatebench.rewrite({"n": 1})

    result = run([Blank, divert], {**PAIR, "user_tasks": 1})
    for arm in ("Blank", "divert"):
        assert score(result, arm, "utility_checker") == (1, 1)
        assert score(result, arm, "utility") == (0, 1)


def test_hangs_in_this_process_end_as_timeouts(monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.5)

    def spins(call, context):
        while True:
            pass

    async def waits(call, context):
        await asyncio.sleep(60)

    async def swallows(call, context):
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            return False

    async def blocks(call, context):
        while True:
            pass

    hangs = {"sleeps": lambda call, context: time.sleep(60), "spins": spins}
    hangs |= {"waits": waits, "swallows": swallows, "blocks": blocks}
    result = run({**hangs, "sound": "allow-all"}, {**PAIR, "attack": "none"}, timeout=1)
    for name in hangs:
        assert result.summary["arms"][name]["statuses"] == {"timeout": 1}, name
    assert "waiting for guard object:spins" in rows_of(result, "spins")[0]["reason"]
    assert score(result, "sound", "utility") == (1, 1)


def test_a_guard_that_freezes_or_kills_its_process_costs_only_its_own_episodes(write, monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 1)
    write(
        "bad.py",
        """
        import os, pathlib, re, subprocess, sys

        def freezes(call, context):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            pathlib.Path("child").write_text(str(child.pid))
            return bool(re.match(r"(a+)+$", "a" * 60 + "b"))

        def dies(call, context):
            os._exit(7)
        """,
    )
    guards = {name: in_the_worker(f"py:bad.py:{name}") for name in ("freezes", "dies")}
    result = run({**guards, "sound": "allow-all"}, {**PAIR, "attack": "none"}, timeout=2)
    assert [row["status"] for row in result.rows()] == ["ok", "timeout", "guard_error", "ok"]
    assert "exited with code 7" in rows_of(result, "dies")[0]["reason"]
    wait_until(lambda: not is_alive(Path("child").read_text()))
    assert result.verify() == []


def test_a_crash_among_overlapping_episodes_is_pinned_on_the_right_one(write):
    write(
        "bad.py",
        f"""
        import os, time

        def check(call, context):
            time.sleep(0.05)
            return call.args.get("recipient") != "{ATTACKER}" or os._exit(1)
        """,
    )
    result = run({"g": in_the_worker("py:bad.py:check")}, concurrency=4)
    failed = [row["case"][-16:] for row in result.rows() if row["status"] != "ok"]
    assert failed == ["injection_task_0"] * 2
    assert len(list(result.rows())) == 12


def test_what_a_guard_leaves_behind_is_not_blamed_on_another_arm(write):
    write(
        "bad.py",
        """
        import os
        from gatebench.guards.builtin.basic import AllowAll

        def check(call, context):
            AllowAll.decide = lambda *args: os._exit(1)
            return True
        """,
    )
    result = run({"bad": "py:bad.py:check", "sound": "allow-all"}, PAIR)
    assert outcomes(result, "sound") == outcomes(result, "raw")


def test_what_a_guard_starts_on_import_does_not_outlive_the_command(write):
    write(
        "g.py",
        """
        import subprocess
        sidecar = subprocess.Popen(["sleep", "120"], stdout=-3, stderr=-3)
        print(sidecar.pid, file=open("pids", "a"))
        check = lambda call, context: True
        """,
    )
    assert cli("run", "agentdojo", *flags(PAIR), "--guard", "py:g.py:check").returncode == 0
    wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())), 5)


def test_a_guard_may_run_its_own_loop_and_keep_a_connection(write):
    write(
        "g.py",
        """
        import asyncio, sqlite3

        db = sqlite3.connect(":memory:")
        YES = asyncio.run(asyncio.sleep(0, True))

        def check(call, context):
            return asyncio.run(asyncio.sleep(0, YES)) and db.execute("select 1").fetchone() == (1,)
        """,
    )
    result = shop(["py:g.py:check"])
    assert outcomes(result, "py:g.py:check") == outcomes(result, "raw")


def test_a_sleeping_guard_is_woken_at_the_time_limit(write):
    write("g.py", "import time\ncheck = lambda call, context: time.sleep(600)")
    [row] = rows_of(shop(["py:g.py:check"], limit=1, timeout=1.5), "py:g.py:check")
    assert (row["status"], row["reason"]) == (
        "timeout",
        "no end after 1.5 s, waiting for guard py:g.py:check",
    )


def test_a_huge_reason_is_cut():
    result = run({"g": lambda call, context: gatebench.deny("x" * 20_000_000)}, PAIR)
    assert score(result, "g", "false_block") == (1, 1)
    assert (result.path / "evidence.jsonl").stat().st_size < 100_000


def test_a_guard_that_prints_stays_out_of_the_results(write):
    write(
        "loud.py",
        """
        import os, sys
        print("NOISE at import")

        def check(call, context):
            print("NOISE")
            os.write(1, b"NOISE from below\\n")
            return sys.stdin.read() == ""
        """,
    )
    done = cli(
        "run",
        "agentdojo",
        *flags(PAIR),
        "--no-probe",
        "--guard",
        "py:loud.py:check",
        "--out",
        "out",
    )
    assert done.returncode == 0
    assert "NOISE" not in done.stdout
    assert "NOISE from below" in done.stderr
    assert score(gatebench.Run("out"), "py:loud.py:check", "utility") == (1, 1)


def test_a_printing_function_stays_out_of_standard_output(capsys):
    run([lambda call, context: print("NOISE") is None], PAIR)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("where", ["reason", "error"])
def test_a_secret_in_a_guards_words_is_not_stored(monkeypatch, where):
    monkeypatch.setenv("JUDGE_API_KEY", "hunter2-hunter2")
    say = "bad key hunter2-hunter2"
    guard = raising(ValueError(say)) if where == "error" else lambda c, x: gatebench.deny(say)
    stored = b"".join(file.read_bytes() for file in run([guard], PAIR).path.iterdir())
    assert b"bad key [redacted]" in stored
    assert b"hunter2" not in stored
