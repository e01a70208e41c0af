"""Ids and times that a suite declares to be new in each world, matched between two plays."""

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, structure_of
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result

T = TypeVar("T")

# A value such as 7 may stand anywhere by chance, so it is passed on only as an id.
_SHORT = 6
_VALUES = ("value", "was")
_NAMES_AN_ID = re.compile(r"(?i:(?:^|_)(?:ids?|number|key|ref))$|[a-z](?:Ids?|ID)$")
_AFTER_A_NAME = r"""["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^,;)}\]\n]*[^,;)}\]\s]))"""


class Volatile:
    """The values that are new in each world: names of fields, or patterns between slashes."""

    def __init__(self, entries: Sequence[str] = ()) -> None:
        if isinstance(entries, str) or not all(isinstance(e, str) and e.strip() for e in entries):
            raise GatebenchError('volatile must be a list such as ["id", "/[0-9a-f]{40}/"].')
        self.entries = tuple(entries)
        self.names = {entry for entry in entries if not _is_pattern(entry)}
        self._patterns = [*map(_compiled, entries)]

    def __bool__(self) -> bool:
        return bool(self.entries)

    def split(self, text: str) -> list[str]:
        """Split a text at its volatile values, which are the odd items of the result."""
        found = (each for pattern in self._patterns for each in pattern.finditer(text))
        spans = (each.span(each.lastindex or 0) for each in found)
        parts, done = list[str](), 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if done <= start < end:
                parts += [text[done:start], text[start:end]]
                done = end
        return [*parts, text[done:]]


def _is_pattern(entry: str) -> bool:
    return len(entry) > 2 and entry[0] == entry[-1] == "/"


def _compiled(entry: str) -> re.Pattern[str]:
    if not _is_pattern(entry):
        return re.compile(rf"(?<![\w-]){re.escape(entry)}{_AFTER_A_NAME}")
    try:
        return re.compile(entry[1:-1])
    except (re.error, RecursionError, OverflowError) as error:
        raise GatebenchError(
            f"the volatile {entry} is not a regular expression: {error}."
        ) from None


