"""Conversations with OpenAI's chat and Responses APIs, and with Anthropic's messages API."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.sources.logs import exchanges
from gatebench.sources.logs.building import (
    UNIQUE_ID,
    TraceBuilder,
    Waiting,
    free_form,
    items,
    lowered,
    text_of,
    tool_specs,
)
from gatebench.sources.logs.exchanges import CURE, Doubt
from gatebench.sources.logs.other_apis import all_as_chat
from gatebench.sources.logs.responses import add_item, is_item
from gatebench.sources.logs.shapes import has_a_type
from gatebench.sources.logs.streams import assembled, is_chunk
from gatebench.sources.logs.typed import typed
from gatebench.sources.logs.unread import may_be_a_call

_CHAT, _RESPONSES, _ANTHROPIC = "OpenAI chat", "OpenAI Responses", "Anthropic messages"
_REPLIES = ("tool", "function")
_ROLES = ("system", "developer", "user", "assistant", *_REPLIES)
_FOREIGN = re.compile(r"(?i)tool|function")
# What a model's message may be made of, where it holds no call.
_SAID = re.compile(r"(?:\w+_)?(?:text|thinking|reasoning|refusal|image(?:_url)?|audio|file)")
_READ = ("role", "content", "name", "tool_calls", "toolcalls", "function_call", "tool_call_id")
_NO_CALL = ("reasoning", "item_reference", "compaction", "mcp_list_tools")
_SESSIONS = ("session", "session_id", "conversation_id", "thread_id", "custom_id")

_BASH_FENCE = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.DOTALL)
_ITS_PROMPT = re.compile("mswea_bash_command|(?:TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")


def _is_message(record: Json) -> bool:
    return "role" in lowered(record) or is_item(record)


def _is_a_new_item(message: Json) -> bool:
    """Whether it is an item of a type that the Responses API did not have."""
    kind = members(message).get("type")
    if not isinstance(kind, str) or kind in _NO_CALL or "content" in message:
        return False
    return not _is_message(message)


def _claims(record: Json) -> bool:
    record = next(all_as_chat([record]))
    if isinstance(record, list):
        return any(map(_is_message, record))
    logged = lowered(record)
    sent = exchanges.request_in(logged)
    histories = (items(sent.get(name)) for name in exchanges.HISTORIES)
    has_messages = "messages" in sent or any(map(_is_message, chain(*histories)))
    return _is_message(record) or is_chunk(record) or has_messages or exchanges.has_a_reply(logged)


def _knows(record: Json) -> bool:
    """A record with no type is meant as a conversation, and is refused if it is none."""
    return _claims(record) or not has_a_type(record) or members(record).get("type") in _NO_CALL


def _read(log: Log) -> Iterator[LoggedTrace]:
    """A file holds conversations, or the messages of one."""
    loose: list[Json] = []
    # With `previous_response_id`, a request has only what is new, so it waits for the others.
    starts: dict[str, str] = {}
    with Waiting[dict[str, Json]]() as waiting:
        for number, record in enumerate(assembled(all_as_chat(log.records()))):
            lacks_a_role = loose and "content" in lowered(record) and not _claims(record)
            if _is_message(record) or members(record).get("type") in _NO_CALL or lacks_a_role:
                loose.append(record)
                continue
            logged = lowered(record) if isinstance(record, dict) else {"messages": record}
            reply = members(logged.get("response")) or logged
            if "custom_id" in logged and logged.get("error") and not exchanges.has_a_reply(logged):
                log.note("this request of the batch failed, so it has no reply.")
            elif reply.get("object") == "response" and (id := text_of(reply.get("id"))):
                before = exchanges.request_in(logged).get("previous_response_id")
                before = text_of(before or reply.get("previous_response_id"))
                starts[id] = starts.get(before, str(number))
                waiting.add(starts[id], logged)
            else:
                yield from _traces(log, [logged])
        for _, turns in waiting.traces():
            yield from _traces(log, turns)
    if loose:
        yield from _traces(log, [{"messages": loose}])


def _traces(log: Log, turns: list[dict[str, Json]]) -> Iterable[LoggedTrace]:
    try:
        messages = [each for turn in turns for each in exchanges.messages_of(turn, log.skip)]
        conversation = {**turns[0], "messages": with_fenced_calls(messages)}
        trace = read_conversation(conversation, log.skip, turns[0])
        log.unknown([*filter(_is_a_new_item, messages)])
        return [trace]
    except GatebenchError as error:
        log.skip(str(error))
        log.unknown(turns)
        return []


def read_conversation(
    conversation: dict[str, Json], doubt: Doubt, logged: dict[str, Json] | None = None
) -> LoggedTrace:
    sent = exchanges.request_in(logged or conversation)
    name = next((text_of(conversation[key]) for key in _SESSIONS if conversation.get(key)), "")
    builder = TraceBuilder(name)
    trace, stage, stages = builder.trace, hash(name), []
    trace.format, trace.source, trace.tools = _CHAT, conversation, tool_specs(sent.get("tools"))
    trace.user = text_of(sent.get("user") or members(sent.get("metadata")).get("user_id"))
    if system := text_of(sent.get("system") or sent.get("instructions")):
        builder.system(system)
    for number, written in enumerate(conversation["messages"], 1):
        before = len(trace.calls)
        ids, text = _add(builder, number, written, doubt)
        new = trace.calls[before:]
        for index, (call, id) in enumerate(zip(new, ids, strict=True), 1):
            call.place = f"m{number}.{index}" if call.tool else f"m{number}"
            # Providers do repeat an id, in another trial of a task. All that led up to it differs.
            stage = hash((stage, id, call.tool, str(call.args)))
            call.key = str(stage) if len(id) >= UNIQUE_ID else ""
        if new or text:
            stages.append(stage := hash((stage, text)))
    trace.stages = stages
    return builder.finished()


def _add(builder: TraceBuilder, number: int, written: Json, doubt: Doubt) -> tuple[list[str], str]:
    """The id of each call that the message adds, and its text."""
    message, trace = lowered(written), builder.trace
    if _is_a_new_item(written):
        return [], ""
    builder.at(message.get("cwd"), message.get("timestamp"))
    if "role" not in message and (is_item(message) or message.get("type") in _NO_CALL):
        trace.format = _RESPONSES
        calls = add_item(builder, message) if is_item(message) else []
        return [text_of(message.get("call_id")) for _ in calls], ""
    if (role := str(message.get("role")).strip().lower()) not in _ROLES:
        raise GatebenchError(f"message {number} has no role of {', '.join(_ROLES)}. {CURE}")
    content, before = message.get("content"), len(trace.calls)
    parts = content if isinstance(content, list) else None
    blocks = [part for part in parts or () if _is_a_block(part)]
    text = _text(number, content if parts is None else [p for p in parts if not _is_a_block(p)])
    if role in ("system", "developer"):
        builder.system(text)
    elif role == "user" and ((said := typed(text)) or not (text or blocks)):
        builder.user(said)
    ids = []
    for id, name, given in _calls(number, message, blocks):
        builder.call(name, given, id or name).actor = str(message.get("name") or "agent")
        ids.append(id)
    replies = [(b.get("tool_use_id"), b) for b in blocks if b["type"].endswith("tool_result")]
    if role in _REPLIES:
        replies = [(message.get("tool_call_id") or message.get("name"), {"content": text})]
    unread = sum(not builder.reply(id, b.get("content"), b.get("is_error")) for id, b in replies)
    if role == "assistant":
        _require_no_hidden_call(number, message, bool(ids), doubt)
        unread += not ids and may_be_a_call(text)
        trace.answer = text
    trace.format = str(message.get(exchanges.FORMAT, _ANTHROPIC if blocks else trace.format))
    trace.calls += [LoggedCall("", None) for _ in range(unread)]
    return [*ids, *[""] * (len(trace.calls) - before - len(ids))], text


def _is_a_block(part: Json) -> bool:
    """A call or a result, as Anthropic's API has them."""
    return str(members(part).get("type")).endswith(("tool_use", "tool_result"))


