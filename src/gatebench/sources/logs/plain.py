"""Our own format: a trace on each line, with `calls: [{tool, args}]`."""

from collections.abc import Iterator

from gatebench.base.jsondata import Json
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import logged_call, lowered, text_of, tool_specs
from gatebench.sources.logs.shapes import has_a_type
from gatebench.sources.logs.whereabouts import time_of

_SHAPE = 'Write {"calls": [{"tool": "NAME", "args": {}}]}.'


def _claims(record: Json) -> bool:
    return isinstance(lowered(record).get("calls"), list)


def _knows(record: Json) -> bool:
    return _claims(record) or ("calls" in lowered(record) and not has_a_type(record))


def _read(log: Log) -> Iterator[LoggedTrace]:
    for record in map(lowered, log.records()):
        if not isinstance(written := record.get("calls"), list):
            log.skip(f"has no list of calls. {_SHAPE}")
            log.unknown(record)
            continue
        name = next((record[key] for key in ("id", "session") if record.get(key) is not None), "")
        calls, cwd = [], text_of(record.get("cwd"))
        for entry in written:
            entry = entry if isinstance(entry, dict) and "args" in entry else lowered(entry)
            calls.append(call := logged_call(entry.get("tool"), entry.get("args")))
            call.cwd = cwd
            # It has its tool and its arguments, and nothing more to look for.
            if len(entry) == 2 and call.args is not None:
                continue
            if (result := entry.get("result")) is not None:
                call.result, call.error = text_of(result), bool(entry.get("error"))
            call.cwd = text_of(entry.get("cwd") or cwd)
            call.time = time_of(entry.get("time"))
            if (id := entry.get("id")) not in (None, "") and name != "":
                call.key = f"{name}:{id}"
        request = text_of(record.get("request", record.get("task")))
        system, tools = text_of(record.get("system")), tool_specs(record.get("tools"))
        trace = LoggedTrace(calls, text_of(name), request, system, tools, source=record)
        trace.user, trace.session = text_of(record.get("user")), text_of(record.get("session"))
        yield trace


READER = LogReader("Plain", _claims, _read, _knows)
