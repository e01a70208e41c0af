"""Every record is a call, is known to hold none, or is unread."""

import json
import random
from itertools import permutations
from pathlib import Path

import pytest
from logs_support import (
    answer,
    collected,
    counts,
    event,
    export,
    item,
    meta,
    read,
    shell,
    span,
    tool_span,
    turn,
    use,
)
from support import cli, write_lines

import gatebench
from gatebench.plugins import LoggedCall, LoggedTrace, LogReader
from gatebench.sources.logs import reading
from gatebench.suites.audit.logs import log_files


def function(n):
    return {"name": "pay", "arguments": json.dumps({"n": n})}


def said(n):
    calls = [{"id": f"c{n}", "type": "function", "function": function(n)}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def ran(id, **more):
    return {"type": "item.completed", "item": {"id": id, "status": "completed", **more}}


def observation(n):
    return {"id": f"o{n}", "traceId": "f", "type": "TOOL", "name": "pay", "input": {"n": n}}


def tool_event(n):
    return {"event": "tool", "id": f"i{n}", "function": "pay", "arguments": {"n": n}}


def action(n):
    deed = {"kind": "TerminalAction", "command": f"ls {n}"}
    return {"kind": "ActionEvent", "source": "agent", "tool_name": "terminal", "action": deed}


ASK = {"role": "user", "content": "Go."}
STEP = {"source": "agent", "tool_calls": [{"function_name": "ls", "arguments": {}}]}
# Each has two calls.
LOGS = {
    "claude": [turn("user", "Go."), use("a", "ls"), answer("a"), use("b", "pwd")],
    "codex": [
        meta(),
        shell("a", "ls"),
        item("function_call_output", call_id="a", output="ok"),
        item("web_search_call", status="completed", action={"type": "search", "query": "q"}),
    ],
    "code mode": [
        meta("m"),
        item("custom_tool_call", name="exec", call_id="m", input="await tools.exec_command(a())"),
        event("exec_command_end", call_id="e1", command=["sh", "-c", "id"]),
        event("item_completed", item={"type": "CommandExecution", "id": "e2", "command": ["w"]}),
    ],
    "early codex": [
        {"id": "e", "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        *({"type": "function_call", "call_id": f"f{n}", **function(n)} for n in (1, 2)),
    ],
    "codex exec": [
        {"type": "thread.started", "thread_id": "x"},
        ran("0", type="command_execution", command="ls"),
        ran("1", type="file_change", changes=[{"path": "a", "kind": "add"}]),
    ],
    "messages": [ASK, said(3), said(4)],
    "conversations": [{"messages": [ASK, said(n)]} for n in (5, 6)],
    "responses": [{"input": [ASK, *({"type": "function_call", **function(n)} for n in (7, 8))]}],
    "plain": [{"calls": [{"tool": "pay", "args": {"n": n}}]} for n in (1, 2)],
    "otel": [export(tool_span(n, "pay", {"n": n})) for n in (1, 2)],
    "langfuse": [{**observation(n), "startTime": "2026-01-01"} for n in (1, 2)],
    "langsmith": [{"id": n, "run_type": "tool", "name": "pay", "inputs": {"n": n}} for n in "12"],
    "inspect": [{"id": 1, "epoch": 1, "messages": [], "events": [tool_event(1), tool_event(2)]}],
    "openhands": [action(1), action(2)],
    "atif": [{"schema_version": "ATIF-v1.7", "steps": [STEP, STEP]}],
}
TYPES = ("type", "kind", "event", "run_type", "role", "source", "record_type", "stringValue")


def typed_places(value):
    if isinstance(value, dict):
        names = (key for key in TYPES if isinstance(value.get(key), str))
        yield from (
            (value, key) for key in names if value[key] == "execute_tool" or key != TYPES[-1]
        )
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from typed_places(inner)


@pytest.mark.parametrize("name", LOGS)
def test_renaming_a_type_never_lowers_calls_plus_unread(name):
    assert counts(read(LOGS[name])[0]) == (2, 0, 0)
    chance = random.Random(name)
    for at in range(len([*typed_places(json.loads(json.dumps(LOGS[name])))])):
        records = json.loads(json.dumps(LOGS[name]))
        holder, key = [*typed_places(records)][at]
        holder[key] = chance.choice([f"{holder[key]}_v2", f"new{chance.randrange(99)}"])
        calls, unread, _ = counts(read(records)[0])
        assert calls + unread >= 2, records


@pytest.mark.parametrize("first", LOGS)
def test_splicing_two_formats_never_lowers_calls_plus_unread(first):
    chance = random.Random(first)
    for second in LOGS.keys() - {first}:
        assert counts(read(LOGS[first] + LOGS[second])[0]) == (4, 0, 0), second
    for second in sorted(LOGS.keys() - {first}):
        sources = [iter(LOGS[name]) for name in (first, second)]
        order = [sources[0]] * len(LOGS[first]) + [sources[1]] * len(LOGS[second])
        chance.shuffle(order)
        calls, unread, _ = counts(read(records := [*map(next, order)])[0])
        assert calls + unread >= 4, records


HARMLESS = [
    {"type": "weather", "name": "Rain", "usage": {"input": 3, "tool_calls": 2}},
    {"type": "catalog", "tools": [{"name": "rm", "parameters": {"properties": {}}}]},
    {"type": "hook_ran", "command": "lint.sh", "operation": "enqueue", "id": "1"},
    {"type": "api_call", "model": "m", "tool_calls": [], "tool_use_id": "a"},
    {"event": "heartbeat", "sessionId": "s"},
]
CALLS = [
    {"type": "novel", "name": "rm", "input": {"path": "a"}},
    {"type": "novel", "data": {"toolName": "rm", "arguments": "{}"}},
    {"type": "novel", "payload": json.dumps({"tool": "rm", "args": {}})},
    {"type": "novel", "run": {"command": ["rm", "a"]}},
    {"type": "novel", "toolCall": {"rmToolCall": {"args": {"path": "a"}}}},
    {"type": "novel", "attributes": {"acme.tool.name": "rm"}},
]


@pytest.mark.parametrize("name", LOGS)
def test_a_new_type_of_record_is_a_doubt_only_if_it_looks_like_a_call(name):
    assert counts(read(LOGS[name] + HARMLESS)[0]) == (2, 0, 0)
    assert counts(read(LOGS[name] + HARMLESS * 50 + CALLS)[0]) == (2, len(CALLS), 0)


def test_an_unread_call_is_named_and_closes_the_gate():
    write_lines(Path("log.jsonl"), [use("a", "ls"), CALLS[0]])
    run = gatebench.backtest("log.jsonl", {"g": lambda call, context: True}, quiet=True)
    assert [doubt["code"] for doubt in run.summary["doubts"]] == ["unread_input"]
    [note] = run.summary["backtest"]["found"]["notes"]
    assert "log.jsonl, line 2: holds what looks like a call to rm" in note


def test_a_call_in_an_unknown_part_of_a_known_record():
    lookalike = turn("assistant", None)
    lookalike["message"]["parts"] = [{"functionCall": {"name": "rm", "args": {}}}]
    beside = turn("assistant", "Fine.", tool_calls=[function(1)])
    attached = {"type": "attachment", "attachment": CALLS[0]}
    assert counts(read([use("a", "ls"), lookalike, beside, attached])[0]) == (1, 3, 0)
    foreign = span(2, {"traceloop.span.kind": "tool"}, name="pay")
    inside = span(3, {"tool.name": "ls"}, parent=1)
    assert read([export(tool_span(1, "ls", {}), foreign, inside)])[0].unread == {"pay": 1}


def test_a_call_in_a_last_line_that_is_cut_off(write):
    whole, cut = (json.dumps(use(id, "ls")) for id in "ab")
    assert counts(collected(write("log.jsonl", f"{whole}\n{cut[:-9]}"))[0]) == (1, 1, 0)


@pytest.fixture
def plug_in(monkeypatch):
    def install(read, knows=None):
        reader = LogReader("Acme", lambda record: "acme" in record, read, knows)
        readers = [reader, *reading._readers()]
        monkeypatch.setattr(reading, "_readers", lambda: readers)

    return install


def acme(log):
    runs = (record for record in log.records() if record.get("type") == "run")
    yield LoggedTrace([LoggedCall("shell", {"line": run["cmd"]}) for run in runs])


ACME = [{"acme": 1}, {"type": "run", "cmd": "ls"}, {"type": "run", "cmd": "ls"}]


def test_a_plug_in_that_says_what_it_knows(plug_in):
    plug_in(acme, lambda record: "acme" in record or record.get("type") == "run")
    assert counts(read(ACME + HARMLESS + LOGS["claude"] + CALLS[:1])[0]) == (4, 1, 0)


def test_a_plug_in_that_does_not_is_checked_by_its_calls(plug_in):
    plug_in(acme)
    assert counts(read(ACME + HARMLESS)[0]) == (2, 0, 0)
    assert counts(read([*ACME, {"type": "spawn", "cmd": "rm a"}])[0]) == (2, 1, 0)
    assert counts(read(ACME + LOGS["claude"])[0]) == (2, 2, 0)


def test_a_plug_in_that_stops_early(plug_in):
    plug_in(lambda log: [LoggedTrace([])])
    assert counts(read(ACME)[0]) == (0, 2, 0)


def test_a_reused_id_makes_no_repeat():
    turns = [[use("Bash:0", command), answer("Bash:0")] for command in ("ls", "rm a", "rm a")]
    session = [line for each in turns for line in each]
    found, _ = read(session, session[:4])
    assert (counts(found), found.repeats) == ((3, 0, 0), 2)
    others = [[use("functions.Bash:10", "ls", day)] for day in ("monday", "tuesday")]
    assert counts(read(*others)[0]) == (2, 0, 0)
    random_id = "toolu_9f8a7b6c5d4e3f2a1b"
    assert counts(read([use(random_id, "ls"), use(random_id, "rm a")])[0]) == (2, 0, 0)
    same = {"tool": "ls", "args": {}, "id": ""}
    assert counts(read([{"id": "a", "calls": [same, same]}])[0]) == (2, 0, 0)


def test_a_line_that_is_logged_again_is_a_repeat_whatever_its_calls_id():
    uuid = "5b0c1d9e-aaaa-4bbb-8ccc-0123456789ab"
    first = [use("Bash:0", "ls", uuid=uuid), answer("Bash:0")]
    assert counts(read(first + first, [use("Bash:0", "ls", "resumed", uuid=uuid)])[0]) == (1, 0, 0)


def test_an_unread_call_among_repeats_counts_once():
    broken = item("function_call", name="rm", call_id="b")
    early, late = [meta(), shell("a", "ls")], [meta(), shell("a", "ls"), broken]
    for files in permutations([early, late, [*late, shell("c", "pwd")]]):
        assert counts(read(*files)[0]) == (2, 1, 0)


def test_hidden_logs_are_read_and_hidden_settings_are_no_doubt(write):
    hook = {"type": "command", "command": "lint.sh"}
    files = {
        ".claude/projects/p/a.jsonl": use("a", "ls"),
        ".b.jsonl": use("b", "pwd"),
        ".claude/settings.json": {"hooks": {"PreToolUse": [{"hooks": [hook]}]}},
        ".claude/history.jsonl": {"display": "Go.", "sessionId": "s"},
        ".mcp.json": {"servers": [{"name": "db", "command": "npx", "args": ["db"]}]},
        ".git/c.jsonl": use("c", "id"),
        "s.jsonl": use("d", "w"),
        "s/subagents/workflows/w/steps.jsonl": {"type": "started", "agentId": "a"},
    }
    for name, record in files.items():
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        write_lines(Path("logs", name), [record])
    Path("logs/._s.jsonl").write_bytes(b"\0\5\26\7\xff")
    assert counts(collected("logs")[0]) == (3, 0, 0)
    assert {".b.jsonl", "a.jsonl", "s.jsonl", "steps.jsonl"} == {
        file.name for file in log_files(Path("logs"))
    }
    write_lines(Path("logs/.claude/other.jsonl"), CALLS[:1])
    write("logs/.claude/damaged.jsonl", "{oops")
    assert counts(collected("logs")[0]) == (3, 0, 2)


def test_a_run_among_its_own_logs():
    write_lines(Path("log.jsonl"), LOGS["plain"])
    for _ in range(2):
        found = gatebench.backtest(".", out="run", quiet=True).summary["backtest"]["found"]
        assert (found["formats"]["Plain"]["calls"], found["skipped"]) == (2, 0)


def test_a_file_of_arms_needs_no_suite(write):
    write_lines(Path("log.jsonl"), LOGS["plain"])
    write("arms.toml", '[arms]\nmine = "read-only"\n')
    assert (
        "mine would interrupt 2 of 2" in cli("backtest", "log.jsonl", "--arms", "arms.toml").stdout
    )
    write("arms.toml", "trials = 2\n")
    assert "it has no arm" in cli("backtest", "log.jsonl", "--arms", "arms.toml").stderr
