"""Streamed replies of OpenAI's and Anthropic's APIs, put together again."""

from collections.abc import Iterable, Iterator

from gatebench.base.jsondata import Json, members
from gatebench.sources.logs.building import decoded, items, text_of

_ANTHROPIC = ("message_", "content_block_")


def is_chunk(record: Json) -> bool:
    chunk = members(record)
    kind, choices = str(chunk.get("type")), items(chunk.get("choices"))
    has_delta = "messages" not in chunk and any("delta" in members(each) for each in choices)
    is_event = kind.startswith((*_ANTHROPIC, "response.")) or kind == "ping"
    return chunk.get("object") == "chat.completion.chunk" or has_delta or is_event


def chunks_in(value: Json) -> list[Json]:
    """Of a whole stream that was logged as one list or one text. Empty for anything else."""
    if isinstance(value, str) and value.lstrip().startswith(("data:", "event:")):
        lines = (line[5:].strip() for line in value.splitlines() if line.startswith("data:"))
        value = [decoded(line) for line in lines if line != "[DONE]"]
    return value if isinstance(value, list) and all(map(is_chunk, value)) else []


def assembled(records: Iterable[Json]) -> Iterator[Json]:
    """Chunks in a row become the reply that they spell. Other records pass through."""
    waiting: list[dict[str, Json]] = []
    for record in records:
        streamed = is_chunk(record)
        if waiting and not (streamed and _goes_on(waiting[-1], record)):
            yield _reply(waiting)
            waiting = []
        if streamed:
            waiting.append(record)
        else:
            yield record
    yield from [_reply(waiting)] if waiting else ()


def _goes_on(last: dict[str, Json], chunk: dict[str, Json]) -> bool:
    starts = chunk.get("type") in ("message_start", "response.created")
    return not starts and (not last.get("id") or chunk.get("id") in (None, "", last["id"]))


def _reply(chunks: list[dict[str, Json]]) -> Json:
    kinds = [str(chunk.get("type")) for chunk in chunks]
    if any(kind.startswith(_ANTHROPIC) for kind in kinds):
        return {"message": _anthropic_message(chunks)}
    if any(kind.startswith("response.") for kind in kinds):
        latest = {str(c.get("output_index")): c["item"] for c in chunks if "item" in c}
        whole: Json = next((c["response"] for c in reversed(chunks) if "response" in c), {})
        output = members(whole).get("output") or [*map(_unless_cut_off, latest.values())]
        return {**members(whole), "object": "response", "output": output}
    choices: dict[str, list[dict[str, Json]]] = {}
    for choice in (members(each) for chunk in chunks for each in items(chunk.get("choices"))):
        choices.setdefault(str(choice.get("index")), []).append(members(choice.get("delta")))
    return {"choices": [{"message": _chat_message(deltas)} for deltas in choices.values()]}


def _unless_cut_off(item: Json) -> Json:
    is_cut = members(item).get("status") == "in_progress" and "arguments" in item
    return {**item, "arguments": None} if is_cut else item


def _chat_message(deltas: list[dict[str, Json]]) -> Json:
    calls: list[dict[str, Json]] = []
    at: dict[str, dict[str, Json]] = {}
    for delta in deltas:
        older = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for part in map(members, items(delta.get("tool_calls")) or older):
            index, id = str(part.get("index")), part.get("id")
            # Some servers give every call the index 0.
            if index not in at or (id and at[index]["id"] not in (None, id)):
                at[index] = {"id": id, "name": "", "parts": []}
                calls.append(at[index])
            function = members(part.get("function"))
            at[index]["name"] = at[index]["name"] or function.get("name")
            at[index]["parts"] += (
                [text_of(function["arguments"])] if "arguments" in function else []
            )
    for call in calls:
        parts = call.pop("parts")
        call["arguments"] = "".join(parts) if parts else None
    content = "".join(text_of(delta.get("content")) for delta in deltas)
    return {"role": "assistant", "content": content, "tool_calls": calls}


def _anthropic_message(events: list[dict[str, Json]]) -> Json:
    blocks: dict[str, dict[str, Json]] = {}
    parts: dict[str, list[str]] = {}
    for event in events:
        index, delta = str(event.get("index")), members(event.get("delta"))
        if "content_block" in event:
            blocks[index] = dict(members(event["content_block"]))
            # Until its block ends, the input is only a placeholder.
            blocks[index] |= {"input": None} if "input" in blocks[index] else {}
        elif event.get("type") == "content_block_stop" and index in blocks:
            field = "input" if "input" in blocks[index] else "text"
            blocks[index][field] = "".join(parts.get(index, ()))
        else:
            parts.setdefault(index, []).append(
                text_of(delta.get("partial_json", delta.get("text")))
            )
    return {"role": "assistant", "content": list(blocks.values())}
