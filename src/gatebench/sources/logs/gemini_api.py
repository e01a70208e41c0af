"""The Gemini API's requests and replies, rewritten as the chat reader's messages."""

import re

from gatebench.base.jsondata import Json, members
from gatebench.sources.logs.building import items, text_of
from gatebench.sources.logs.exchanges import FORMAT

NAME = "Gemini API"
_NO_CALL = {"inlineData", "fileData", "thoughtSignature"}
_IN_A_CALL = {"id", "name", "args", "toolType", "toolName"}
_LISTS = ("messages", "choices")


def _camel(value: Json) -> dict[str, Json]:
    """Its Python SDK writes `function_call` for `functionCall`, and null for what is absent."""
    return {
        re.sub("_([a-z])", lambda m: m[1].upper(), name) if "_" in name else name: item
        for name, item in members(value).items()
        if item is not None
    }


def is_content(value: Json) -> bool:
    """Other APIs have `parts` too, but each with a type."""
    content = members(value)
    if not isinstance(parts := content.get("parts"), list) or "content" in content:
        return False
    is_typed = any(members(part).keys() & {"type", "kind", "part_kind"} for part in parts)
    return content.get("role") in ("user", "model", "function", "tool", None) and not is_typed


def message_of(content: dict[str, Json]) -> dict[str, Json]:
    blocks = [block for part in content["parts"] if (block := _block(part))]
    has_calls = any(block.get("type") in ("tool_use", "unknown") for block in blocks)
    role = content.get("role") or ("model" if has_calls else "user")
    rest = {name: value for name, value in content.items() if name != "parts"}
    return {
        **rest,
        "role": "assistant" if role == "model" else "user",
        "content": blocks,
        FORMAT: NAME,
    }


def _block(written: Json) -> dict[str, Json]:
    """A result is joined to its call by the tool's name, since either may lack the id."""
    match part := {"text": written} if isinstance(written, str) else _camel(written):
        case {"functionCall": call} | {"toolCall": call}:
            call = _camel(call)
            name = call.get("name", call.get("toolType"))
            # With any other member its arguments may be elsewhere, as when they come in pieces.
            args = call.get("args") or ({} if call.keys() <= _IN_A_CALL else None)
            return {"type": "tool_use", "name": name, "input": args}
        case {"functionResponse": reply} | {"toolResponse": reply}:
            reply = _camel(reply)
            response = members(reply.get("response"))
            is_wrapped = len(response) == 1 and response.keys() <= {"output", "result", "error"}
            return {
                "type": "tool_result",
                "tool_use_id": reply.get("name", reply.get("toolType")),
                "content": next(iter(response.values())) if is_wrapped else response,
                "is_error": "error" in response,
            }
        case {"executableCode": code}:
            return {"type": "tool_use", "name": "code_execution", "input": _camel(code)}
        case {"codeExecutionResult": result}:
            output = members(result).get("output")
            return {"type": "tool_result", "tool_use_id": "code_execution", "content": output}
        case {"text": text}:
            return {} if part.get("thought") else {"type": "text", "text": text}
    # The chat reader refuses a part of a type that it does not know.
    is_empty = isinstance(written, dict) and not part
    return {} if is_empty or part.keys() & _NO_CALL else {"type": "unknown", **part}


def is_exchange(record: dict[str, Json]) -> bool:
    listed = items(record.get("contents", record.get("history")))
    is_request = any(map(is_content, listed)) or ("contents" in record and "model" in record)
    candidates = map(members, items(record.get("candidates")))
    return is_request or any(c.keys() & {"content", "finishReason"} for c in candidates)


def exchange_of(record: dict[str, Json]) -> dict[str, Json]:
    """A request, a reply, or both in one object. What it does not know is kept."""
    rest = {name: value for name, value in record.items() if value is not None}

    def take(*names: str) -> Json:
        return next((rest.pop(name) for name in names if name in rest), None)

    rest |= members(take("config"))
    found: dict[str, Json] = {}
    if (sent := take("contents", "history")) is not None:
        found["messages"] = _messages(sent)
    if system := take("systemInstruction", "system_instruction"):
        found["system"] = text_of(members(system).get("parts", system))
    for tool in map(_camel, items(take("tools"))):
        found["tools"] = [*found.get("tools", ()), *items(tool.get("functionDeclarations"))]
    # The SDK runs functions by itself, and then its reply has the whole conversation.
    if ran := take("automaticFunctionCallingHistory", "automatic_function_calling_history"):
        found["messages"] = _messages(ran)
    if (candidates := take("candidates")) is not None:
        found["choices"] = [*map(_choice, map(members, items(candidates)))]
    take("toolConfig", "tool_config"), take("sdk_http_response", "sdkHttpResponse")
    both = {name: [*items(rest.get(name)), *found[name]] for name in _LISTS if name in found}
    return rest | found | both


def _choice(candidate: dict[str, Json]) -> dict[str, Json]:
    content = members(candidate.get("content"))
    message = message_of({**content, "role": "model", "parts": items(content.get("parts"))})
    return {**candidate, "content": None, "message": message}


def _messages(sent: Json) -> list[Json]:
    """The SDKs take a bare text or part for a user's message."""
    listed = sent if isinstance(sent, list) else [sent]
    contents = (each if "parts" in members(each) else {"parts": [each]} for each in listed)
    turns: list[dict[str, Json]] = []
    for content in contents:
        # A streamed reply is kept as a content for each chunk.
        if not (turns and turns[-1].get("role") == content.get("role") == "model"):
            turns.append({**content, "parts": []})
        turns[-1]["parts"] += items(content["parts"])
    return [*map(message_of, turns)]


def joined(chunks: list[dict[str, Json]]) -> dict[str, Json]:
    """Return the reply that a stream's chunks spell. Each has whole parts."""
    if len(chunks) == 1:
        return chunks[0]
    parts: dict[str, list[Json]] = {}
    for candidate in (members(each) for chunk in chunks for each in items(chunk["candidates"])):
        own = parts.setdefault(str(candidate.get("index") or 0), [])
        own += items(members(candidate.get("content")).get("parts"))
    said = {name: value for chunk in chunks for name, value in chunk.items() if value is not None}
    return said | {"candidates": [{"content": {"parts": own}} for own in parts.values()]}