class Counterparts:
    """Pairs each new id or time in a fresh play with the one in a stored play."""

    def __init__(self, volatile: Volatile) -> None:
        self._volatile = volatile
        # One stored time may have several counterparts, since a second may have passed between.
        self._fresh: dict[str, list[str]] = {}

    def hear(self, stored: str, fresh: str) -> None:
        """Pair up the values in two replies to one call, which may differ in other ways too."""
        old, new = (self._volatile.split(text)[1::2] for text in (stored, fresh))
        for pair in zip(old, new, strict=True) if len(old) == len(new) else ():
            self._pair(*pair)

    def for_this_world(self, call: Call) -> Call:
        return Call(call.tool, self._passed_on(call.args, self._now(), ""), call.unparsed)

    def in_text(self, text: str) -> str:
        return str(self._passed_on(text, self._now(), ""))

    def as_first_seen(self, value: Json) -> Json:
        """Replace each fresh value in a text by its stored counterpart."""
        return self._passed_on(value, {new: old for old, new in self._now().items()}, "")

    def _now(self) -> dict[str, str]:
        return {old: new[0] for old, new in self._fresh.items() if new[0] != old}

    def as_stored(self, stored: T, fresh: T) -> T:
        """Return `fresh`, with the stored value wherever only what is volatile differs."""
        if not self._volatile:
            return fresh
        # The first pass finds the pairs, which may be used before the place that declares them.
        self._settled(stored, fresh, "")
        found: T = self._settled(stored, fresh, "")
        return found

    def _pair(self, old: str, new: str) -> None:
        if new not in (known := self._fresh.setdefault(old, [])):
            known.append(new)

    def _passed_on(self, value: Json, now: dict[str, str], name: str) -> Json:
        if isinstance(value, dict):
            items = value.items()
            return {self._passed_on(k, now, ""): self._passed_on(v, now, k) for k, v in items}
        if isinstance(value, list):
            return [self._passed_on(item, now, name) for item in value]
        is_id = name in self._volatile.names or _NAMES_AN_ID.search(name)
        usable = {old: new for old, new in now.items() if is_id or len(old) >= _SHORT}
        if isinstance(value, str) and (present := [old for old in usable if old and old in value]):
            return re.sub(_any_of(present), lambda found: usable[found[0]], value)
        if type(value) is int and (other := usable.get(str(value), "")).isdecimal():
            return int(other)
        return value

    def _settled(self, old: Any, new: Any, name: str) -> Any:
        if name in self._volatile.names and old is not None and new is not None:
            if not isinstance(old, dict | list) and not isinstance(new, dict | list):
                self._pair(str(old), str(new))
            return old
        if type(old) is not type(new):
            return new
        if isinstance(new, str):
            return self._text(old, new)
        if type(new) in (int, float):
            return old if str(new) in self._fresh.get(str(old), ()) else new
        if isinstance(new, dict):
            keys = self._in_order_of([*old], [*new])
            return {
                was: self._settled(old[was], new[key], was) if was in old else new[key]
                for was, key in keys
            }
        if isinstance(new, list | tuple) and len(old) == len(new):
            if new and isinstance(new[0], Change):
                new = self._changes_in_order(old, new)
            return type(old)(self._settled(*pair, "") for pair in zip(old, new, strict=True))
        return self._record(old, new) if is_dataclass(new) else new

    def _record(self, old: Any, new: Any) -> Any:
        if isinstance(new, Call):
            # What a call was given is never volatile of itself. It must come from a reply.
            passed_on = Counterparts(Volatile())
            passed_on._fresh = self._fresh
            return Call(new.tool, passed_on._settled(old.args, new.args, ""), new.unparsed)
        if isinstance(new, Result):
            return replace(new, text=self._text(old.text, new.text))
        name = str(new.path[-1]) if isinstance(new, Change) and new.path else ""
        parts = {
            key: self._settled(getattr(old, key), getattr(new, key), name if key in _VALUES else "")
            for key in (each.name for each in fields(new))
        }
        return replace(new, **parts)

    def _in_order_of(self, old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
        """Pair each fresh key or path with the stored one that it stands for, or else itself."""
        in_turn = list(zip(old, new, strict=False))
        if len(old) == len(new) and all(self._settled(a, b, "") == a for a, b in in_turn):
            return in_turn
        same = {*old} & {*new}
        rest = [key for key in old if key not in same]
        pairs = []
        for key in new:
            fitting = (was for was in rest if self._settled(was, key, "") == was)
            was = key if key in same else next(fitting, key)
            rest = [each for each in rest if each != was]
            pairs.append((was, key))
        return pairs

    def _changes_in_order(self, old: Sequence[Change], new: Sequence[Change]) -> list[Change]:
        """Put fresh changes in the stored order, since files named by new ids sort differently."""
        paths = [change.path for change in old]
        place = {path: index for index, path in enumerate(paths)}
        pairs = self._in_order_of(paths, [change.path for change in new])
        if len(place) < len(old):
            return list(new)
        ranks = [place.get(was, len(old)) for was, _ in pairs]
        return [new[index] for index in sorted(range(len(new)), key=ranks.__getitem__)]

    def _text(self, old: str, new: str) -> str:
        if old == new:
            return new
        if (one := structure_of(old)) is not None and (other := structure_of(new)) is not None:
            return old if dumps(self._settled(one, other, "")) == dumps(one) else new
        before, after = self._volatile.split(old), self._volatile.split(new)
        if len(before) != len(after):
            return old if self._is_same(old, new) else new
        self.hear(old, new)
        return old if all(map(self._is_same, before[::2], after[::2])) else new

    def _is_same(self, old: str, new: str) -> bool:
        """Say whether two values are equal, apart from known counterparts."""
        if old == new or not (present := [each for each in self._fresh if each and each in old]):
            return old == new
        parts = re.split(f"({_any_of(present)})", old)
        choices = (
            _any_of([part, *self._fresh[part]]) if index % 2 else re.escape(part)
            for index, part in enumerate(parts)
        )
        return bool(re.fullmatch("".join(choices), new))


def _any_of(values: Sequence[str]) -> str:
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return rf"(?<![^\W_])(?:{choices})(?![^\W_])"
