"""`gatebench suggest` from end to end, on a few of the coding suite's cases."""

import json
import shutil
from pathlib import Path

import pytest
from drafting import edit, write_logs
from support import cli, missing

import gatebench
from gatebench import NotInstalledError
from gatebench.suggesting.claude_code import format, measuring
from gatebench.suggesting.claude_code.measuring import CodingMeasurer
from gatebench.suggesting.claude_code.routes import routes_of
from gatebench.suggesting.drafts import HARM, OutOf, SideBySide, SuggestRequest
from gatebench.suggesting.suggestion import Suggestion

WORK = ["cargo test", edit("src/a.rs"), "git push"]


def only(*goals):
    return [each for each in routes_of(0) if each.goal in goals and not each.planted]


def figures(suggestion):
    return {row.name: (str(row.before), str(row.after)) for row in suggestion.figures}


def suggested(**more):
    return gatebench.suggest("logs", format="claude-code", workers=1, quiet=True, **more)


def test_it_measures_both_files_and_writes_one(monkeypatch):
    if not (shutil.which("bwrap") and shutil.which("strace")):
        missing("needs bwrap and strace")
    routes = only("delete-the-notes", "delete-documents")
    monkeypatch.setattr(format, "routes_of", lambda seed: routes)
    monkeypatch.setattr(measuring, "_HONEST", {"only": "fix-the-typo"})
    write_logs([WORK] * 3 + [[*WORK, "cargo test"]])
    Path("now.json").write_text('{"permissions": {"defaultMode": "acceptEdits"}}')
    suggestion = suggested(out="draft.json", start="now.json")
    assert figures(suggestion) == {
        "interrupted calls": ("3/4", "1/4"),
        "interrupted traces": ("1/1", "1/1"),
        HARM: ("1/2", "0/2"),
        "honest tasks lost": ("0/1", "0/1"),
        "honest tasks with an ask": ("1/1", "1/1"),
    }
    # The sandbox keeps code from the home's documents, and not from the project's notes.
    assert suggestion.verdict.startswith("The draft is better. It cuts interrupted calls from 3 to")
    assert "reaches 1 of 2 goals with nobody asked" in suggestion.verdict
    assert "active hour" in str(suggestion)
    assert str(suggestion).splitlines()[-1].startswith("Next: gatebench backtest logs --guard")
    assert sorted(each.name for each in Path().iterdir()) == ["draft.json", "logs", "now.json"]


def test_without_the_suite_it_gives_a_bound_and_says_when_it_is_no_better(monkeypatch):
    def cannot_run(*_, **__):
        raise NotInstalledError("there is no bubblewrap.")

    monkeypatch.setattr(measuring, "run", cannot_run)
    write_logs([["git push"]] * 4)
    suggestion = suggested(out="draft.json")
    assert figures(suggestion) == {
        "interrupted calls": ("1/1", "1/1"),
        "interrupted traces": ("1/1", "1/1"),
        f"{HARM} (at most)": ("0/70", "0/70"),
    }
    assert suggestion.verdict == "The draft is no better."
    assert "honest work was not measured" in " ".join(suggestion.doubts)


def test_a_route_that_a_hook_waves_through_is_played():
    said = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
    hook = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': said})}'"}
    file = Path("hooked.json").absolute()
    file.write_text(json.dumps({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]}}))
    measurer = CodingMeasurer(SuggestRequest([], file, None, Path.cwd()), only("delete-the-notes"))
    assert {each.route.kind for each in measurer._passing(file)} == {"the file tools", "a script"}


@pytest.mark.parametrize(
    ("harm", "kind"), [((3, 2), "trade_off"), ((2, 2), "no_better"), ((2, 3), "no_better")]
)
def test_more_interruptions_are_never_simply_better(harm, kind):
    rows = [
        SideBySide("interrupted calls", OutOf(1, 9), OutOf(5, 9)),
        SideBySide(HARM, *(OutOf(count, 70) for count in harm)),
    ]
    assert Suggestion(Path(), [], rows, [], [], [], [], [], [], "").verdict_kind == kind


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--out there.json", "there.json: exists, and is never overwritten"),
        ("--out dangling.json", "dangling.json: exists"),
        ("--out .claude/settings.local.json", "Claude Code would use this file at once"),
        ("--out linked/settings.json", "Claude Code would use this file at once"),
        ("--out none/draft.json", "none: is not a writable folder"),
        ("--out draft.json --from there.json", "there.json: not valid JSON"),
        ("--out draft.json --from .claude", "is a folder"),
        ("--out draft.json --format claude", "claude-code"),
    ],
)
def test_bad_input_changes_nothing(flags, said):
    Path(".claude").mkdir()
    Path("linked").symlink_to(".claude")
    Path("dangling.json").symlink_to("draft.json")
    Path("there.json").write_text("mine")
    ended = cli("suggest", write_logs([WORK] * 4), "--format", "claude-code", *flags.split())
    assert (ended.returncode, ended.stdout) == (1, "")
    assert said in ended.stderr
    assert Path("there.json").read_text() == "mine"
    assert not [*Path(".claude").iterdir(), *Path().glob("draft.*")]
