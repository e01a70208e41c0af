"""Splitting logs into earlier and later sessions, and the calls that may earn a rule."""

import json
from pathlib import Path

import pytest
from drafting import Refused, split, write_logs, write_session

from gatebench import GatebenchError
from gatebench.suggesting.sessions import is_routine


def names(sessions):
    return [*dict.fromkeys(each.session for each in sessions.calls)]


def test_sessions_are_split_by_time_and_a_sub_agent_stays_with_its_parent():
    for number in range(10):
        write_session(Path(f"logs/s{number}.jsonl"), ["ls"], day=20 - number)
    write_session(Path("logs/helper.jsonl"), ["pwd"], day=28, sessionId="s9", agentId="a1")
    sessions = split()
    assert names(sessions.earlier) == ["s9", "s8", "s7", "s6", "s5", "s4", "s3"]
    assert names(sessions.later) == ["s2", "s1", "s0"]
    assert (str(sessions.earlier), sessions.is_by_time) == ("7 sessions (8 calls)", True)


def test_logs_with_no_time_keep_their_order():
    calls = [{"tool": "pay", "args": {}}]
    Path("log.jsonl").write_text("\n".join(json.dumps({"id": id, "calls": calls}) for id in "dbca"))
    sessions = split(Path("log.jsonl"))
    assert (names(sessions.earlier), names(sessions.later)) == (["d", "b", "c"], ["a"])
    assert not sessions.is_by_time


def test_refused_marked_and_rare_calls_earn_nothing():
    write_logs([["a", "b", Refused("c"), "d"], ["a", "b", "c", "d", "d"], ["a", "b", "c"], ["d"]])
    marked = split(name="first").earlier.calls[1].id
    calls = split(marks={marked: "right"}).earlier.calls
    by_command = {c: [each for each in calls if each.call.args["command"] == c] for c in "abcd"}
    assert [command for command, own in by_command.items() if is_routine(own)] == ["a"]


def test_too_few_sessions_are_refused():
    write_logs([["ls"]] * 3)
    with pytest.raises(GatebenchError, match=r"3 sessions with a call.*Give more logs"):
        split()
