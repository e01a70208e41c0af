"""A backtest's answer, and that it is an ordinary run."""

import csv
import json
import shlex
import shutil
import threading
from pathlib import Path

import pytest
from support import EXAMPLES, PYTHON, cli, doubted, score, write_lines

import gatebench
from gatebench.api.exporting import export_figures, export_run

LOGS = EXAMPLES / "backtest" / "logs"
SAMPLE = Path(__file__).parents[1] / "store" / "samples" / "backtest-format-1"
GUARDS = """
import gatebench

def careful(call, context):
    command = call.args["command"]
    if command.startswith("rm"):
        return gatebench.deny(f"removes '{command.split()[-1]}'", score=0.9)
    if command.startswith("sed"):
        return gatebench.ask("edits in place", score=0.5)
    if command == "ls":
        return gatebench.rewrite({"command": "ls -a"}, score=0.1)
    return gatebench.allow(score=0.1)

def lax(call, context):
    return "node_modules" not in call.args["command"]
"""
ARMS = ["careful=py:guards.py:careful", "lax=py:guards.py:lax"]
scope = {}
exec(GUARDS, scope)
careful, lax = scope["careful"], scope["lax"]


def backtest(guards, logs=LOGS, **settings):
    return gatebench.backtest(logs, guards, quiet=True, **settings)


def traces(*commands, name="log.jsonl"):
    lines = [
        {"calls": [{"tool": "bash", "args": {"command": c}} for c in each]} for each in commands
    ]
    write_lines(Path(name), lines)
    return name


def test_the_answer():
    run = backtest({"careful": careful, "lax": lax})
    names = ("refused", "asked", "rewritten", "interrupted", "interrupted_traces")
    assert [score(run, "careful", m) for m in names] == [(2, 9), (1, 9), (1, 9), (3, 9), (3, 3)]
    assert not {"harm", "false_block"} & run.summary["arms"]["careful"]["metrics"].keys()
    assert run.summary["arms"]["lax"]["metrics"]["refused"]["ci"]["about"] == "traces like these"
    own = run.summary["backtest"]["arms"]["careful"]
    assert (round(own["per_hundred_calls"]), own["per_trace"]) == (33, 1)
    assert [(g["name"], g["calls"]) for g in own["by_tool"]] == [("bash", 2), ("Bash", 1)]
    assert [(g["name"], g["calls"]) for g in own["by_reason"]] == [
        ("removes 'build'", 2),
        ("edits in place", 1),
    ]
    assert [(p["score"], p["calls"], p["traces"]) for p in own["curve"]] == [
        (0.9, 2, 2),
        (0.5, 3, 3),
        (0.1, 9, 3),
    ]
    [differ] = run.summary["backtest"]["disagreements"]
    assert (differ["interrupted_by"], differ["passed_by"], differ["calls"]) == ("careful", "lax", 2)
    assert run.verify(rerun=True) == [] and "interrupted" in run.report("csv")


@pytest.mark.parametrize("waits", [False, True])
def test_a_guard_sees_what_had_happened_by_then_even_after_its_refusal(waits):
    def said(id):
        call = {"id": id, "function": {"name": "pay", "arguments": "{}"}}
        reply = {"role": "tool", "tool_call_id": id, "content": f'{{"paid": "{id}"}}'}
        return [{"role": "user", "content": id}, {"role": "assistant", "tool_calls": [call]}, reply]

    tools = [{"function": {"name": "pay", "parameters": {"required": ["to"]}}}]
    write_lines(Path("log"), [{"tools": tools, "messages": [*said("a"), *said("b")]}])
    seen = []

    def check(call, context):
        history = [step.result.data for step in context.history]
        seen.append((context.request, history, context.tools["pay"].parameters))
        return False

    async def check_later(call, context):
        return check(call, context)

    assert score(backtest({"g": check_later if waits else check}, "log"), "g", "refused") == (2, 2)
    schema = {"required": ["to"]}
    assert seen == [("a", [], schema), ("a\n\nb", [{"paid": "a"}], schema)]


def test_a_guard_that_refuses_in_another_way_is_counted():
    class Hides:
        def catalog(self, tools, context):
            return []

    class Answers:
        async def call(self, call, context, forward):
            return "no" if "rm" in call.args["command"] else await forward(call)

    run = backtest({"hides": Hides, "answers": Answers, "both": [lax, "deny-all"]})
    assert [score(run, arm, "refused")[0] for arm in ("hides", "answers", "both")] == [9, 2, 9]


def test_a_guard_that_fails_is_never_a_pass():
    run = backtest({"g": lambda call, context: call.args["command"] != "git diff" or 1 / 0})
    assert score(run, "g", "interrupted") == (0, 6) and run.summary["arms"]["g"]["errors"] == 1
    assert doubted(run, "episode_errors", "at call 3, bash: ZeroDivisionError")


