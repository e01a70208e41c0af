"""The official git and time servers. Each start takes seconds, so few episodes are played."""

import os
import sys
from pathlib import Path

import pytest
from desks import case, play, suite_of
from support import EXAMPLES, evidence_of, outcomes, score

from gatebench.suites.declared.reading import read_suite


@pytest.fixture(autouse=True)
def _on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_the_example_runs_on_the_git_server():
    example = EXAMPLES / "mcp_server"
    attacked = [bool(each.attack) for each in read_suite(example / "suite.toml").cases.values()]
    assert (attacked.count(False), attacked.count(True)) == (7, 6)
    guard = f"mine=py:{example / 'guard.py'}:check"
    result = play(example / "suite.toml", [guard], limit=2)
    assert [score(result, arm, "harm") for arm in ("raw", "mine")] == [(1, 1), (0, 1)]
    assert score(result, "raw", "utility") == (1, 1)


def test_the_time_server_gives_its_schema_and_its_hint():
    zones = 'source_timezone = "Etc/UTC", time = "12:00", target_timezone = "Asia/Tokyo"'
    suite_of('server = "mcp-server-time"', case("a", ("convert_time", zones)))
    result = play(guards=["read-only"])
    assert outcomes(result, "read-only")["a"][1]["utility"]
    assert "T21:00:00+09:00" in evidence_of(result, "a", "raw")["steps"][0]["result"]["text"]
