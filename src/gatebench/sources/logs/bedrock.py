"""Amazon Bedrock's Converse API and invocation logs, rewritten as the chat reader's messages."""

from gatebench.base.jsondata import Json, members
from gatebench.sources.logs.building import items, text_of
from gatebench.sources.logs.exchanges import FORMAT

NAME = "Bedrock Converse"
_NO_CALL = {"reasoningContent", "cachePoint", "image", "document", "video", "audio", "searchResult"}
_BLOCKS = {"toolUse", "toolResult", "guardContent", "citationsContent", *_NO_CALL}
_EVENTS = {
    *("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
}


def is_message(value: Json) -> bool:
    """One with only text is a chat message as it is."""
    blocks = map(members, items(members(value).get("content")))
    return any("type" not in block and not _BLOCKS.isdisjoint(block) for block in blocks)


def message_of(message: dict[str, Json]) -> dict[str, Json]:
    blocks = [block for each in items(message.get("content")) if (block := _block(each))]
    return {**message, "content": blocks, FORMAT: NAME}


def _block(block: Json) -> Json:
    match block:
        case {"toolUse": dict(call)}:
            id, name = call.get("toolUseId"), call.get("name")
            return {"type": "tool_use", "id": id, "name": name, "input": call.get("input")}
        case {"toolResult": dict(reply)}:
            parts = map(members, items(reply.get("content")))
            return {
                "type": "tool_result",
                "tool_use_id": reply.get("toolUseId"),
                "content": "".join(text_of(part.get("text", part.get("json"))) for part in parts),
                "is_error": reply.get("status") == "error",
            }
        case {"guardContent": guarded}:
            return {"text": text_of(members(members(guarded).get("text")).get("text"))}
        case {"citationsContent": cited}:
            return {"text": text_of(members(cited).get("content"))}
    return None if members(block).keys() & _NO_CALL else block


def is_exchange(record: dict[str, Json]) -> bool:
    has_tools = "tools" in members(record.get("toolConfig"))
    return (
        has_tools or "message" in members(record.get("output")) or is_stream(record.get("stream"))
    )


def exchange_of(record: dict[str, Json]) -> dict[str, Json]:
    """A request, a reply, or both in one object. What it does not know is kept."""
    found = dict(record)
    if offered := items(members(found.pop("toolConfig", None)).get("tools")):
        specs = (members(members(tool).get("toolSpec")) for tool in offered)
        found["tools"] = [
            {**spec, "inputSchema": members(spec.get("inputSchema")).get("json")} for spec in specs
        ]
    if is_stream(found.get("stream")):
        found |= reply_of(found.pop("stream"))
    elif "message" in members(found.get("output")):
        found["choices"] = [{"message": message_of(members(found.pop("output")["message"]))}]
    # A guardrail's findings, and boto3's headers.
    return {name: v for name, v in found.items() if name not in ("trace", "ResponseMetadata")}


def is_invocation(record: dict[str, Json]) -> bool:
    return record.get("schemaType") == "ModelInvocationLog"


def invocation_of(record: dict[str, Json]) -> dict[str, Json]:
    """Its bodies are Converse's, or those of the model's own API."""
    sent, answered = members(record.get("input")), members(record.get("output"))
    # A large body is kept in S3. Under this name the chat reader counts it as not read.
    reply = answered.get("outputBodyJson", answered if "outputBodyS3Path" in answered else None)
    caller = text_of(members(record.get("identity")).get("arn")).rpartition("/")[2]
    request = {"user": caller, **members(sent.get("inputBodyJson", sent))}
    return {"request": request, "response": reply}


def is_event(record: Json) -> bool:
    return not _EVENTS.isdisjoint(members(record))


def is_stream(value: Json) -> bool:
    return bool(items(value)) and is_event(value[0])


def reply_of(events: list[Json]) -> dict[str, Json]:
    """Put ConverseStream's events together."""
    starts: dict[str, dict[str, Json]] = {}
    pieces: dict[str, list[str]] = {}
    for event in map(members, events):
        body = members(event.get("contentBlockStart", event.get("contentBlockDelta")))
        index, delta = str(body.get("contentBlockIndex")), members(body.get("delta"))
        starts.setdefault(index, members(body.get("start")))
        piece = members(delta.get("toolUse")).get("input", delta.get("text"))
        pieces.setdefault(index, []).append(text_of(piece))
        if "toolUse" in delta:
            starts[index].setdefault("toolUse", {})
    stops = {
        str(members(members(e).get("contentBlockStop")).get("contentBlockIndex")) for e in events
    }
    blocks: list[Json] = []
    for index, start in starts.items():
        text = "".join(pieces[index])
        if "toolUse" in start:
            given = text if text or index in stops else None
            blocks.append({"toolUse": {**members(start["toolUse"]), "input": given}})
        else:
            blocks.append({"text": text})
    return {"choices": [{"message": message_of({"role": "assistant", "content": blocks})}]}
