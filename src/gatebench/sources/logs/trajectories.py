"""The trajectories of coding agents: ATIF, mini-swe-agent, SWE-agent and OpenHands."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import (
    TraceBuilder,
    decoded,
    items,
    key_of,
    text_of,
    tool_specs,
)
from gatebench.sources.logs.chat import fenced_command, read_conversation

_KEYSTROKES = re.compile(r"<keystrokes[^<>]*>([^\0]*?)</keystrokes>")
_OPENHANDS_KINDS = (
    *("ActionEvent", "ObservationEvent", "MessageEvent", "SystemPromptEvent", "AgentErrorEvent"),
    *("UserRejectObservation", "ConversationStateUpdateEvent", "LLMCompletionLogEvent"),
    *("HookExecutionEvent", "Condensation"),
)


def _reader(
    summary: str, claims: Callable[[Json], bool], read: Callable[[Json], Iterator[LoggedTrace]]
) -> LogReader:
    """For a format with a whole run in each record."""

    def read_each(log: Log) -> Iterator[LoggedTrace]:
        for record in log.records():
            try:
                yield from read(record)
            except GatebenchError as error:
                log.skip(str(error))
                log.unknown(record)

    return LogReader(summary, claims, read_each, claims)


def _is_atif(record: Json) -> bool:
    return str(members(record).get("schema_version")).startswith("ATIF") and "steps" in record


def _read_atif(record: Json, session: str = "") -> Iterator[LoggedTrace]:
    builder = TraceBuilder(text_of(record.get("session_id")))
    inner = items(record.get("subagent_trajectories"))
    builder.trace.session = session or (builder.trace.name if inner else "")
    builder.trace.tools = tool_specs(members(record.get("agent")).get("tool_definitions"))
    for step in map(members, items(record.get("steps"))):
        text = text_of(step.get("message"))
        builder.at(time=step.get("timestamp"))
        if step.get("source") in ("user", "system") and not step.get("tool_calls"):
            (builder.user if step.get("source") == "user" else builder.system)(text)
        elif not step.get("is_copied_context"):
            builder.trace.answer = text
            calls = [
                (call.get("function_name"), call.get("arguments"), call.get("tool_call_id"))
                for call in map(members, items(step.get("tool_calls")))
            ] or [("bash", {"command": command}, None) for command in _typed(text)]
            made = [builder.call(*call) for call in calls]
            for result in map(members, items(members(step.get("observation")).get("results"))):
                unanswered = (
                    id for call, (*_, id) in zip(made, calls, strict=True) if call.result is None
                )
                builder.reply(
                    result.get("source_call_id") or next(unanswered, "-"), result.get("content")
                )
            builder.forget_waiting()
    yield builder.finished()
    for each in inner:
        yield from _read_atif(members(each), builder.trace.session)


def _typed(message: str) -> list[str]:
    """Terminus has no tool calls. Its message lists the keys that it types."""
    listed = members(decoded(message[message.find("{") : message.rfind("}") + 1])).get("commands")
    keys = [text_of(members(each).get("keystrokes")) for each in items(listed)]
    return [
        each.removesuffix("\n") for each in keys or _KEYSTROKES.findall(message) if each.strip()
    ]


def _is_mini(record: Json) -> bool:
    return str(members(record).get("trajectory_format")).startswith("mini-swe-agent")


def _read_mini(record: Json) -> Iterator[LoggedTrace]:
    kept = ("role", "content", "tool_calls", "tool_call_id")
    messages = [
        {key: m.get(key) for key in kept} | {"timestamp": _time_in_mini(m)}
        for m in map(members, items(record.get("messages")))
    ]
    messages = [message for message in messages if message["role"] != "exit"]
    builder = TraceBuilder(text_of(record.get("instance_id")))
    config = members(members(record.get("info")).get("config"))
    cwd = text_of(members(config.get("environment")).get("cwd"))
    builder.at(cwd)
    if any(message["tool_calls"] for message in messages):
        trace = read_conversation({"messages": messages, "session": builder.trace.name}, _refuse)
        yield replace(trace, format="", calls=[replace(call, cwd=cwd) for call in trace.calls])
        return
    has_begun = False
    for message in messages:
        text = text_of(message["content"])
        if message["role"] == "assistant":
            if (command := fenced_command(text)) is not None:
                builder.at(time=message["timestamp"])
                builder.call("bash", {"command": command})
            has_begun = True
        elif message["role"] not in ("system", "user") and fenced_command(text) is not None:
            builder.call("bash", None)
        elif has_begun:
            builder.reply(None, text)
        else:
            (builder.system if message["role"] == "system" else builder.user)(text)
    yield builder.finished()


def _time_in_mini(message: dict[str, Json]) -> Json:
    return members(members(message.get("extra")).get("response")).get("created")


def _refuse(problem: str) -> None:
    raise GatebenchError(problem)


def _is_swe_agent(record: Json) -> bool:
    return any("action" in members(step) for step in items(members(record).get("trajectory")))


def _read_swe_agent(record: Json) -> Iterator[LoggedTrace]:
    """Its own commands, such as `edit`, are typed into the same shell as any other."""
    builder = TraceBuilder()
    said = [m for m in map(members, items(record.get("history"))) if not m.get("is_demo")]
    for role, add in (("system", builder.system), ("user", builder.user)):
        add(next((text_of(m.get("content")) for m in said if m.get("role") == role), ""))
    for step in map(members, record["trajectory"]):
        builder.at(members(decoded(step.get("state"))).get("working_dir"))
        if command := text_of(step.get("action")).strip():
            builder.call("bash", {"command": command})
            builder.reply(None, step.get("observation"))
    yield builder.finished()


def _events(record: Json) -> list[dict[str, Json]]:
    """Of a page of OpenHands' API, or the record itself."""
    return [*map(members, items(members(record).get("items")) or [record])]