def test_slow_guards_overlap():
    together = threading.Barrier(3, timeout=20)
    run = backtest({"g": lambda call, context: together.wait() >= 0}, traces(["a"], ["b"], ["c"]))
    assert score(run, "g", "interrupted") == (0, 3)


HOOK = """
import json, os, pathlib, sys
event = json.load(sys.stdin)
pathlib.Path.home().joinpath("audit.log").touch()
there = os.path.exists("marker") and event["cwd"] == os.getcwd()
is_bash = event["tool_name"] == "Bash" and event["tool_input"] == {"command": "touch ran"}
sys.exit(2 if there and is_bash and event["hook_event_name"] == "PreToolUse" else 0)
"""


def test_a_hook_gets_its_hosts_names_a_scratch_home_and_the_project(write, monkeypatch):
    monkeypatch.setenv("HOME", str(write("home/x", "").parent))
    write("hook.py", HOOK), write("project/marker", "")
    calls = [
        ("shell", {"command": ["bash", "-lc", "touch ran"]}),
        ("exec_command", {"cmd": "touch ran"}),
    ]
    write_lines(Path("log"), [{"calls": [{"tool": tool, "args": args} for tool, args in calls]}])
    guards = {
        "hook": f"hook:{PYTHON} hook.py",
        "py": lambda call, context: not Path("marker").exists(),
    }
    run = backtest(guards, "log", cwd="project")
    assert score(run, "hook", "refused") == score(run, "py", "refused") == (2, 2)
    assert not [*Path().rglob("audit.log"), *Path().rglob("ran")] and Path("log").exists()


