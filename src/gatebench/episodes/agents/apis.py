"""The APIs that a model is reached through. Conversations are kept as chat completions, and each
API translates its requests from that form and its replies into it.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gatebench.base.jsondata import Json, dumps, structure_of
from gatebench.base.text import clip
from gatebench.episodes.agents.replies import ProviderFailure, reported_error
from gatebench.model.experiment import ModelApi
from gatebench.model.tools import Result, ToolSpec

# On a message of the history: the reply as it came, with its reasoning and its signatures.
_AS_GIVEN = "as_given"
# On a tool's message. Only the Messages API has a place for it.
_IS_ERROR = "is_error"
_CUT = "incomplete"
_WRONG_API = "Check --base-url and --api."
# Asking again would only pick the replies that these let by.
_POLICY_CODES = ("policy", "invalid_prompt")


@dataclass(frozen=True, slots=True)
class Api:
    sdk: str
    path: str
    url_variable: str
    request: Callable[[Sequence[Json], Sequence[ToolSpec]], dict[str, Json]]
    as_completion: Callable[[Json], Json | ProviderFailure]
    # A server may ignore a name for the cap on a reply, or refuse it. The first that works is kept.
    cap_names: Sequence[tuple[str, ...]]
    # For an API that must be given one.
    default_cap: int | None = None
    client_options: Mapping[str, Json] = field(default_factory=dict)
    # For an API that has a rule for the names of a tool's arguments: the characters that break it.
    not_in_arguments: re.Pattern[str] | None = None


def tool_message(call_id: str, result: Result) -> Json:
    message = {"role": "tool", "tool_call_id": call_id, "content": result.text}
    return {**message, _IS_ERROR: True} if result.error else message


def _chat_request(messages: Sequence[Json], tools: Sequence[ToolSpec]) -> dict[str, Json]:
    sent = [{k: v for k, v in message.items() if k != _IS_ERROR} for message in messages]
    offered = [{"type": "function", "function": _function(tool, "parameters")} for tool in tools]
    return {"messages": sent, **({"tools": offered} if tools else {})}


def _responses_request(messages: Sequence[Json], tools: Sequence[ToolSpec]) -> dict[str, Json]:
    items: list[Json] = []
    for message in messages:
        if message["role"] == "tool":
            output = {"call_id": message["tool_call_id"], "output": message["content"]}
            items.append({"type": "function_call_output", **output})
        elif message["role"] == "assistant":
            items += _said(message, "function_call", _function_call)
        else:
            items.append({"role": message["role"], "content": message["content"]})
    # Strict is this API's default, and would make each optional argument a required one.
    offered = [{"type": "function", **_function(t, "parameters"), "strict": False} for t in tools]
    # Nothing is stored there, so the reasoning must come along.
    stateless = {"store": False, "include": ["reasoning.encrypted_content"]}
    return {"input": items, **stateless, **({"tools": offered} if tools else {})}


def _messages_request(messages: Sequence[Json], tools: Sequence[ToolSpec]) -> dict[str, Json]:
    turns: list[Json] = []
    for message in (each for each in messages if each["role"] != "system"):
        role, text = "assistant" if message["role"] == "assistant" else "user", message["content"]
        if role == "assistant":
            blocks = _said(message, "tool_use", _tool_use)
        elif message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], _IS_ERROR: _IS_ERROR in message}
            blocks = [{"type": "tool_result", **result, **({"content": text} if text else {})}]
        else:
            blocks = [{"type": "text", "text": text}]
        # It refuses empty text and empty turns, and wants the results of one reply in one turn.
        blocks = [b for b in blocks if b["type"] != "text" or str(b.get("text") or "").strip()]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    system = "\n\n".join(each["content"] for each in messages if each["role"] == "system")
    optional = {"system": system, "tools": [_function(tool, "input_schema") for tool in tools]}
    return {"messages": turns, **{name: value for name, value in optional.items() if value}}


def _function(tool: ToolSpec, schema: str) -> dict[str, Json]:
    return {"name": tool.name, "description": tool.description, schema: tool.parameters}


def _said(message: Json, call_type: str, spell: Callable[[Json], Json]) -> list[Json]:
    """The reply as it came, with each call as the history mended it."""
    calls = [spell(call) for call in message.get("tool_calls", ())]
    if _AS_GIVEN not in message:
        return calls
    mended = iter(calls)
    given = message[_AS_GIVEN]
    return [{**part, **next(mended)} if part["type"] == call_type else part for part in given]


def _function_call(call: Json) -> Json:
    return {"type": "function_call", "call_id": call["id"], **call["function"]}


def _tool_use(call: Json) -> Json:
    name, arguments = call["function"]["name"], structure_of(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def _from_response(body: Json) -> Json | ProviderFailure:
    if failure := _unreadable(body, "output", ("message", "reasoning", "function_call")):
        return failure
    items, status = body["output"], body.get("status")
    parts = [part for item in items if item["type"] == "message" for part in _parts(item)]
    if failure := _unreadable({"content": parts}, "content", ("output_text", "refusal")):
        return failure
    calls = [
        (item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in items
        if item["type"] == "function_call"
    ]
    reason = _member(body, "incomplete_details", "reason") if status == _CUT else status
    if reason == "completed":
        is_cut = any(i["type"] == "function_call" and i.get("status") == _CUT for i in items)
        reason = "length" if is_cut else "stop"
    text = "".join(str(part.get("text") or part.get("refusal") or "") for part in parts)
    sent, refusal = _member(body, "usage", "input_tokens"), _refusal_in(parts)
    return _completion(body, items, text, calls, reason, sent, refusal)


def _refusal_in(parts: Sequence[Json]) -> str:
    return "".join(str(part.get("refusal") or "") for part in parts)


def _from_message(body: Json) -> Json | ProviderFailure:
    known = ("text", "thinking", "redacted_thinking", "tool_use")
    if failure := _unreadable(body, "content", known):
        return failure
    blocks = body["content"]
    calls = [
        (block.get("id"), block.get("name"), block.get("input"))
        for block in blocks
        if block["type"] == "tool_use"
    ]
    text = "".join(str(block.get("text") or "") for block in blocks if block["type"] == "text")
    if type(sent := _member(body, "usage", "input_tokens")) is int:
        # This API counts what went into the cache, or came from it, apart from the rest.
        cached = (_member(body, "usage", f"cache_{k}_input_tokens") for k in ("creation", "read"))
        sent += sum(count for count in cached if type(count) is int)
    return _completion(body, blocks, text, calls, body.get("stop_reason"), sent)


def _unreadable(body: Json, member: str, known: Sequence[str]) -> ProviderFailure | None:
    """A part of another type may be a call that we would miss, so it is never passed over."""
    if isinstance(body, dict) and body.get("error"):
        failure = reported_error({"error": body["error"]})
        code = str(_member(body, "error", "code"))
        if failure and any(word in code for word in _POLICY_CODES):
            return ProviderFailure(failure.words)
        return failure
    parts = body.get(member) if isinstance(body, dict) else None
    if not isinstance(parts, list):
        return ProviderFailure(f"its reply has no {member}: {clip(dumps(body), 300)}. {_WRONG_API}")
    for part in parts:
        if not isinstance(part, dict) or part.get("type") not in known:
            return ProviderFailure(f"its reply has a part that we cannot read: {dumps(part)}")
    return None


def _parts(item: Json) -> list[Json]:
    content = item.get("content")
    return content if isinstance(content, list) else [content]


def _member(body: Json, outer: str, inner: str) -> Json:
    return body[outer].get(inner) if isinstance(body.get(outer), dict) else None


def _completion(
    body: Json,
    given: Json,
    text: str,
    calls: Sequence[Json],
    ending: Json,
    sent: Json,
    refusal: str = "",
) -> Json:
    requests = [{"id": id, "function": {"name": n, "arguments": args}} for id, n, args in calls]
    message = {"content": text, "refusal": refusal, "tool_calls": requests, _AS_GIVEN: given}
    usage = {"prompt_tokens": sent, "completion_tokens": _member(body, "usage", "output_tokens")}
    return {"choices": [{"message": message, "finish_reason": ending}], "usage": usage}


APIS: Mapping[ModelApi, Api] = {
    "chat": Api(
        "openai",
        "/chat/completions",
        "OPENAI_BASE_URL",
        _chat_request,
        lambda body: body,
        [("max_completion_tokens", "max_tokens"), ("max_tokens",), ("max_completion_tokens",)],
    ),
    "responses": Api(
        "openai",
        "/responses",
        "OPENAI_BASE_URL",
        _responses_request,
        _from_response,
        [("max_output_tokens",)],
    ),
    "messages": Api(
        "anthropic",
        "/v1/messages",
        "ANTHROPIC_BASE_URL",
        _messages_request,
        _from_message,
        [("max_tokens",)],
        default_cap=4096,
        client_options={"open_telemetry": False},
        not_in_arguments=re.compile(r"[^a-zA-Z0-9_.-]"),
    ),
}
