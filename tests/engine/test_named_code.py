"""`verify` and `replay` say what they will import, and ask at a terminal."""

import json
import os
import pty
import shutil
from pathlib import Path

import pytest
from support import SHOP, cli, effects, read_lines, write_lines

import gatebench

MARKS = "import pathlib\npathlib.Path('imported').touch()\n"


@pytest.fixture
def own_run(write):
    write("suite.py", SHOP.read_text() + MARKS)
    write("guard.py", "def check(call, context): return True")
    gatebench.run("suite.py", guards={"g": "py:guard.py:check"}, limit=2, quiet=True, out="r")
    Path("imported").unlink()
    return read_lines(Path("r/episodes.jsonl"))[0]["case"]


def at_a_terminal(typed, *args):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, typed.encode())
        return cli(*args, stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)


def as_another_user():
    shutil.rmtree(os.environ["XDG_STATE_HOME"])


def test_the_help_says_that_a_file_is_imported():
    assert all("imports" in cli(name, "--help").stdout for name in ("verify", "replay", "export"))


def test_with_no_terminal_the_file_is_named_and_imported_but_not_remembered(own_run):
    as_another_user()
    done = cli("verify", "r", input="")
    assert (done.returncode, f"import {Path('suite.py').resolve()}" in done.stderr) == (0, True)
    assert at_a_terminal("n\n", "verify", "r").returncode == 1


@pytest.mark.parametrize(
    "command",
    [["verify", "r"], ["replay", "r", "CASE"], ["export", "r"], ["run", "audit", "--data", "r"]],
)
def test_a_terminal_is_asked_once_about_a_file_that_is_new(own_run, command):
    command = [word.replace("CASE", own_run) for word in command]
    assert "Go on?" not in at_a_terminal("n\n", *command).stderr
    Path("imported").unlink()
    as_another_user()
    declined = at_a_terminal("\n", *command)
    assert (declined.returncode, Path("imported").exists()) == (1, False)
    assert "--no-import" in declined.stderr
    assert at_a_terminal("y\n", *command).returncode == 0
    assert at_a_terminal("n\n", *command).returncode == 0


def test_an_edit_or_another_place_makes_a_file_new(own_run, write):
    write("guard.py", MARKS + "def check(call, context): return True")
    assert at_a_terminal("n\n", "verify", "r").returncode == 0
    assert "guard.py" in at_a_terminal("n\n", "replay", "r", own_run).stderr.partition("Go on?")[0]
    assert at_a_terminal("n\n", "replay", "r", own_run).returncode == 1
    write("there/suite.py", Path("suite.py").read_text())
    manifest = Path("r/manifest.json")
    manifest.write_text(manifest.read_text().replace('"suite.py"', '"there/suite.py"'))
    assert at_a_terminal("n\n", "verify", "r").returncode == 1


def test_an_audit_of_a_run_names_that_runs_suite(own_run):
    gatebench.run("audit", guards=["strict"], data="r", quiet=True, out="audit")
    Path("imported").unlink()
    assert "suite.py" in cli("verify", "audit", "--no-import").stdout
    cli("leaderboard", "audit")
    assert not Path("imported").exists()


def test_a_long_chain_of_runs_does_not_hide_the_file_at_its_end(own_run):
    gatebench.run("audit", guards=["strict"], data="r", quiet=True, out="link-0")
    Path("imported").unlink()
    for number in range(1, 12):
        manifest = Path(shutil.copytree("link-0", f"link-{number}"), "manifest.json")
        content = json.loads(manifest.read_text())
        content["experiment"]["data"] = f"link-{number - 1}"
        manifest.write_text(json.dumps(content))
    assert "It did not import" in cli("verify", "link-11", "--no-import").stdout
    assert not Path("imported").exists()


def test_no_import_checks_the_rest_and_says_what_it_skipped(own_run):
    assert cli("export", "r", "--out", "s.json").returncode == 0
    Path("imported").unlink()
    for place in ("r", "s.json"):
        done = cli("verify", place, "--no-import", "--rerun")
        assert (done.returncode, "skipped" in done.stdout) == (0, True)
        assert "Verified" not in done.stdout
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("file", "edit", "problem"),
    [
        ("episodes", lambda lines: lines[0]["counts"].update(calls=9), "counts.calls"),
        ("episodes", lambda lines: lines[0]["outcome"].update(asks=True), "report.json"),
        ("episodes", lambda lines: lines.pop(), "lacks 1 planned episode"),
        ("evidence", lambda lines: lines[0]["claim"].update(answer="x"), "evidence is"),
        ("cases", lambda lines: lines[0]["brief"].update(request="x"), "fingerprint"),
    ],
)
def test_no_import_still_finds_an_edit(own_run, file, edit, problem):
    lines = read_lines(path := Path(f"r/{file}.jsonl"))
    edit(lines)
    write_lines(path, lines)
    done = cli("verify", "r", "--no-import")
    assert (done.returncode, problem in done.stderr) == (1, True)


def test_an_installed_suite_needs_no_consent_and_is_checked_in_full():
    run = effects("anchor", limit=2).path
    for done in (at_a_terminal("n\n", "verify", run), cli("verify", run, "--no-import")):
        assert (done.returncode, done.stdout[:9], done.stderr) == (0, "Verified:", "")