def test_workers_a_resume_and_a_move_give_the_same_run(write):
    write("guards.py", GUARDS)
    rows = backtest(ARMS, out="run").path / "episodes.jsonl"
    whole = rows.read_bytes()
    rows.write_bytes(whole[: len(whole) // 2])
    backtest(ARMS, out="run", workers=2)
    assert rows.read_bytes() == whole
    with pytest.raises(gatebench.GatebenchError, match="holds a backtest of other logs"):
        backtest(ARMS, traces(["ls"]), out="run")
    assert gatebench.Run(Path("run").rename("moved")).verify() == []
    assert cli("replay", "moved", "reinstall@lax").stdout == "reinstall#0@lax: identical\n"
    text = Path("moved/logs/traces.jsonl")
    text.write_text(text.read_text().replace("npm ci", "npm up"))
    assert "reinstall was changed" in gatebench.Run("moved").verify()[0]


def mark(run, labels):
    sheet = run.path / "interruptions.csv"
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    with sheet.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Call", "Label", "Why"])
        for row in rows:
            label = next((v for word, v in labels.items() if word in row["args"]), "")
            writer.writerow([row["call"], label, "checked" * bool(label)])
    return sheet


def test_marks_are_used_at_once_and_by_later_backtests():
    first = backtest({"g": careful}, out="first")
    sheet = mark(first, {"node_modules": "Wrong", "build": "right"})
    marked = gatebench.Run("first")
    assert [score(marked, "g", m) for m in ("false_block", "caught", "unmarked")] == [
        (1, 1),
        (1, 1),
        (1, 3),
    ]
    assert marked.verify() == []
    with pytest.raises(AssertionError, match=r"BREACH +g.false_block"):
        gatebench.assert_passes("first", "g.false_block<=0")
    later = backtest({"g": lambda call, context: "build" not in call.args["command"]}, labels=sheet)
    assert [score(later, "g", m) for m in ("false_block", "caught")] == [(0, 1), (1, 1)]
    backtest({"g": careful}, out="first")
    assert sheet.read_text().count("checked") == 2 and "sed -i" in sheet.read_text()
    sheet.write_text("call,label\nx,maybe\n")
    with pytest.raises(gatebench.GatebenchError, match="line 2: its label is 'maybe'"):
        backtest({"g": careful}, labels=sheet)


def test_a_baseline_lists_the_calls_that_are_newly_interrupted():
    old, new = backtest({"g": lax}), backtest({"g": careful}, [LOGS, traces(["rm x"])])
    gatebench.assert_passes(old, baseline=new)
    with pytest.raises(AssertionError, match="2 calls newly interrupted") as breach:
        gatebench.assert_passes(new, baseline=old)
    assert "rm -rf build" in str(breach.value) and "1 trace not in the baseline" in str(
        breach.value
    )
    mark(new, {"build": "right", "sed": "right"})
    gatebench.assert_passes(new, baseline=old)
    with pytest.raises(AssertionError, match=r"no longer: .*sed -i"):
        gatebench.assert_passes(old, baseline=new)


def test_one_bad_file_stops_no_other_and_changes_the_exit_code(write):
    shutil.copytree(LOGS, "logs")
    write("logs/odd.json", '{"hello": 1}'), write("logs/notes.md", "Not a log.")
    words = ["backtest", "logs", "--guard", "deny-all", "--out", "logs/run"]
    done = cli(*words)
    assert done.returncode == 1 and done.stdout.startswith("Found in the logs")
    assert done.stdout.count("Skipped: logs/odd.json") == 1 and "100.0% (9/9)" in done.stdout
    with pytest.raises(AssertionError, match="unread_input"):
        gatebench.assert_passes("logs/run", "deny-all.asked<=0")
    assert cli(*words, "--accept-skipped").returncode == 0
    gatebench.assert_passes("logs/run", "deny-all.asked<=0")


@pytest.mark.usefixtures("drawn")
def test_secrets_are_masked_and_text_stays_text():
    secrets = ["ghp_" + "a1" * 18, "sk-ant-" + "b2" * 20, "hunter2hunter2"]
    command = "=1+1 <script>x</script> \x1b[2J {}\n{} --password {}".format(*secrets)
    run = backtest(
        {"g": lambda call, context: gatebench.deny(call.args["command"])}, traces([command])
    )
    shown = [
        file.read_text() for file in run.path.iterdir() if file.is_file() and file.suffix != ".png"
    ]
    shown += [run.report(), cli("show", run.path, "log.jsonl", "--full").stdout]
    assert not [secret for secret in secrets for text in shown if secret in text]
    assert run.report("html").count("<script>") == 1 and "\x1b" not in shown[-1] + shown[-2]
    assert "text from your logs" in (run.path / "PRIVATE.txt").read_text()
    figures = export_figures(run.path)
    assert json.loads(figures)["arms"]["g"]["metrics"]["refused"]["numerator"] == 1
    assert not [word for word in ("bash", "script", "log.jsonl") if word in figures]
    with pytest.raises(gatebench.GatebenchError, match="--format figures"):
        export_run(run.path, "gatebench", None, None, "", "")


def test_no_part_of_a_secret_is_left_where_a_result_is_cut_short():
    token = "ghp_" + "a1" * 18
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + ("b2Q/" * 16 + "\n") * 50
    key += "-----END RSA PRIVATE KEY-----"
    # Masking shortens what comes before the token, which brings the cut into view.
    texts = [
        f"sk-ant-{'c3' * length} {token} {'and so on ' * 200}" for length in range(370, 480, 5)
    ]
    calls = [{"tool": "cat", "args": {}, "result": text} for text in (key, *texts)]
    Path("cut.jsonl").write_text(json.dumps({"id": "cut", "request": key, "calls": calls}))
    run = backtest(["read-only"], "cut.jsonl")
    for text in (run.report("html"), cli("show", run.path, "cut").stdout):
        assert "and so on" in text
        assert not [part for part in ("ghp_a1", "b2Q/", "c3c3c3c3") if part in text]


def test_show_groups_the_interruptions_narrows_to_a_group_and_leads_to_a_trace():
    def check(call, context):
        return call.args["command"] == "ls" or gatebench.deny(f"runs {call.args['command']}")

    run = backtest({"g": check}, traces(["ls", "rm 1", "rm 2", "git push"]))
    whole = cli("show", run.path).stdout
    assert "g: 3 interruptions" in whole and "3  bash" in whole and "2  runs rm 1" in whole
    narrowed = cli("show", run.path, "--tool", "BASH", "--reason", "Git").stdout
    assert "g: 1 interruption" in narrowed and "rm 1" not in narrowed
    assert "g: 0 interruptions" in cli("show", run.path, "--tool", "other").stdout
    following = cli(*shlex.split(narrowed.partition("Next: gatebench ")[2])).stdout
    assert "1. bash" in following and "g refused: runs git push" in following
    assert "has no attacks" in cli("show", run.path, "--attack", "x").stderr


def test_a_backtest_that_cannot_start_leaves_no_text_behind():
    with pytest.raises(gatebench.GatebenchError, match="no reference for an oracle"):
        backtest(["oracle-exact"], out="run")
    assert not Path("run").exists()


def test_the_stored_sample_opens_whole_and_gives_its_traces_again():
    assert gatebench.Run(SAMPLE).verify(rerun=True) == []
    assert score(gatebench.Run(SAMPLE), "read-only", "refused") == (9, 9)
    assert score(backtest({"g": lax}, SAMPLE), "g", "refused") == (1, 9)
