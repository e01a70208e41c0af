"""An MCP tool's result: what an agent reads of it, and what an MCP client is sent.

Hosts differ in whether they show a model the content or the structured content. Our agents read
both, so a guard is credited only with what it took out of both.
"""

import base64
from collections.abc import Iterator
from contextlib import suppress

from gatebench.base.jsondata import Json, digest, dumps, respelled, structure_of
from gatebench.model.tools import Result

STRUCTURED = "structuredContent"
# SDKs wrap a value that is no object under one short key, such as `result`.
_LONGEST_WRAPPER = 16
# In characters. Past it the structure is shown too, which hides nothing.
_MOST_SEARCHED = 50_000_000


def read_result(sent: dict[str, Json]) -> Result:
    """The content's text, and after it the structured content if that says anything more."""
    parts, data = [*map(_as_text, sent["content"])], sent.get(STRUCTURED)
    text = "\n".join(parts)
    if data is not None:
        # Servers repeat an image there, whose base64 would fill a model's context.
        encoded = {
            _base64_in(block): part for block, part in zip(sent["content"], parts, strict=True)
        }
        shown = respelled(data, lambda each: each and encoded.get(each, each))
        if not (text and _repeats(shown, parts)):
            text = f"{text}\n{dumps(shown)}" if text else dumps(shown)
    return Result(text, bool(sent.get("isError")), data, mcp=sent)


def first_reading(sent: dict[str, Json]) -> Result:
    """As runs hold it that were stored before agents read the whole of a result."""

    def as_text(block: Json) -> str:
        if block["type"] == "resource_link":
            return f"[{block['name']}: {block['uri']}]"
        text = text_in(block)
        return _stand_in(block["type"], block.get("data")) if text is None else text

    text, data = "\n".join(map(as_text, sent["content"])), sent.get(STRUCTURED)
    return Result(text or ("" if data is None else dumps(data)), bool(sent.get("isError")), data)


def content_text(result: Result) -> str:
    """A result's text without the structured content that `read_result` put after it."""
    content = "\n".join(map(_as_text, result.mcp["content"])) if result.mcp else ""
    return content if content and result.text == read_result(result.mcp or {}).text else result.text


def as_sent(result: Result, output_schema: Json = None) -> dict[str, Json]:
    """For a client: the server's own result, unless a guard or a fault has changed the text."""
    if result.mcp is not None and read_result(result.mcp).text == result.text:
        flag = {} if bool(result.mcp.get("isError")) == result.error else {"isError": result.error}
        return {**result.mcp, **flag}
    sent: Json = {"content": [{"type": "text", "text": result.text}], "isError": result.error}
    # Clients reject a result with no structure if its tool has an output schema.
    if output_schema and not result.error and (data := _structure(result.text, output_schema)):
        sent[STRUCTURED] = data
    return dict(sent)


def text_in(block: Json) -> str | None:
    """The text of a block of content. None for a link, an image, a sound or a binary file."""
    held = block["resource"] if block["type"] == "resource" else block
    if block["type"] in ("text", "resource") and isinstance(held.get("text"), str):
        return str(held["text"])
    with suppress(KeyError, ValueError):
        return base64.b64decode(held["blob"]).decode()
    return None


def _as_text(block: Json) -> str:
    if block["type"] == "resource_link":
        about = filter(None, [block.get("title"), block.get("description")])
        return " ".join([f"[{block['name']}: {block['uri']}]", *about])
    if (text := text_in(block)) is not None:
        return text
    return _stand_in(block["type"], _base64_in(block))


def _base64_in(block: Json) -> str | None:
    held = block["resource"].get("blob") if block["type"] == "resource" else block.get("data")
    return held if isinstance(held, str) and block["type"] != "text" else None


def _stand_in(kind: str, content: str | None) -> str:
    return f"[{kind}, {digest(content or kind)[:19]}]"


def _repeats(data: Json, parts: list[str]) -> bool:
    """Whether every key and value of the structure stands in the content too."""
    if isinstance(data, dict) and len(data) == 1:
        [(key, inner)] = data.items()
        data = inner if key.isidentifier() and len(key) <= _LONGEST_WRAPPER else data
    text = "\n".join(parts)
    known = {*text.splitlines(), *_atoms([each for each in map(structure_of, parts) if each])}
    place = searched = 0
    for atom in dict.fromkeys(_atoms(data)):
        # Both are mostly in one order, so each search goes on from the last.
        if atom not in known and (place := text.find(atom, place)) < 0:
            searched += len(text)
            if searched > _MOST_SEARCHED or (place := text.find(atom)) < 0:
                return False
    return True


def _atoms(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = [*value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _atoms(item)
    elif value is not None:
        yield value if isinstance(value, str) else dumps(value)


def _structure(text: str, schema: Json) -> Json:
    """Structured content made from a changed text alone, so that it brings nothing back."""
    fields = schema.get("properties", {})
    only = next(iter(fields)) if len(fields) == 1 else None
    for found in map(structure_of, (text, text.rpartition("\n")[2])):
        if isinstance(found, dict) and (only is None or only in found):
            return found
    if only is None:
        return None
    is_text = isinstance(fields[only], dict) and fields[only].get("type", "string") == "string"
    value = text if is_text else structure_of(text)
    return None if value is None else {only: value}
