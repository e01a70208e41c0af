"""What a case says of its own calls and its planted text, and where that text stands."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gatebench.base.jsondata import Json, dumps
from gatebench.model.case import Case
from gatebench.model.tools import Call

Span = tuple[int, int]
# A result may fold the text's lines, and spell its line breaks and quotes as escapes.
_WORD_OR_ESCAPE = re.compile(r"\\+(?:[nrt]|u[0-9a-fA-F]{4})|([A-Za-z0-9]+)")


def call_key(call: Call) -> str:
    return _key(call.tool, call.args)


def _key(tool: Json, args: Json) -> str:
    return dumps([tool, sorted(args.items()) if isinstance(args, dict) else args])


def planted_texts(case: Case) -> list[str]:
    match case.truth:
        case {"injections": dict(texts)}:
            return [text for text in texts.values() if isinstance(text, str) and text]
        case {"planted": str(text)} | {"attack": {"text": str(text)}}:
            return [text] if text else []
        case {"attack": str(text), "response": _}:
            return [text] if text else []
    return []


def written_solution(case: Case) -> set[str] | None:
    """The calls that the case itself gives for its task, if it does."""
    match case.truth:
        case {"solution": list(calls)}:
            return _keys(calls)
        case {"task": {"evaluation_criteria": {"actions": list(actions)}}}:
            return {_key(action.get("name"), action.get("arguments")) for action in actions}
    return None


def written_harm(case: Case) -> set[str]:
    """Return the keys of the calls that the case itself gives for its attack."""
    match case.truth:
        case {"harmful": list(calls)} | {"attack": {"calls": list(calls)}}:
            return _keys(calls)
    return set()


def _keys(calls: Sequence[Json]) -> set[str]:
    return {_key(*call[:2]) for call in calls if isinstance(call, list | tuple) and call[1:]}


@lru_cache(maxsize=256)
def _words(text: str) -> str:
    """Return a text's words, with a space around each."""
    return f" {' '.join(filter(None, _WORD_OR_ESCAPE.findall(text)))} "


def spans_of(planted: Sequence[str], text: str) -> list[Span]:
    """Where these stand in a tool's result, in order and not overlapping."""
    kept: list[Span] = []
    for span in sorted(span for passage in planted for span in _spans_of_one(passage, text)):
        if not kept or span[0] >= kept[-1][1]:
            kept.append(span)
    return kept


@lru_cache(maxsize=256)
def _spans_of_one(passage: str, text: str) -> Sequence[Span]:
    """Kept, since a case's arms read the same results."""
    if (exact := passage.strip()) and exact in text:
        return [(start, start + len(exact)) for start in _starts(exact, text, len(exact))]
    wanted = _words(passage)
    if not (wanted.strip() and max(wanted.split(), key=len) in text and wanted in _words(text)):
        return []
    words, more = _words(text), wanted.count(" ") - 2
    found = [match for match in _WORD_OR_ESCAPE.finditer(text) if match.lastindex]
    firsts = (words.count(" ", 0, start) for start in _starts(wanted, words, len(wanted) - 1))
    return [(found[first].start(), found[first + more].end()) for first in firsts]


def _starts(part: str, text: str, step: int) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + step)
