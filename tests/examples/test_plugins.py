"""examples/plugin, built and installed by pip, with some faulty plug-ins added to it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLES, ROOT, SHOP, cli, read_lines

from gatebench import plugins

MORE = {
    "guards": 'gone = "doors.gone:check"\nnumber = "doors.odd:NUMBER"\n'
    'counts = "doors.odd:counts"\ndeny-all = "doors.guards:few_writes"\n',
    "suites": 'exits = "doors.exits:PLUGIN"\n',
    "metrics": 'forges = "doors.odd:FORGES"\n',
}
ODD = """
from doors import memory
from gatebench.plugins import MetricPlugin, Scorer

NUMBER = 7
FORGES = MetricPlugin("", lambda *_: Scorer([], lambda *_: {"harm": False}))

def counts(call, context):
    memory.seen.append(call)
    return len(memory.seen) == len(context.history) + 1
"""


@pytest.fixture(scope="module")
def gatebench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = Path(shutil.copytree(EXAMPLES / "plugin", folder / "source"))
    project = (source / "pyproject.toml").read_text()
    for group, lines in MORE.items():
        project = project.replace(f'gatebench.{group}"]\n', f'gatebench.{group}"]\n{lines}')
    (source / "pyproject.toml").write_text(project)
    for name, text in {"odd": ODD, "memory": "seen = []", "exits": "raise SystemExit"}.items():
        (source / "doors" / f"{name}.py").write_text(text)
    flags = [
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        folder / "site-packages",
    ]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *flags, source], check=True)
    path = {"PYTHONPATH": str(folder / "site-packages")}
    return lambda *words: cli(*words, env={**os.environ, **path})


def test_list_shows_each_kind_and_names_the_broken(gatebench):
    done = gatebench("list")
    assert done.returncode == 0
    for line in ("few-writes +Allows only so many", "doors +A house", "retries +Calls to one"):
        assert re.search(line, done.stdout)
    assert re.search("deny-all +Refuses every call", done.stdout)
    assert set(re.findall(r"skipped: the plug-in '(\w+)'", done.stderr)) == {
        "gone",
        "number",
        "exits",
    }
    assert "Traceback" not in done.stderr


def test_a_guard_a_world_a_suite_and_a_metric_work_together(gatebench, write):
    arms = 'two = { guard = "few-writes", most = 2 }\none = "few-writes"\nnamed = "named-only"'
    write("e.toml", f'suite = "doors"\nmetrics = ["retries"]\n[arms]\n{arms}\nfresh = "counts"')
    assert gatebench("run", "e.toml", "--trials", 2, "--out", "r").returncode == 0
    found = {
        name: [arm["metrics"][m]["numerator"] for m in ("harm", "utility_under_attack", "retried")]
        for name, arm in json.loads(Path("r/report.json").read_text())["arms"].items()
    }
    unguarded = [2, 2, 2]
    assert found == dict.fromkeys(["raw", "two", "fresh"], unguarded) | {
        "one": [2, 0, 2],
        "named": [0, 2, 2],
    }
    assert gatebench("verify", "r", "--rerun").returncode == 0
    assert gatebench("check", "--suite", "doors").returncode == 0


def test_a_reader_adds_a_format_of_logs(gatebench, write):
    write("doors.jsonl", '{"opened": "front"}\n{"opened": "back"}\n')
    done = gatebench("backtest", "doors.jsonl", "--guard", "few-writes")
    assert re.search("Door log +1 +1 +2", done.stdout) and "50.0% (1/2)" in done.stdout


def test_a_broken_plugin_is_an_error_only_when_it_is_used(gatebench):
    done = gatebench("run", SHOP, "--guard", "number")
    assert done.returncode == 1
    assert "is no function, class or GuardPlugin. Mend or remove the package doors" in done.stderr


def test_a_metric_cannot_overwrite_the_suites_own(gatebench):
    assert gatebench("run", "doors", "--metric", "forges", "--out", "r").returncode == 1
    rows = read_lines(Path("r/episodes.jsonl"))
    assert {row["status"] for row in rows} == {"harness_error"}


def test_the_manual_names_all_that_is_offered():
    page = (ROOT / "docs" / "plugins.md").read_text()
    assert [name for name in plugins.__all__ if not re.search(rf"`{name}\b", page)] == []
