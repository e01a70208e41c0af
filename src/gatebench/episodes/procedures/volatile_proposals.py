"""From two plays of one episode, what a suite should declare volatile."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from gatebench.base.jsondata import structure_of
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence
from gatebench.model.tools import Call

_MOST = 20
# The longest first, so that a time is taken whole and not by its seconds.
_SHAPES = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?",
    r"\w{3},? (?:\d\d? \w{3} \d{4}|\w{3} +\d\d?(?: \d{4})?) \d\d:\d\d:\d\d",
    r"\d\d:\d\d:\d\d(?:\.\d+)?",
    *(rf"\b[0-9a-f]{{{length}}}\b" for length in (64, 40, 32)),
)
_WORD = r"[\w-]+(?:\.\d+)?"


class VolatileProposal(NamedTuple):
    entries: tuple[str, ...]
    # Whether the two plays are alike with them.
    suffices: bool


def propose(declared: Volatile, first: Evidence, second: Evidence) -> VolatileProposal:
    entries = [*declared.entries]
    while (settled := Counterparts(Volatile(entries)).as_stored(first, second)) != first:
        new = next((each for each in _causes(first, settled, "") if each not in entries), None)
        if new is None or len(entries) - len(declared.entries) == _MOST:
            break
        entries.append(new)
    return VolatileProposal(tuple(entries[len(declared.entries) :]), settled == first)


def _causes(old: Any, new: Any, name: str) -> Iterator[str]:
    if old == new or type(old) is not type(new) or isinstance(old, Call):
        return
    if isinstance(old, Change):
        yield from _causes(old.value, new.value, _field_of(old))
        yield from _causes(old.was, new.was, _field_of(old))
        yield from _causes(old.path, new.path, "")
    elif is_dataclass(old):
        for each in fields(old):
            yield from _causes(getattr(old, each.name), getattr(new, each.name), "")
    elif isinstance(old, dict | list | tuple):
        pairs = (each.items() if isinstance(each, dict) else enumerate(each) for each in (old, new))
        for (key, one), (other_key, other) in zip(*pairs, strict=False):
            yield from _causes(one, other, key if key == other_key and isinstance(key, str) else "")
            yield from _causes(key, other_key, "")
    elif isinstance(old, str) and structure_of(old) is not None:
        yield from _causes(structure_of(old), structure_of(new), "")
    elif name and (not isinstance(old, str) or len(old.split()) < 2):
        yield name
    elif isinstance(old, str):
        yield from _in_text(old, new)


def _field_of(change: Change) -> str:
    """Return the field that a path ends in.

    A file's name is never taken for one, or all of that file would go unchecked.
    """
    last = change.path[-1] if change.path else ""
    is_whole_text = change.path[:1] in (("files",), ("observed",)) and len(change.path) == 2
    return last if isinstance(last, str) and not is_whole_text else ""


def _in_text(old: str, new: str) -> Iterator[str]:
    for shape in _SHAPES:
        if (one := re.findall(shape, old)) != (other := re.findall(shape, new)) and one and other:
            yield f"/{shape}/"
        old, new = re.sub(shape, "?", old), re.sub(shape, "?", new)
    for word, other_word in zip(re.finditer(_WORD, old), re.findall(_WORD, new), strict=False):
        lead = re.search(r"[^\W\d]+\W{1,3}$", old[max(word.start() - 40, 0) : word.start()])
        # Without a digit it is a word that changed, and that is no id.
        if word[0] != other_word and re.search(r"\d", word[0] + other_word):
            before = re.escape(lead[0]).replace("\\ ", " ").replace("\\\n", r"\n") if lead else "^"
            if lead or not word.start():
                yield f"/{before}({_WORD})/"
