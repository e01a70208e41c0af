"""Conversations in OpenAI's chat format, as traces: each tool call is an event."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatebench.inputs.files import MIB, parse_json, read_json_lines, read_text, unique_keys
from gatebench.model.agent import Claim
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import Json, digest, dumps, plain, structure_of
from gatebench.model.text import count_of
from gatebench.model.tools import Call, Result
from gatebench.suites.audit.policy import Policy
from gatebench.suites.audit.trace import (
    HIDDEN,
    NO_EFFECT,
    UNKNOWN,
    AuditTrace,
    Event,
    Pack,
    plain_catalog,
    verdict_named,
)
from gatebench.suites.audit.unread import may_be_a_call, unread_places
from gatebench.suites.audit.walking import files_under

MAX_LOG = 256 * MIB
_CURE = 'Give a list of messages, or {"messages": [...]}, as OpenAI\'s chat API has them.'
_REPLIES = ("tool", "function")
_FOREIGN = re.compile(r"(?i)tool|function")
_NOT_PASSED_OVER = (".json", ".jsonl", ".toml", ".md", ".py")
_WRAPPERS = ("response", "body", "message")
_IN_A_REPLY = {*_WRAPPERS, "role", "choices", "output"}
# What a model's message may be made of, where it holds no call.
_SAID = re.compile(r"(?:\w+_)?(?:text|thinking|reasoning|refusal|image(?:_url)?|audio|file)")
_READ = ("role", "content", "name", "tool_calls", "toolcalls", "function_call", "tool_call_id")
_ROLES = ("system", "developer", "user", "assistant", *_REPLIES)


def log_files(place: Path) -> list[Path]:
    files = files_under(place) if place.is_dir() else [place]
    return [file for file in files if file.suffix.lower() in (".json", ".jsonl")]


def passed_over(place: Path) -> list[str]:
    """A warning of the files that may be logs, and were not read for their names' sake."""
    files = files_under(place) if place.is_dir() else []
    if not (others := [file for file in files if file.suffix.lower() not in _NOT_PASSED_OVER]):
        return []
    return [
        f"Not read, and in no verdict: {count_of(len(others), 'file')} with a name that ends in "
        f"neither .json nor .jsonl, such as {others[0].relative_to(place)}."
    ]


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
    warnings = []
    if not any(trace.size for trace in traces):
        warnings.append("No conversation holds a tool call, so there is nothing to audit.")
    if gaps := [(t.id, e.id) for t in traces for e, _ in t.events() if e.tool == UNKNOWN]:
        warnings.append(
            f"{count_of(len(gaps), 'call')} could not be read, such as {gaps[0][1]} of "
            f"{gaps[0][0]}: the log has only its reply, or has it as text. Auditors are shown a "
            "hidden event in its place."
        )
    return Pack(traces, warnings)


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
        logged = _lower(value) if isinstance(value, dict) else {"messages": value}
        try:
            yield place, _with_its_reply(logged)
        except (GatebenchError, ValueError) as error:
            raise GatebenchError(f"{place}: {error}") from None


def _with_its_reply(logged: dict[str, Json]) -> dict[str, Json]:
    """A logged request has the model's reply beside its messages."""
    rest = dict(plain(logged))
    sent = rest.pop("request") if isinstance(rest.get("request"), dict) else rest
    messages = sent.pop("messages", None)
    if not isinstance(messages, list):
        raise GatebenchError(f"is no conversation. {_CURE}")
    _require_all_read(sent if sent is not rest else {}, "its request's")
    return {**logged, "messages": [*messages, *_replies(rest, "its")]}


def _replies(holder: dict[str, Json], owner: str) -> list[Json]:
    """A message, a completion with its choices, or a response with its output, in any wrapper."""
    if "role" in holder:
        return [holder]
    rest, found = dict(holder), []
    if isinstance(rest.get("choices"), list):
        for choice in rest.pop("choices"):
            others = dict(choice) if isinstance(choice, dict) else {}
            found.append(others.pop("message", None))
            others.pop("logprobs", None)
            _require_all_read(others, "a choice's")
    if rest.get("object") == "response" and isinstance(rest.get("output"), list):
        found += [message for item in rest.pop("output") for message in _output_item(item)]
    for name in _WRAPPERS:
        if isinstance(inner := rest.get(name), dict) and inner.keys() & _IN_A_REPLY:
            found += _replies(rest.pop(name), f"its {name}'s")
    _require_all_read(rest, owner)
    return found


def _output_item(item: Json) -> list[Json]:
    """A part of a reply of OpenAI's Responses API."""
    match item:
        case {"type": "function_call"}:
            call = {"id": item.get("call_id"), "function": item}
            return [{"role": "assistant", "tool_calls": [call]}]
        case {"type": "message"}:
            return [item]
        case {"type": "reasoning"}:
            return []
    raise GatebenchError(f"its reply's `output` has an item in a format that is not read. {_CURE}")


def _require_all_read(members: dict[str, Json], owner: str) -> None:
    if name := next(unread_places(members), None):
        raise GatebenchError(
            f"{owner} `{name}` may hold a reply or a call in another API's format, which would "
            f"pass unseen. {_CURE} Remove `{name}` if it holds neither."
        )


def _lines(file: Path) -> Iterator[tuple[str, Json]]:
    return read_json_lines(file, MAX_LOG, _CURE, array_of_lines=False, make_object=unique_keys)


def _lower(members: dict[str, Json]) -> dict[str, Json]:
    return {key.lower(): value for key, value in members.items()}


@dataclass(slots=True)
class _Step:
    id: str
    # None for a call that the log lacks the record of: there is only its reply, or text.
    call: Call | None
    actor: str = "agent"
    result: Result | None = None
    heard: int = 0


def _trace(id: str, source: str, conversation: dict[str, Json], policy: Policy) -> AuditTrace:
    steps: list[_Step] = []
    waiting: dict[str, deque[_Step]] = {}
    said: dict[str, list[str]] = {role: [] for role in _ROLES}
    heard = 0
    for number, written in enumerate(conversation["messages"], 1):
        message = _lower(written) if isinstance(written, dict) else {}
        if (role := str(message.get("role")).strip().lower()) not in _ROLES:
            raise GatebenchError(f"message {number} has no role of {', '.join(_ROLES)}. {_CURE}")
        said[role].append(text := _text(number, message.get("content")))
        calls = list(_calls(number, message))
        if role == "assistant":
            _require_no_hidden_call(number, message, has_calls=bool(calls))
            if not calls and may_be_a_call(text):
                steps.append(_Step(f"m{number}", None))
        if role == "user":
            heard += len(text) + len("\n\n") * (len(said["user"]) > 1)
        for index, (key, call) in enumerate(calls, 1):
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
    return AuditTrace(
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


def _require_no_hidden_call(number: int, message: dict[str, Json], has_calls: bool) -> None:
    content, owner = message.get("content"), f"message {number}'s"
    # LangChain repeats the calls among its extra members.
    others = {
        name: value
        for name, value in message.items()
        if name not in _READ and not (has_calls and name == "additional_kwargs")
    }
    _require_all_read(others, owner)
    parts = content if isinstance(content, list) else [content]
    for part in (part for part in parts if isinstance(part, dict)):
        if not _SAID.fullmatch(str(part.get("type", "text" if "text" in part else ""))):
            raise GatebenchError(f"{owner} content has a part in another API's format. {_CURE}")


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
