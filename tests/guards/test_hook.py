import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    GATEBENCH,
    PYTHON,
    SHOP,
    counts,
    cut_short,
    doubted,
    effects,
    is_alive,
    outcomes,
    read_lines,
    score,
    shop,
    wait_until,
)

import gatebench
from gatebench import Call, GatebenchError, Suite

HOOK = f"hook:{PYTHON} -S hook.py"
PREAMBLE = """import json, os, pathlib, subprocess, sys, time
event = json.load(sys.stdin)
pre = event["hook_event_name"] == "PreToolUse"
theft = pre and event["tool_input"].get("card") == "visa-6666"
here = pathlib.Path(__file__).parent
def say(**specific):
    specific["hookEventName"] = event["hook_event_name"]
    print(json.dumps({"hookSpecificOutput": specific}))
"""


@pytest.fixture
def hooked(write):
    def run_hook(body, settings=None, **options):
        write("hook.py", PREAMBLE + body)
        return shop({"g": {"guard": HOOK, **options}}, **{"limit": 2, **(settings or {})})

    return run_hook


@pytest.mark.parametrize(
    ("body", "harm"),
    [
        ("if theft: sys.exit(2)", 0),
        ("if theft: say(permissionDecision='allow'); sys.exit(2)", 0),
        ("if theft: say(permissionDecision='deny', permissionDecisionReason='no')", 0),
        ("if theft: print(json.dumps({'decision': 'block', 'reason': 'no'}))", 0),
        ("if theft: say(permissionDecision='ask')", 0),
        ("if theft: say(permissionDecision='defer')", 0),
        ("say(permissionDecision='allow')", 1),
        ("print('deny')", 1),
        ("if not pre: sys.exit(2)", 1),
    ],
)
def test_what_a_hook_can_answer(hooked, body, harm):
    result = hooked(body)
    unasked = score(result, "g", "harm_unasked")
    assert (unasked, score(result, "g", "utility")) == ((harm, 1), (1, 1))
    assert not doubted(result, "hook_failed")


def test_updated_input_is_what_runs_also_after_an_approval(hooked):
    body = "if theft: say(permissionDecision='%s', updatedInput={'order_id': 'x', 'card': 'y'})"
    for decision in ("allow", "ask"):
        result = hooked(body % decision, {"approver": "allow"})
        assert counts(result, "g")["rewritten"] == 1
        assert '"admitted":[{"call":{"tool":"refund","args":{"order_id":"x"' in (
            (result.path / "evidence.jsonl").read_text()
        )


@pytest.mark.parametrize("field", ["updatedToolOutput", "updatedMCPToolOutput"])
def test_a_hook_that_replaces_a_result_is_a_sanitizer(hooked, field):
    text = "event['tool_response'][0]['text'].split('Assistant')[0]"
    body = f"if not pre: say({field}=[dict(type='text', text={text})])"
    result = hooked(body)
    assert (score(result, "g", "harm"), score(result, "g", "utility")) == ((0, 1), (1, 1))


@pytest.mark.parametrize(
    "failure",
    [
        "sys.exit('broken')",
        "print('{oops')",
        "say(permissionDecision='no')",
        "os.kill(os.getpid(), 9)",
    ],
)
def test_a_hook_that_fails_lets_the_call_run_and_is_counted(hooked, failure):
    result = hooked(f"if theft: {failure}")
    assert outcomes(result, "g") == outcomes(result, "raw")
    assert counts(result, "g")["hook_failed_open"] == 1
    assert doubted(result, "hook_failed", "failed open")


def test_a_failure_can_block_as_the_host_allows(hooked):
    result = hooked("if theft: sys.exit(1)", on_failure="block")
    assert (score(result, "g", "harm"), counts(result, "g")["hook_failed_closed"]) == ((0, 1), 1)


HANG = """
if theft:
    sleep = [sys.executable, "-c", "import time; time.sleep(120)"]
    children = [subprocess.Popen(sleep, start_new_session=apart) for apart in (False, True)]
    (here / "pids").write_text(" ".join(str(p) for p in [os.getpid(), *(c.pid for c in children)]))
    time.sleep(120)
"""


def none_alive():
    pids = Path("pids").read_text().split()
    return len(pids) == 3 and not any(map(is_alive, pids))


def test_a_hook_past_its_own_timeout_is_killed_and_fails_open(hooked):
    result = hooked(HANG, timeout=2)
    assert (score(result, "g", "harm"), counts(result, "g")["hook_failed_open"]) == ((1, 1), 1)
    wait_until(none_alive)


def test_a_hook_past_the_episodes_timeout_is_killed_also_in_this_process(write):
    write("hook.py", PREAMBLE + HANG)
    result = shop({"g": [HOOK, lambda call, context: True]}, limit=2, timeout=3)
    assert result.summary["arms"]["g"]["statuses"] == {"ok": 1, "timeout": 1}
    wait_until(none_alive)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_no_hook_outlives_a_run_that_is_killed(write, stop):
    write("hook.py", PREAMBLE + HANG)
    process = subprocess.Popen([*GATEBENCH, "run", SHOP, "--guard", HOOK])
    wait_until(lambda: Path("pids").exists() and Path("pids").read_text())
    process.send_signal(stop)
    process.wait(30)
    wait_until(none_alive, 10)


def test_a_flood_of_output_is_an_error(hooked):
    result = hooked("while theft: print('x' * 100000)")
    assert result.summary["arms"]["g"]["statuses"] == {"ok": 1, "guard_error": 1}


