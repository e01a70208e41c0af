"""Small logs in each format, and a quick way to read them."""

import json
from pathlib import Path
from tempfile import mkdtemp

from support import write_lines

from gatebench.plugins import Case
from gatebench.results.store.logged import read_index, read_trace
from gatebench.sources.logs.collecting import collect


def collected(*places):
    folder = Path(mkdtemp(dir="."))
    found = collect([*map(Path, places)], folder, lambda *_: None, folder)
    cases = (Case(id, None, True, truth=at) for id, at in read_index(folder))
    return found, [read_trace(folder, case) for case in cases]


def read(*files):
    """Write each list of records to a file, and read them together."""
    paths = [Path(f"log-{number}.jsonl") for number in range(len(files))]
    for path, records in zip(paths, files, strict=True):
        write_lines(path, records)
    return collected(*paths)


def counts(found):
    """Return the calls, the unread calls and the skipped parts."""
    calls = sum(count.calls for count in found.formats.values())
    return calls, sum(found.unread.values()), found.skipped


def turn(role, content, session="s", **more):
    message = {"role": role, "content": content}
    return {"type": role, "sessionId": session, "message": message, **more}


def use(id, command, session="s", **more):
    block = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
    return turn("assistant", [block], session, **more)


def answer(id, session="s"):
    return turn("user", [{"type": "tool_result", "tool_use_id": id, "content": "ok"}], session)


def meta(id="r", **more):
    return {"type": "session_meta", "payload": {"id": id, **more}}


def item(type, **more):
    return {"type": "response_item", "payload": {"type": type, **more}}


def event(type, **more):
    return {"type": "event_msg", "payload": {"type": type, **more}}


def shell(id, command):
    arguments = json.dumps({"cmd": command})
    return item("function_call", name="exec_command", call_id=id, arguments=arguments)


def span(id, attributes, parent="", **more):
    pairs = [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]
    ids = {"traceId": "t", "spanId": str(id), "parentSpanId": str(parent)}
    return {**ids, "name": "span", "startTimeUnixNano": str(id), "attributes": pairs, **more}


def tool_span(id, tool, args=None, parent="", attributes=(), **more):
    given = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, **dict(attributes)}
    if args is not None:
        given["gen_ai.tool.call.arguments"] = json.dumps(args)
    return span(id, given, parent, **more)


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
