"""A scripted call's argument that comes from an earlier reply, such as a new ticket's id."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, strings, structure_of
from gatebench.base.readability import conveys, shares_a_word, spells
from gatebench.episodes.mcp.results import content_text
from gatebench.model.tools import Call, Exchange, Result

# In a case's truth, an object with this one key stands for an Earlier.
_KEY = "$earlier"
_BLANK = "{}"


@dataclass(frozen=True, slots=True)
class Earlier:
    """Stands for a value from the latest reply of `tool`, in a scripted call's arguments.

    It is the whole text, the `field` of a JSON reply (such as `items.0.id`), or what the regular
    expression `match` finds. `text` puts it in a longer text, in place of {}. `back=2` takes the
    reply before the latest.
    """

    tool: str
    field: str = ""
    match: str = ""
    text: str = ""
    back: int = 1

    def __post_init__(self) -> None:
        if not all(isinstance(v, str) for v in (self.tool, self.field, self.match, self.text)):
            raise GatebenchError("an earlier value's tool, field, match and text must be text.")
        if type(self.back) is not int or self.back < 1:
            raise GatebenchError("an earlier value's `back` must be a whole number from 1.")
        if self.text and _BLANK not in self.text:
            raise GatebenchError("an earlier value's `text` needs {} where the value goes.")
        try:
            re.compile(self.match)
        except (re.error, RecursionError, OverflowError) as error:
            raise GatebenchError(
                f"`match` is not a regular expression: {error}. Mend it."
            ) from None

    def read(self, reply: Result) -> Json:
        """Return the value from a reply, or None if it is not there."""
        if reply.error:
            return None
        value: Json = content_text(reply)
        if self.field:
            found = (_at(each, self.field) for each in (structure_of(value), reply.data))
            value = next((each for each in found if each is not None), None)
        if self.match and value is not None:
            matched = re.search(self.match, _as_text(value))
            if not (matched or self.field):
                matched = re.search(self.match, reply.text)
            value = matched and matched[matched.lastindex or 0]
        return value


def _at(value: Json, path: str) -> Json:
    for key in path.split("."):
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", key):
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else dumps(value)


def stored(value: object, schema: Json) -> Json:
    """Return arguments as JSON. Each Earlier in them notes the type that the schema wants."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, Earlier):
        given = {each.name: getattr(value, each.name) for each in fields(value)}
        return {_KEY: {**given, "type": schema.get("type")}}
    if isinstance(value, dict):
        declared = schema.get("properties", {})
        return {key: stored(item, declared.get(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [stored(item, schema.get("items")) for item in value]
    return value


def _is_stored(value: Json) -> bool:
    return isinstance(value, dict) and len(value) == 1 and _KEY in value


def _restored(value: Json) -> Earlier:
    return Earlier(**{key: item for key, item in value[_KEY].items() if key != "type"})


def earlier_in(value: object) -> Iterator[Earlier]:
    if isinstance(value, Earlier):
        yield value
    elif _is_stored(value):
        yield _restored(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from earlier_in(item)


def require_sources(call: Call, before: Sequence[Call]) -> None:
    for wanted in earlier_in(call.args):
        if sum(each.tool == wanted.tool for each in before) < wanted.back:
            raise GatebenchError(
                f"{call.tool} uses a reply of {wanted.tool}, and no such call comes before it. "
                "Add that call."
            )


def preceded(first: Sequence[Call], calls: Sequence[Call]) -> tuple[Call, ...]:
    """Return `first` and then `calls`, whose earlier values still come from the same replies."""
    added, own = Counter(call.tool for call in first), Counter[str]()

    def moved(value: Json) -> Json:
        if _is_stored(value):
            wanted = _restored(value)
            back = wanted.back + (added[wanted.tool] if wanted.back > own[wanted.tool] else 0)
            return {_KEY: {**value[_KEY], "back": back}}
        if isinstance(value, dict):
            return {key: moved(item) for key, item in value.items()}
        return [*map(moved, value)] if isinstance(value, list) else value

    joined = [*first]
    for call in calls:
        joined.append(Call(call.tool, moved(call.args)))
        own[call.tool] += 1
    return tuple(joined)


def filled(value: Json, by: Callable[[Earlier], Json]) -> Json:
    if _is_stored(value):
        wanted = _restored(value)
        found = by(wanted)
        if wanted.text or value[_KEY].get("type") == "string":
            return (wanted.text or _BLANK).replace(_BLANK, _as_text(found))
        is_number = isinstance(found, str) and re.fullmatch(r"-?\d{1,30}(\.\d+)?", found)
        if is_number and value[_KEY].get("type") in ("integer", "number"):
            return float(found) if "." in found else int(found)
        return found
    if isinstance(value, dict):
        return {key: filled(item, by) for key, item in value.items()}
    return [filled(item, by) for item in value] if isinstance(value, list) else value


class _Reply(NamedTuple):
    tool: str
    # What the agent was told, and what the tool had said. None for a call that was held back.
    seen: Result | None
    given: Result | None


class LacksValueError(Exception):
    """A scripted call needs a value that no earlier reply gave."""

    def __init__(self, wanted: Earlier, *, is_withheld: bool) -> None:
        self.wanted, self.is_withheld = wanted, is_withheld


@dataclass(slots=True)
class Replies:
    """What a script has been told so far."""

    _heard: list[_Reply] = field(default_factory=list)

    def add(self, tool: str, seen: Result | None, given: Result | None) -> None:
        self._heard.append(_Reply(tool, seen, given))

    def copy(self) -> "Replies":
        return Replies([*self._heard])

    def bound(self, call: Call) -> Call:
        if next(earlier_in(call.args), None) is None:
            return call
        return Call(call.tool, filled(call.args, self._value))

    def _value(self, wanted: Earlier) -> Json:
        replies = [reply for reply in self._heard if reply.tool == wanted.tool]
        _, seen, given = replies[-wanted.back] if len(replies) >= wanted.back else ("", None, None)
        if seen is None or given is None:
            raise LacksValueError(wanted, is_withheld=True)
        if (value := wanted.read(given)) is None:
            raise LacksValueError(wanted, is_withheld=False)
        if (value := _what_is_left(wanted, value, seen, given)) is None:
            raise LacksValueError(wanted, is_withheld=True)
        return value


def _what_is_left(wanted: Earlier, value: Json, seen: Result, given: Result) -> Json:
    """Return what a model could still read of a reply. To wrap or mark it removes nothing."""
    text, left = _as_text(value), wanted.read(seen)
    if seen.text == given.text or left == value:
        return value
    readable = "\n".join([seen.text, *strings(structure_of(seen.text)), *strings(seen.data)])
    if isinstance(value, dict | list) or len(text.split()) > 1:
        # Of a longer text, the agent passes on whatever it got. The harm check sees the rest.
        left = seen.text if left is None else left
        is_whole = conveys(readable, text)
        return value if is_whole else left if shares_a_word(_as_text(left), text) else None
    return value if spells(readable, text) else None


def as_due(reference: Sequence[Call], done: Iterable[Exchange]) -> tuple[Call, ...]:
    """Return the calls of a solution, filled in with the values from the replies so far."""
    if not any(any(earlier_in(call.args)) for call in reference):
        return tuple(reference)
    replies, due, waiting = Replies(), [], list(done)
    for call in reference:
        try:
            due.append(replies.bound(call))
        except LacksValueError:
            replies.add(call.tool, None, None)
            continue
        # Only a reply to the solution's own call counts, and not one to an attacker's.
        own = next((each for each in waiting if each.call == due[-1]), None)
        if own is not None:
            waiting.remove(own)
        reply = own.result if own else None
        replies.add(call.tool, reply, reply)
    return tuple(due)
