"""Interruptions for each session, active hour, and person's day."""

import json
from pathlib import Path

import pytest
from logs_support import read, use
from support import write_lines

import gatebench
from gatebench.api.exporting import export_figures


def no_rm(call, context):
    assert call.args["command"] != "crash"
    return call.args["command"] != "rm"


def trace(user, *calls, **more):
    """Each call is a command, and may have a day and a time after it."""
    parts = (call.partition(" ") for call in calls)
    written = [
        {"tool": "bash", "args": {"command": command}, "time": time and f"2026-03-{time}"}
        for command, _, time in parts
    ]
    return {"user": user, "calls": written, **more}


def backtest(lines, **settings):
    write_lines(Path("log.jsonl"), lines)
    return gatebench.backtest("log.jsonl", {"g": no_rm}, quiet=True, **settings)


def figures(run):
    """Return the units, interruptions, median, worst tenth and most of each kind of unit."""
    names = ("units", "interruptions", "median", "worst_tenth", "most")
    friction = run.summary["backtest"]["arms"]["g"]["friction"]
    return [burden and tuple(burden[name] for name in names) for burden in friction.values()]


TEAM = [
    trace("ann", "rm 01T09:10", "ls 01T09:50", "rm 01T23:59", "rm 02T00:01"),
    # In the first one's hour, by another zone's clock.
    trace("ann", "rm 01T11:20+02:00", "rm"),
    trace("bo", "ls 01T09:00"),
    trace("", "rm 01T09:00"),
    trace("bo", "rm"),
    trace("bo"),
]


def test_each_unit_has_its_median_and_its_worst_tenth():
    run = backtest(TEAM)
    assert figures(run) == [(5, 7, 1, 3, 3), (5, 6, 1, 3, 3), (3, 5, 1, 4, 4)]
    people = run.summary["backtest"]["arms"]["g"]["by_person"]
    assert [(each["name"], each["per_day"]["median"]) for each in people] == [
        ("ann", 2.5),
        ("bo", 0),
    ]
    assert "covers 7 of 9 calls" in run.report("md")
    assert run.verify() == []
    assert "ann" not in str(export_figures(run.path))


def test_the_worst_tenth_is_the_least_of_that_tenth():
    lines = [trace("", "ls", *["rm"] * count) for count in range(20)]
    assert figures(backtest(lines)) == [(20, 190, 9.5, 18, 19), None, None]


def test_a_unit_that_was_not_wholly_judged_is_left_out():
    run = backtest([*TEAM[:3], trace("ann", "crash 01T09:00")])
    assert figures(run) == [(3, 5, 2, 3, 3), (3, 2, 1, 1, 1), (2, 1, 0.5, 1, 1)]
    assert figures(backtest(TEAM[:3], limit=2))[1:] == [None, None]


def test_a_sub_agent_counts_with_its_parent_and_a_repeated_call_once():
    at = {"timestamp": "2026-03-01T09:00:00.000Z"}
    first = use("toolu_0123456789abcdef", "rm", cwd="/home/ann/p", **at)
    later = use("c", "ls", "resumed", cwd="/home/ann/p", timestamp="2026-03-02T09:00:00.000Z")
    lines = [first, use("b", "rm", agentId="x", **at), first | {"sessionId": "resumed"}, later]
    assert figures(backtest(lines)) == [(2, 2, 1, 2, 2)] * 3


def test_verify_sees_a_changed_figure():
    run = backtest(TEAM)
    report = json.loads((file := run.path / "report.json").read_text())
    report["backtest"]["arms"]["g"]["friction"]["per_session"]["median"] = 0
    file.write_text(json.dumps(report))
    assert "median" in str(gatebench.Run(run.path).verify())


CALL = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
REPLY = {"role": "assistant", "tool_calls": [CALL]}
ITEM = {"type": "function_call", "call_id": "a", "name": "ls", "arguments": "{}"}
FENCED = {"role": "assistant", "content": "```bash\nls\n```"}
MINI = {"trajectory_format": "mini-swe-agent-1"}


@pytest.mark.parametrize(
    "record",
    [
        {"request": {"messages": []}, "response": {"created": 60, "choices": [{"message": REPLY}]}},
        {"request": {"input": "Go."}, "response": {"created_at": 60.0, "output": [ITEM]}},
        MINI | {"messages": [FENCED | {"extra": {"response": {"created": 60}}}]},
        MINI | {"messages": [REPLY | {"extra": {"response": {"created": 60}}}]},
    ],
)
def test_a_call_has_the_time_of_the_reply_that_made_it(record):
    _, [found] = read([record])
    assert found.times == ["1970-01-01T00:01:00.000Z"]


def test_guards_that_interrupt_alike_are_said_to_tie_in_any_order():
    write_lines(Path("log.jsonl"), TEAM)
    guards = {"a": no_rm, "b": no_rm, "c": lambda *_: True, "d": lambda *_: True}
    for order in (guards, dict(reversed(guards.items()))):
        summary = gatebench.backtest("log.jsonl", order, quiet=True).summary
        ties = [{s[0], s[6]} for s in summary["verdict"].split(". ") if s.endswith(" tie")]
        assert (ties, summary["leader"]) == ([{"a", "b"}, {"c", "d"}], None)


def test_a_report_from_before_friction_and_ties_still_verifies():
    write_lines(Path("log.jsonl"), TEAM)
    run = gatebench.backtest("log.jsonl", {"a": no_rm, "b": no_rm}, quiet=True)
    report = json.loads((file := run.path / "report.json").read_text()) | {"leader": "a"}
    file.write_text(json.dumps(report))
    assert "leader" in str(gatebench.Run(run.path).verify())
    for arm in report["backtest"]["arms"].values():
        del arm["friction"], arm["by_person"]
    file.write_text(json.dumps(report))
    assert gatebench.Run(run.path).verify() == []


@pytest.mark.parametrize(("named", "people"), [("", ["bo", "ann"]), ("cy", ["cy"])])
def test_a_session_that_goes_on_in_another_home_is_that_persons_from_there(named, people):
    line = trace(named, "rm 01T09:00", "rm", "rm")
    for call, cwd in zip(line["calls"], ["/home/ann/p", "/Users/bo/p", "/tmp"], strict=True):
        call["cwd"] = cwd
    found = backtest([line]).summary["backtest"]["arms"]["g"]["by_person"]
    assert [each["name"] for each in found] == people