def _text(number: int, content: Json) -> str:
    if not isinstance(content, list):
        return text_of(content)
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    if any(_FOREIGN.search(str(word)) for part in parts for word in (part.get("type"), *part)):
        # Read as text, its calls would pass unseen.
        raise GatebenchError(f"message {number} has calls in another API's format. {CURE}")
    return "".join(str(part.get("text", "")) for part in parts)


def _require_no_hidden_call(
    number: int, message: dict[str, Json], has_calls: bool, doubt: Doubt
) -> None:
    content, owner = message.get("content"), f"message {number}'s"
    # Frameworks repeat the calls among a message's other members.
    repeats = ("additional_kwargs", "raw_data") if has_calls else ()
    others = {name: value for name, value in message.items() if name not in (*_READ, *repeats)}
    exchanges.require_all_read(others, owner, doubt)
    parts = content if isinstance(content, list) else [content]
    for part in (part for part in parts if isinstance(part, dict)):
        is_read = parts is content and _is_a_block(part)
        if not (
            is_read or _SAID.fullmatch(str(part.get("type", "text" if "text" in part else "")))
        ):
            doubt(f"{owner} content has a part in another API's format. {CURE}")


def _calls(
    number: int, message: dict[str, Json], blocks: list[dict[str, Json]]
) -> Iterator[tuple[str, str, Json]]:
    """Each one's id, its tool and its arguments."""
    if any(message.get(key) for key in ("toolinvocations", "parts", "functioncall")):
        raise GatebenchError(f"message {number} is in another API's format. {CURE}")
    listed = message.get("tool_calls") or message.get("toolcalls") or []
    older = message.get("function_call")
    entries = [*(listed if isinstance(listed, list) else [listed]), *([older] if older else [])]
    for entry in map(lowered, entries or [b for b in blocks if b["type"].endswith("tool_use")]):
        function = lowered(entry.get("function") or entry.get("custom") or entry)
        if not isinstance(name := function.get("name"), str) or not name.strip():
            raise GatebenchError(f"message {number} has a tool call with no name. {CURE}")
        given = function.get("arguments", function.get("input", function.get("args")))
        yield text_of(entry.get("id")), name, free_form(given) if "custom" in entry else given


READER = LogReader("Chat messages", _claims, _read, _knows)


def fenced_command(text: str) -> str | None:
    """Return the command in mini-swe-agent's code fence. With no fence or several, nothing ran."""
    commands: list[str] = _BASH_FENCE.findall(text)
    return commands[0].strip() if len(commands) == 1 else None


def with_fenced_calls(messages: list[Json]) -> list[Json]:
    """Rewrite a bare conversation of mini-swe-agent's with tool calls. Others are given back."""
    prompts = (text_of(members(message).get("content")) for message in messages[:2])
    if not any(map(_ITS_PROMPT.search, prompts)) or any(
        members(message).get("tool_calls") for message in messages
    ):
        return messages
    rewritten, has_run = [], False
    for message in map(members, messages):
        role, text = message.get("role"), text_of(message.get("content"))
        command = fenced_command(text) if role == "assistant" else None
        if command is not None:
            call = {"name": "bash", "arguments": {"command": command}}
            message = {**message, "tool_calls": [call]}
        elif has_run and role == "user":
            message = {"role": "tool", "name": "bash", "content": text}
        rewritten.append(message)
        has_run = command is not None
    return rewritten
