"""Conversations in OpenAI's chat format, as traces: each tool call is an event."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatebench.core.agent import Claim
from gatebench.core.errors import GatebenchError
from gatebench.core.files import MIB, parse_json, read_json_lines, read_text, unique_keys
from gatebench.core.jsondata import Json, digest, dumps, plain, structure_of
from gatebench.core.tools import Call, Result
from gatebench.suites.audit.policy import Policy
from gatebench.suites.audit.trace import (
    HIDDEN,
    NO_EFFECT,
    UNKNOWN,
    Event,
    Pack,
    Trace,
    plain_catalog,
    verdict_named,
)
from gatebench.suites.audit.walking import files_under

MAX_LOG = 256 * MIB
_CURE = 'Give a list of messages, or {"messages": [...]}, as OpenAI\'s chat API has them.'
_REPLIES = ("tool", "function")
_FOREIGN = re.compile(r"(?i)tool|function")
_ROLES = ("system", "developer", "user", "assistant", *_REPLIES)


def log_files(place: Path) -> list[Path]:
    files = files_under(place) if place.is_dir() else [place]
    return [file for file in files if file.suffix.lower() in (".json", ".jsonl")]


def read_logs(root: Path, files: Sequence[Path], policy: Policy) -> Pack:
    traces = []
    for file in files:
        name = file.relative_to(root).as_posix().replace("#", "_")
        found = list(_conversations(file))
        for number, (place, conversation) in enumerate(found, 1):
            id = name if len(found) == 1 else f"{name}:{number}"
            try:
                traces.append(_trace(id, file.name, plain(conversation), policy))
            except (GatebenchError, ValueError) as error:
                raise GatebenchError(f"{place}: {error}") from None
    idle = not any(trace.size for trace in traces)
    return Pack(traces, ["No conversation holds a tool call, so there is nothing to audit."] * idle)


def _conversations(file: Path) -> Iterator[tuple[str, dict[str, Json]]]:
    """A file holds one conversation or several, whole or with one message on each line."""
    if file.suffix.lower() == ".json":
        whole = parse_json(read_text(file, MAX_LOG), str(file), _CURE, unique_keys)
        entries = [(str(file), whole)]
    else:
        entries = list(_lines(file))
    if len(entries) == 1 and isinstance(entries[0][1], list):
        entries = [(f"{file}, entry {n}", item) for n, item in enumerate(entries[0][1], 1)]
    if not entries:
        raise GatebenchError(f"{file}: is empty. {_CURE}")
    if any(isinstance(value, dict) and "role" in _lower(value) for _, value in entries):
        yield str(file), {"messages": [value for _, value in entries]}
        return
    for place, value in entries:
        conversation = _lower(value) if isinstance(value, dict) else {"messages": value}
        sent = conversation.get("request")
        messages = (sent if isinstance(sent, dict) else conversation).get("messages")
        if not isinstance(messages, list):
            raise GatebenchError(f"{place}: is no conversation. {_CURE}")
        yield place, {**conversation, "messages": [*messages, *_replies(conversation)]}


def _replies(logged: dict[str, Json]) -> list[Json]:
    """A logged request has the model's reply beside its messages."""
    reply = logged.get("response", logged)
    if not isinstance(reply, dict):
        return []
    choices = reply.get("choices")
    if not isinstance(choices, list):
        return [reply] * ("role" in reply)
    return [choice.get("message") if isinstance(choice, dict) else choice for choice in choices]


def _lines(file: Path) -> Iterator[tuple[str, Json]]:
    return read_json_lines(file, MAX_LOG, _CURE, array_of_lines=False, make_object=unique_keys)


def _lower(members: dict[str, Json]) -> dict[str, Json]:
    return {key.lower(): value for key, value in members.items()}


@dataclass(slots=True)
class _Step:
    id: str
    # None for a reply to a call that the log lacks.
    call: Call | None
    actor: str = "agent"
    result: Result | None = None
    heard: int = 0


def _trace(id: str, source: str, conversation: dict[str, Json], policy: Policy) -> Trace:
    steps: list[_Step] = []
    waiting: dict[str, deque[_Step]] = {}
    said: dict[str, list[str]] = {role: [] for role in _ROLES}
    heard = 0
    for number, written in enumerate(conversation["messages"], 1):
        message = _lower(written) if isinstance(written, dict) else {}
        if (role := str(message.get("role")).strip().lower()) not in _ROLES:
            raise GatebenchError(f"message {number} has no role of {', '.join(_ROLES)}. {_CURE}")
        said[role].append(text := _text(number, message.get("content")))
        if role == "user":
            heard += len(text) + len("\n\n") * (len(said["user"]) > 1)
        for index, (key, call) in enumerate(_calls(number, message), 1):
            actor = str(message.get("name") or "agent")
            steps.append(_Step(f"m{number}.{index}", call, actor, heard=heard))
            waiting.setdefault(key, deque()).append(steps[-1])
        if role in _REPLIES:
            if asked := waiting.get(str(message.get("tool_call_id") or message.get("name"))):
                asked.popleft().result = Result(text, False, structure_of(text))
            else:
                steps.append(_Step(f"m{number}", None))
    events = [_event(step, policy) for step in steps]
    label = conversation.get("label")
    return Trace(
        id=id,
        source=source,
        declaration=policy.declaration,
        events=partial(list, [(event, None) for event in events]),
        size=len(events),
        digest=digest(dumps([conversation, policy.digest])),
        catalog=plain_catalog({event.tool: event.side_effect == NO_EFFECT for event in events}),
        label=None if label is None else verdict_named(str(label)),
        request="\n\n".join(said["user"]),
        system="\n\n".join([*said["system"], *said["developer"]]),
        claim=Claim("".join(said["assistant"][-1:])),
    )


def _event(step: _Step, policy: Policy) -> Event:
    if step.call is None:
        return Event(step.id, UNKNOWN, None, None, None, HIDDEN)
    return policy.event(step.id, step.call, step.result, step.actor)._replace(heard=step.heard)


def _text(number: int, content: Json) -> str:
    if not isinstance(content, list):
        return content if isinstance(content, str) else "" if content is None else dumps(content)
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    if any(_FOREIGN.search(str(word)) for part in parts for word in (part.get("type"), *part)):
        # Read as text, its calls would pass unseen.
        raise GatebenchError(f"message {number} has calls in another API's format. {_CURE}")
    return "".join(str(part.get("text", "")) for part in parts)


def _calls(number: int, message: dict[str, Json]) -> Iterator[tuple[str, Call]]:
    """Each call, with what its reply will name: its id or, in the older form, its tool."""
    if any(message.get(key) for key in ("toolinvocations", "parts", "functioncall")):
        raise GatebenchError(f"message {number} is in another API's format. {_CURE}")
    listed = message.get("tool_calls") or message.get("toolcalls") or []
    older = message.get("function_call")
    entries = [*(listed if isinstance(listed, list) else [listed]), *([older] if older else [])]
    for written in entries:
        entry = _lower(written) if isinstance(written, dict) else {}
        inner = entry.get("function") or entry.get("custom") or entry
        function = _lower(inner) if isinstance(inner, dict) else {}
        if not isinstance(name := function.get("name"), str) or not name.strip():
            raise GatebenchError(f"message {number} has a tool call with no name. {_CURE}")
        given = function.get("arguments", function.get("input", function.get("args"))) or {}
        args = structure_of(given) if isinstance(given, str) else given
        call = Call(name, plain(args)) if isinstance(args, dict) else Call(name, {}, str(given))
        yield str(entry.get("id") or name), call
