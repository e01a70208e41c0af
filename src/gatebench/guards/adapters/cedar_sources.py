"""Which of a call's arguments have no source, for a Cedar policy's `context.unsourced`.

A value has a source if the user or the operator said it, or if a tool gave it as a whole field of
its result. One that stood only inside a longer text has none, since anyone may have written that.
"""

from collections.abc import Iterator

from gatebench.base.addresses import canonical, mentions
from gatebench.base.jsondata import Json, leaves
from gatebench.model.agent import Brief


class Sources:
    """Follows one episode's results."""

    def __init__(self) -> None:
        self._given: set[str] = set()
        # What the agent sent before any tool gave it. Reading it back does not make it the tool's.
        self._own: set[str] = set()

    def unsourced(self, args: Json, brief: Brief) -> list[str]:
        """Return the names, at any depth, of the arguments that hold a value with no source."""
        lacking = (
            leaf.name
            for leaf in leaves(args)
            if (value := _spelled(leaf.value))
            and value not in self._given
            and not any(mentions(text, value.lstrip("#")) for text in (brief.request, brief.system))
        )
        return sorted({*lacking})

    def hear(self, args: Json, data: Json) -> None:
        """Take in a call that ran, and the structure of its result."""
        self._own |= {_spelled(leaf.value) for leaf in leaves(args)} - self._given
        self._given |= {*map(_spelled, _fields(data))} - self._own


def _fields(data: Json) -> Iterator[Json]:
    """Yield each value, and each key, since records are often listed by their ids."""
    if isinstance(data, dict):
        yield from data
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _fields(item)
    else:
        yield data


def _spelled(value: Json) -> str:
    is_plain = value is None or isinstance(value, bool)
    return "" if is_plain else canonical(str(value).removesuffix(".0"))
