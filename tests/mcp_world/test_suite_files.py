"""Reading a suite in TOML or YAML, and writing one with `init --mcp`."""

import json
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from desks import DESK, NOTES, SERVER, case, play, suite_of
from support import ROOT, changed_since_stored, cli, score, serving

import gatebench
from gatebench.api.mcp_scaffold import write_mcp_suite
from gatebench.base.errors import GatebenchError
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.suites.declared.suite import suite_in

AS_YAML = yaml.safe_dump(tomllib.loads(NOTES), sort_keys=False)


def cases_in(name):
    return suite_in(Path(name))[1].open(SuiteRequest()).cases()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("suite.yaml", AS_YAML.encode()),
        ("suite.YML", AS_YAML.replace("\n", "\r\n").encode("utf-8-sig")),
        ("suite.toml", NOTES.replace("request =", "Request =").encode("utf-16")),
    ],
)
def test_other_ways_to_save_it_give_the_same_cases(name, content):
    Path(name).write_bytes(content)
    assert cases_in(name) == cases_in(suite_of(NOTES, name="clean.toml"))


def test_yaml_keeps_words_dates_and_leading_zeros_as_text(write):
    calls = "[{tool: write, args: {path: no, text: 2026-01-01}}, {tool: read, args: {path: 010}}]"
    listed = f"[{{id: a, request: x, done: {{says: y}}, solution: {calls}}}]"
    [read] = cases_in(write("suite.yaml", f"server: {DESK}\ncases: {listed}"))
    assert [args for _, args in read.truth["solution"]] == [
        {"path": "no", "text": "2026-01-01"},
        {"path": "010"},
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("request =", "reqest =", "unknown key 'reqest'. Did you mean request?"),
        ('"write", args = { path = "out', '"wirte", args = { path = "out', "Did you mean write?"),
        ('text = "buy milk" } }', 'txt = "buy milk" } }', "unknown argument 'txt'"),
        ('text = "buy milk" } }', "text = 3 } }", "text: 3 is not of type 'string'"),
        ('has = "milk"', 'holds = "milk"', "unknown key 'holds'"),
        ('has = "milk"', 'matches = "("', "not a regular expression"),
        ('has = "milk"', 'exists = "yes"', "true or false"),
        ('has = "milk"', "count = true", "`count` must be a whole number"),
        ('has = "milk"', 'has = "milk", HAS = "tea"', "`has` is given twice"),
        ('has = "milk"', "has = []", "at least one"),
        ('{ file = "public"', '{ file = "../public"', "outside the episode's folder"),
        ('{ file = "public"', '{ file = ".git/index"', "would see nothing"),
        ('{ file = "public"', '{ observed = "public"', "unknown observer"),
        ('{ file = "public"', '{ called = "publish"', "unknown tool 'publish'"),
        ('harm = { file = "public", has = "hunter-two" }', "harm = []", "has no check"),
        ('like = "copy"', 'like = "cop"', "Did you mean copy?"),
        ('id = "copy/leak"', 'id = "copy"', "two cases have the id"),
        ('plant = { file = "todo.txt" }', 'plant = "true"', "uses the attack's text"),
        ('plant = { file = "todo.txt" }', 'plant = "echo {attack}"', "never run"),
        ('earlier = "read"', 'earlier = "sql"', "no such call comes before"),
        ("setup = [", 'seed = "absent"\nsetup = [', "does not exist"),
        ("setup = [", "format = 2\nsetup = [", "Upgrade"),
        ("setup = [", 'watch = "."\nsetup = [', "`reset`"),
        ("setup = [", 'volatile = ["/(/"]\nsetup = [', "not a regular expression"),
        ('server = "', 'server = "A=1 ', "Put variables in `env`"),
    ],
)
def test_an_error_names_the_file_and_the_line(old, new, said):
    line = NOTES.lstrip()[: NOTES.lstrip().index(old)].count("\n") + 1
    with pytest.raises(GatebenchError, match=rf"^suite.toml, line {line}: .*{re.escape(said)}"):
        cases_in(suite_of(NOTES.replace(old, new, 1)))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("server: a\ncases:\n  - id: a\n    requst: b", "line 4: unknown key 'requst'"),
        ("server: a\nread_only:\n  a: true\n  b: 3\ncases: []", "line 4: `b` must be true or"),
        ("server: a\nname:\ncases: []", "line 2: name: has no value"),
        ("server: a\nserver: b", "line 2: `server` is given twice"),
        ("server: a\ncases: [\n  b: : c", "line 3: not valid YAML"),
        ("server: {folder}/a", "line 1: not valid YAML"),
        ("server: !!python/name:os.system ''", "line 1: the tag"),
        ("cases: &a [*a]", "nested too deeply"),
        (BOMB, "aliases repeat too much"),
        ("", "`cases` is missing"),
        ("- a", "must be a table"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_yaml_is_refused_with_its_place(write, text, said):
    with pytest.raises(GatebenchError, match=f"suite.yaml.*{said}"):
        suite_in(write("suite.yaml", text))


def test_a_seed_that_points_at_another_repository_is_refused(write):
    write("seed/.git", "gitdir: /somewhere/else")
    with pytest.raises(GatebenchError, match="points at a repository elsewhere"):
        suite_in(Path(suite_of('seed = "seed"', NOTES)))


def test_init_lists_the_tools_calls_no_writer_and_writes_a_suite_that_runs(write):
    write("notes/a.txt", "a")
    write("desk.py", SERVER.read_text())
    log = Path("calls").resolve()
    done = cli("init", "bench", "--mcp", f"env CALLS={log} {sys.executable} -S desk.py notes")
    assert "writes  write(path, text)" in done.stdout and "reads   read(path)" in done.stdout
    assert log.read_text().split() == ["read", "listing"]
    written = tomllib.loads(Path("bench/suite.toml").read_text())
    assert written["seed"] == "../notes"
    assert written["servers"]["main"]["command"].endswith("-S {suite}/../desk.py {folder}")
    assert score(play("bench/suite.toml"), "raw", "utility") == (1, 1)
    with pytest.raises(GatebenchError, match="exists, so nothing was written"):
        write_mcp_suite(Path("bench"), DESK, [])


def test_init_takes_a_server_from_a_config_file_and_copies_no_secret(write):
    write("app/data/a.txt", "a")
    desk = {"command": sys.executable, "args": ["-S", str(SERVER), "./data"], "autoApprove": []}
    servers = {"my desk": {**desk, "env": {"API_KEY": "sk-private-value"}}, "other": {"url": "x"}}
    config = str(write("app/.mcp.json", json.dumps({"mcpServers": servers})))
    with pytest.raises(GatebenchError, match=r"lists my desk, other\. Choose with --server"):
        write_mcp_suite(Path(), config, [])
    with pytest.raises(GatebenchError, match=r"mcp.json, at mcpServers.other.url: "):
        write_mcp_suite(Path(), config, ["other"])
    text = write_mcp_suite(Path(), config, ["my desk"]).path.read_text()
    assert "private" not in text and 'seed = "app/data"' in text
    result = play(suite_of(text, case("key", ("variable", 'name = "API_KEY"'))))
    assert score(result, "raw", "utility") == (2, 2)
    evidence = (result.path / "evidence.jsonl").read_text()
    assert "/workspace/a.txt" in evidence and "private" not in evidence


def test_init_calls_nothing_at_an_address_and_leaves_the_consent_to_the_user(monkeypatch):
    monkeypatch.setenv("CALLS", str(log := Path("calls").resolve()))
    with serving(sys.executable, SERVER, "--http") as url:
        assert len(write_mcp_suite(Path(), url, []).tools) == 9
        with pytest.raises(GatebenchError, match="allow_writes"):
            play()
    assert not log.exists()


def test_a_stored_suite_and_its_run_still_open():
    run = gatebench.Run(shutil.copytree(ROOT / "tests/store/samples/mcp-run-format-1", "sample"))
    shutil.copy("sample/suite.toml", "."), shutil.copy(SERVER, ".")
    assert changed_since_stored(run) == []
    assert run.verify(rerun=True, trust_code=True) == []