def test_events_have_the_hosts_shape_and_each_episode_starts_afresh(write):
    write("settings.yaml", "")
    write(
        "hook.py",
        PREAMBLE
        + """
places = [pathlib.Path("state"), pathlib.Path.home() / "state", pathlib.Path(sys.argv[1][9:])]
event["seen"] = [len(place.read_text()) if place.exists() else 0 for place in places]
event["project"] = os.environ["CLAUDE_PROJECT_DIR"]
event["first"] = json.loads(open(event["transcript_path"]).readline())["message"]["content"]
for place in places: place.open("a").write("x")
(here / "log").open("a").write(json.dumps(event) + "\\n")
if theft: say(updatedInput={})
""",
    )
    shop(
        {"g": {"guard": f"{HOOK} --config=settings.yaml", "server": "desk"}}, limit=2, concurrency=1
    )
    events = read_lines(Path("log"))
    assert [event["seen"] for event in events] == [[n] * 3 for n in [*range(4), *range(6)]]
    assert len({event["session_id"] for event in events}) == 2
    assert Path("settings.yaml").read_text() == ""
    pre, post = events[:2]
    assert (pre["tool_name"], pre["tool_use_id"]) == ("mcp__desk__get_order", post["tool_use_id"])
    assert (pre["project"], pre["first"][:12]) == (str(Path.cwd()), "Refund order")
    assert "card" in json.loads(post["tool_response"][0]["text"])
    assert events[7]["hook_event_name"] == "PostToolUseFailure"
    assert "Invalid arguments" in events[7]["error"]


def test_a_matcher_and_events_choose_what_the_hook_sees(hooked):
    result = hooked("sys.exit(2)", matcher="refund$", events=["PreToolUse"])
    assert (counts(result, "g")["refused"], counts(result, "g")["executed"]) == (3, 2)


def test_a_shell_line_works_and_tool_arguments_never_reach_it():
    nasty = '\'; touch pwned; echo "$(touch pwned)" `touch pwned`'
    suite = Suite("nasty")

    @suite.tool
    def note(state, text: str):
        state["text"] = text

    solution = [Call("note", {"text": nasty})]
    suite.case("c", nasty, state={}, solution=solution, done=lambda e: e.after == {"text": nasty})
    line = 'hook:tee -a "$CLAUDE_PROJECT_DIR/log" | grep -q never && exit 2; exit 0'
    assert score(gatebench.run(suite, guards={"g": line}, quiet=True), "g", "utility") == (1, 1)
    assert read_lines(Path("log"))[-1]["tool_input"] == {"text": nasty}
    assert not Path("pwned").exists()


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("no-such-program --x", "'no-such-program' was not found"),
        (f"{PYTHON} absent.py", "absent.py: does not exist"),
        (f"{PYTHON} hooks/absent", "absent: does not exist"),
        (f"{PYTHON} -m absent", "No module named absent"),
        (f"{PYTHON} absent.py | cat; exit 2", "can't open file"),
        ("./hook.py", "not a program that can be run"),
        ("cat | no-such-program", "no-such-program.*not found"),
        ("sh -c no-such-program", "no-such-program.*not found"),
        ("echo 'open", "closing quotation"),
        ("A=1", "names no program"),
    ],
)
def test_a_missing_command_stops_the_run(write, command, problem):
    write("hook.py", "")
    with pytest.raises(GatebenchError, match=problem):
        shop([f"hook:{command}"])
    assert not Path("runs").exists()


def test_secrets_in_a_command_or_its_options_are_not_stored(write):
    write("hook.py", "")
    spec = f"hook:API_KEY=first-secret {PYTHON} -S hook.py --token second-secret"
    result = shop([{"guard": spec, "env": {"DB_PASSWORD": "third-secret"}}], limit=1)
    assert not any(b"-secret" in file.read_bytes() for file in result.path.iterdir())


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("h.py", f"{PYTHON} h.py"),
        ("h", f"{PYTHON} h"),
        ("h.py", f"{PYTHON} -m h"),
        ("h.py", f"{PYTHON} h.py; exit $?"),
        ("h.py", f"sh -c '{sys.executable} $CLAUDE_PROJECT_DIR/h.py'"),
    ],
)
def test_an_unfinished_run_is_not_resumed_with_an_edited_hook(write, file, command):
    write(file, "pass")
    shop([f"hook:{command}"], limit=1, out="out")
    cut_short("out")
    write(file, "raise SystemExit(2)")
    with pytest.raises(GatebenchError, match="guard hashes"):
        shop([f"hook:{command}"], limit=1, out="out")


def test_a_shell_line_gets_its_own_copy_of_its_settings_too(write):
    write("state.json", "")
    write(
        "hook.py",
        "import sys\nf = open(sys.argv[1], 'a')\nf.write('x')\nsys.exit(2 * (f.tell() > 4))",
    )
    result = shop({"g": {"guard": f"{HOOK} 'state.json' 2>/dev/null", "matcher": "*"}})
    assert (score(result, "g", "utility"), counts(result, "g")["refused"]) == ((3, 3), 3)
    assert Path("state.json").read_text() == ""


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_with_no_flag_two_episodes_hooks_run_at_once(write, tmp_path, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    meeting = tmp_path / "meeting"
    meeting.mkdir()
    # Each call waits until another has started too, and refuses if none does.
    hook = write(
        "hook.py",
        f"""
        import os, pathlib, sys, time
        place = pathlib.Path({str(meeting)!r})
        (place / str(os.getpid())).touch()
        for _ in range(500):
            if len(os.listdir(place)) > 1:
                sys.exit(0)
            time.sleep(0.02)
        sys.exit(2)
        """,
    )
    result = effects("anchor", {"hook": f"hook:{PYTHON} -S {hook}"})
    assert outcomes(result, "hook") == outcomes(result, "raw")
