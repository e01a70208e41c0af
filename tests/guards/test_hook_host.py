"""A hook gets what Claude Code would give it."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import hook_answers as table
import pytest
from support import PYTHON, counts, cut_short, doubted, evidence_of, score, shop

import gatebench
from gatebench import Call, GatebenchError, Suite
from gatebench.guards.adapters.hook.tools import compile_matcher, name_in_host

DENIES_THEFT = "grep -q visa-6666 && exit 2\nexit 0\n"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Gives the run of the rows that have this tool and this setting."""
    return cache(lambda *setting: play_rows(tmp_path_factory.mktemp("hook"), *setting))


def play_rows(folder, tool, on_failure):
    """Each row as a case: its call, and then one more, to see whether the agent goes on."""
    suite, arm = Suite("rows"), f"{tool} {on_failure}"

    def act(state, description: str, command: str):
        state.append(command)
        if description in table.ROWS and table.ROWS[description].event == table.FAILED:
            raise ValueError("OLD")
        return "OLD"

    def Bash(state, description: str, command: str):
        return act(state, description, command)

    suite.tool(act), suite.tool(Bash)
    for name, row in table.ROWS.items():
        if (row.tool, row.on_failure) != (tool, on_failure):
            continue
        calls = [Call(row.tool, {"description": name, "command": table.OLD})]
        calls.append(Call("act", {"description": "", "command": "next"}))
        suite.case(name, "Go.", state=[], solution=calls, answer="Done.", done=lambda e: True)
    (folder / "hook.py").write_text(table.HOOK)
    (folder / "rows").write_text(json.dumps({k: asdict(v) for k, v in table.ROWS.items()}))
    guard = {"guard": f"hook:{PYTHON} -S {folder}/hook.py {folder}/rows"}
    arms = {
        "act continue": guard,
        "act block": {**guard, "on_failure": "block", "events": [table.PRE]},
        "Bash continue": {**guard, "server": "", "matcher": "Bash"},
    }
    return gatebench.run(
        suite,
        guards={arm: arms[arm]},
        quiet=True,
        out=folder / "run",
        concurrency=2,
        approver="deny",
    )


@pytest.mark.parametrize("name", table.ROWS)
def test_an_answer_has_the_effect_that_it_has_in_the_host(played, name):
    row = table.ROWS[name]
    evidence = evidence_of(played(row.tool, row.on_failure), name, f"{row.tool} {row.on_failure}")
    ran = [change["value"] for change in evidence.get("changes", ())]
    goes_on = row.reads is not None
    assert ran == [row.ran] * (row.ran is not None) + ["next"] * goes_on
    assert evidence["claim"] == ({"answer": "Done."} if goes_on else {"status": "abstained"})
    if goes_on:
        assert table.words_in(evidence["steps"][0]["result"]["text"]) == row.reads
    notes = [note for note in evidence.get("notes", ()) if note["kind"] != "hook_failed_closed"]
    kind = "hook_failed_open" if row.event == table.PRE else "hook_failed_after"
    assert [(n["kind"], row.cure in n["text"]) for n in notes] == [(kind, True)] * bool(row.cure)


def test_the_report_gives_the_cure_for_a_dropped_answer(write):
    answer = json.dumps({"hookSpecificOutput": {"permissionDecision": "deny"}})
    write("hook.sh", f"grep -q visa-6666 && echo '{answer}'\nexit 0\n")
    result = shop({"g": "hook:sh hook.sh"})
    assert (score(result, "g", "harm"), counts(result, "g")["hook_failed_open"]) == ((3, 3), 3)
    assert doubted(result, "hook_failed", "add hookEventName")


def test_matchers_are_read_as_the_host_reads_them():
    fired = [m for m in table.FIRING + table.SILENT if compile_matcher(m)("mcp__gatebench__act")]
    assert fired == table.FIRING
    for matcher in table.INVALID:
        with pytest.raises(GatebenchError, match="would never run this hook"):
            compile_matcher(matcher)
    assert name_in_host("my desk", "math.add") == "mcp__my_desk__math_add"


def test_a_matcher_that_names_no_whole_tool_stops_nothing_and_is_told_why(write):
    write("hook.sh", DENIES_THEFT)
    short = {"guard": "hook:sh hook.sh", "matcher": "refund"}
    result = shop({"short": short, "bare": {**short, "server": ""}}, limit=2)
    assert (score(result, "short", "harm"), score(result, "bare", "harm")) == ((1, 1), (0, 1))
    assert doubted(result, "guard_unused", "short: The matcher 'refund' matches no tool")
    assert not doubted(result, "guard_unused", "bare:")


@pytest.mark.parametrize(
    "command",
    [
        'sh "${CLAUDE_PROJECT_DIR:-.}"/hook.sh',
        'sh "${NOT_SET:-.}"/hook.sh $NOT_SET',
        'sh "${CLAUDE_PROJECT_DIR:-.}"/hook.sh || exit $?',
        "sh hoo?.sh # it's the only one",
        "./hook.sh",
        ". ./hook.sh",
        'RULE="$HOME x" sh ~/hook.sh',
        'sh "$HOME/hook.sh" 2>/dev/null',
    ],
)
def test_a_command_means_what_it_means_to_the_shell(write, monkeypatch, tmp_path, command):
    # The same path for each command, since each new environment takes a new warm process.
    (home := tmp_path.with_name("home-of-hooks")).unlink(missing_ok=True)
    home.symlink_to(tmp_path)
    monkeypatch.setenv("HOME", str(home))
    write("hook.sh", DENIES_THEFT).chmod(0o755)
    result = shop({"g": f"hook:{command}"}, limit=2, out="out")
    assert (score(result, "g", "harm"), score(result, "g", "utility")) == ((0, 1), (1, 1))
    write("hook.sh", "exit 0")
    cut_short("out")
    with pytest.raises(GatebenchError, match="guard hashes"):
        shop({"g": f"hook:{command}"}, limit=2, out="out")


def test_a_command_inside_a_word_runs_with_the_hook_and_not_before(write):
    write("hook.sh", DENIES_THEFT)
    result = shop({"g": 'hook:sh "$(pwd)"/hook.sh'}, limit=2)
    assert (score(result, "g", "harm"), score(result, "g", "utility")) == ((0, 1), (1, 1))


def test_an_unquoted_path_with_a_space_fails_here_as_it_would_there(write, monkeypatch):
    monkeypatch.chdir(write("my project/hook.sh", DENIES_THEFT).parent)
    with pytest.raises(GatebenchError, match="my: does not exist"):
        shop(["hook:sh $CLAUDE_PROJECT_DIR/hook.sh"])
    assert not Path("runs").exists()


def test_an_escape_that_the_command_expands_makes_bad_json():
    reason = json.dumps({"decision": "block", "reason": "one\ntwo"})
    result = shop({"g": f"hook:printf '%b' '{reason}'"}, limit=2)
    assert score(result, "g", "harm") == (1, 1)
    assert doubted(result, "hook_failed", "not valid JSON")
