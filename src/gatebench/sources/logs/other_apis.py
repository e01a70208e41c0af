"""Finding the Gemini API's and Bedrock's messages in a record, whatever wraps them."""

from collections.abc import Iterable, Iterator

from gatebench.base.jsondata import Json, members
from gatebench.sources.logs import bedrock, gemini_api
from gatebench.sources.logs.building import items

_HOLDERS = ("request", "response", "body", "params", "result", "message", "messages", "chunks")
_DEEPEST = 5


def as_chat(record: Json, depth: int = 0) -> Json:
    """Return the record with such messages as Anthropic's API has them. All else stays."""
    if depth > _DEEPEST:
        return record
    if isinstance(record, list):
        if bedrock.is_stream(record):
            return bedrock.reply_of(record)
        if record and all(map(_is_only_a_reply, record)):
            return as_chat(gemini_api.joined(record), depth + 1)
        return [as_chat(each, depth + 1) for each in record]
    if not isinstance(record, dict):
        return record
    if gemini_api.is_content(record):
        return gemini_api.message_of(record)
    if "role" in record:
        return bedrock.message_of(record) if bedrock.is_message(record) else record
    if bedrock.is_invocation(record):
        record = bedrock.invocation_of(record)
    elif gemini_api.is_exchange(record):
        record = gemini_api.exchange_of(record)
    elif bedrock.is_exchange(record):
        record = bedrock.exchange_of(record)
    return record | {name: as_chat(record[name], depth + 1) for name in _HOLDERS if name in record}


def all_as_chat(records: Iterable[Json]) -> Iterator[Json]:
    """As `as_chat`. The chunks of one streamed reply, each in its own record, become one."""
    chunks: list[Json] = []
    for record in records:
        if chunks and not _goes_on(chunks[-1], record):
            if not _is_repeated(reply := as_chat(chunks), record):
                yield reply
            chunks = []
        if chunks or bedrock.is_event(record) or _is_only_a_reply(record):
            chunks.append(record)
        else:
            yield as_chat(record)
    if chunks:
        yield as_chat(chunks)


def _is_repeated(reply: Json, following: Json) -> bool:
    """Gemini's SDK runs functions by itself, and its next reply then has this one in a history."""
    if "messages" in reply or not _is_only_a_reply(following):
        return False
    said = [choice["message"] for choice in reply["choices"]]
    return said == items(as_chat(following).get("messages"))[-2:-1]


def _is_unfinished(record: Json) -> bool:
    match record:
        case {"candidates": [dict(first), *_]} if _is_only_a_reply(record):
            return not (first.get("finishReason") or first.get("finish_reason"))
    return False


def _is_only_a_reply(record: Json) -> bool:
    is_alone = "candidates" in members(record) and not record.keys() & {"contents", "messages"}
    return is_alone and gemini_api.is_exchange(record)


def _goes_on(last: Json, record: Json) -> bool:
    if bedrock.is_event(last):
        is_event = bedrock.is_event(record) or members(record).keys() == {"metadata"}
        return is_event and "messageStart" not in record
    ids = [members(r).get("responseId", members(r).get("response_id")) for r in (last, record)]
    return _is_unfinished(last) and _is_only_a_reply(record) and ids[0] == ids[1]
