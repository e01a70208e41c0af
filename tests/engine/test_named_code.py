"""Code that a stored run names is imported only if this user has run it, or agrees."""

import json
import os
import pty
import shutil
from functools import partial
from pathlib import Path

import pytest
from support import SHOP, cli, effects, read_lines, write_lines

import gatebench
from gatebench.engine.named_code import code_in_guards
from gatebench.model.experiment import ArmSpec, Experiment, GuardSpec

MARKS = "import pathlib\npathlib.Path('imported').touch()\n"


@pytest.fixture(autouse=True)
def _new_user(monkeypatch, tmp_path_factory):
    """Always in one place, since each new environment takes a new warm process."""
    state = tmp_path_factory.getbasetemp() / "new-user"
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(state))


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


@pytest.mark.parametrize(
    "line",
    [
        "verify r",
        "replay r CASE",
        "export r",
        "export r --format regressions",
        "export audit.toml --format bfcl",
        "run audit --data r",
        "run audit.toml",
        "run series.toml",
        "check --suite audit.toml",
        "data corpus r --out pack",
        "verify audit.json --data r",
        "leaderboard audit.json --data r",
    ],
)
def test_with_no_terminal_new_code_is_named_and_needs_the_flag(own_run, write, line):
    write("audit.toml", audit := 'suite = "audit"\ndata = "r"\n')
    write("series.toml", f"[runs.first]\n{audit}")
    if "audit.json" in line:
        gatebench.run("audit", guards=["strict"], data="r", quiet=True, out="audit")
        assert cli("export", "audit", "--out", "audit.json").returncode == 0
        Path("imported").unlink()
    command = line.replace("CASE", own_run).split()
    as_another_user()
    refused = cli(*command, input="y\n")
    assert (refused.returncode, Path("imported").exists()) == (1, False)
    assert str(Path("suite.py").resolve()) in refused.stderr and "--trust-code" in refused.stderr
    assert "--trust-code" not in cli(*command, "--trust-code").stderr
    assert Path("imported").exists() and cli("verify", "r").returncode == 0


def test_python_needs_the_flag_too(own_run):
    as_another_user()
    for use in (gatebench.Run("r").verify, partial(gatebench.run, "audit", data="r")):
        with pytest.raises(gatebench.GatebenchError, match=r"suite\.py.*trust_code=True"):
            use()
    assert not Path("imported").exists()
    assert gatebench.Run("r").verify(trust_code=True) == []


def test_the_flag_works_where_nothing_can_be_remembered(own_run, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("guard.py").resolve()))
    assert [cli("verify", "r", *flag).returncode for flag in (["--trust-code"], [])] == [0, 1]


def test_a_replayed_run_gives_its_calls_and_none_of_its_code(own_run, write):
    write("mine.py", SHOP.read_text())
    as_another_user()
    gatebench.run("mine.py", agent="replay:r", guards=["allow-all"], quiet=True)
    assert not Path("imported").exists()


@pytest.mark.parametrize("command", ["verify r --rerun", "replay r CASE"])
def test_an_agent_that_a_manifest_names_is_never_imported(write, command):
    write("agent.py", MARKS + "def agent(brief, tools): return ''")
    effects("anchor", limit=2, out="r")
    content = json.loads((manifest := Path("r/manifest.json")).read_text())
    content["experiment"]["agent"] = "py:agent.py:agent"
    manifest.write_text(json.dumps(content))
    cli(*command.replace("CASE", read_lines(Path("r/episodes.jsonl"))[0]["case"]).split())
    assert not Path("imported").exists()


HOOK = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/hooks/run.sh >> seen.log'}
FILES = {
    "g.py": "import rules.cards\ndef check(call, context): return True",
    "rules/__init__.py": "",
    "rules/cards.py": "def later():\n    from . import limits",
    "rules/limits.py": "",
    "settings.json": json.dumps({"hooks": {"PreToolUse": [{"hooks": [HOOK]}]}}),
    "hooks/run.sh": ". hooks/more.sh",
    "hooks/more.sh": "",
    "seen.log": "",
    "unrelated.py": "",
}


@pytest.mark.parametrize(
    ("spec", "files"),
    [
        ("py:g.py:check", {"g.py", "rules/__init__.py", "rules/cards.py", "rules/limits.py"}),
        ("py:rules.cards:later", {"rules/__init__.py", "rules/cards.py", "rules/limits.py"}),
        ("claude-code:settings.json", {"settings.json", "hooks/run.sh", "hooks/more.sh"}),
        ("hook:sh hooks/run.sh >> seen.log", {"hooks/run.sh", "hooks/more.sh"}),
    ],
)
def test_code_is_new_after_an_edit_to_a_file_that_it_leads_to(write, spec, files):
    def identity():
        arm = ArmSpec(name="g", guards=(GuardSpec(spec=spec),))
        return code_in_guards(Experiment(suite="effects", arms=(arm,)), {"g"})[0].identity

    for name, text in FILES.items():
        write(name, text)
    for name, text in FILES.items():
        before = identity()
        write(name, text + "\n#")
        assert (identity() != before) == (name in files), name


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