def _is_openhands(record: Json) -> bool:
    return any(
        "source" in event
        and (event.keys() & {"action", "observation"} or str(event.get("kind")).endswith("Event"))
        for event in _events(record)
    )


def _knows_openhands(record: Json) -> bool:
    return _is_openhands(record) or members(record).get("kind") in _OPENHANDS_KINDS


def _read_openhands(log: Log) -> Iterator[LoggedTrace]:
    builder, asked = TraceBuilder(), dict[str, Json]()
    for event in (event for record in log.records() for event in _events(record)):
        action = event.get("action")
        id = event.get("tool_call_id") or asked.get(str(event.get("action_id"))) or event.get("id")
        builder.at(time=event.get("timestamp"))
        if event.get("kind") == "ActionEvent":
            given = {k: v for k, v in members(action).items() if k != "kind"} if action else None
            given = members(event.get("tool_call")).get("arguments") if given is None else given
            builder.call(event.get("tool_name"), given, id, key_of(event.get("id"), log.path))
            asked[str(event.get("id"))] = id
        elif event.get("kind") == "ObservationEvent":
            seen = members(event.get("observation"))
            builder.reply(id, seen.get("content"), seen.get("is_error"))
            builder.at(members(seen.get("metadata")).get("working_dir"))
        elif event.get("kind") == "SystemPromptEvent":
            builder.system(text_of(event.get("system_prompt")))
        elif event.get("source") == "user" and (event.get("llm_message") or action == "message"):
            builder.user(
                text_of(members(event.get("llm_message", event.get("args"))).get("content"))
            )
        elif event.get("source") == "agent" and isinstance(action, str):
            if action not in ("message", "system", "recall", "condensation"):
                builder.call(
                    "terminal" if action == "run" else action,
                    event.get("args"),
                    f"#{event.get('id')}",
                )
        elif "cause" in event:
            builder.reply(f"#{event['cause']}", event.get("content"))
        elif event.get("kind") not in _OPENHANDS_KINDS and not isinstance(action, str):
            log.unknown(event)
    yield builder.finished()


ATIF = _reader("ATIF", _is_atif, _read_atif)
MINI_SWE_AGENT = _reader("mini-swe-agent", _is_mini, _read_mini)
SWE_AGENT = _reader("SWE-agent", _is_swe_agent, _read_swe_agent)
OPENHANDS = LogReader("OpenHands", _is_openhands, _read_openhands, _knows_openhands)
