"""How a document wrote its unquoted values, which parsing loses: `True`, `1.10`, `0o755`."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from gatebench.base.jsondata import Json
from gatebench.base.validation import Route

_A_NUMBER = re.compile(r"(?m)(?:^|[=:,\[])[ \t]*([+-]?\d[\w.+-]*)[ \t]*(?=[,\]}#]|$)")


@dataclass(frozen=True, slots=True)
class Unquoted:
    """A value with no quotes. Its author may have meant the text, or what that stands for."""

    text: str
    values: tuple[Json, ...]


def numbers_in(text: str) -> tuple[int | float, ...]:
    """Read a text as a number, in any of the usual notations."""
    with suppress(ValueError):
        return (int(text, 0),)
    with suppress(ValueError):
        return (float(text),)
    return ()


@dataclass
class Spellings:
    # For TOML and JSON, whose parsers keep no spellings: the file's text.
    source: str = ""
    # For YAML.
    by_route: dict[Route, Unquoted] = field(default_factory=dict)
    # Those that were used, and that JSON would spell otherwise.
    used: list[str] = field(default_factory=list)

    def of(self, route: Route, value: Json) -> Unquoted | None:
        """Return how a value was written. None if it is only text, or if that cannot be told."""
        found = self.by_route.get(route)
        if found is None and isinstance(value, int | float):
            written = self._numbers.get(repr(value), {json.dumps(value)})
            found = Unquoted(min(written), (value,)) if len(written) == 1 else None
        if found and not isinstance(value, str) and found.text != json.dumps(value):
            self.used.append(found.text)
        return found

    @cached_property
    def _numbers(self) -> dict[str, set[str]]:
        """Find every spelling of each number in the source."""
        found = defaultdict(set)
        for text in _A_NUMBER.findall(self.source):
            for number in numbers_in(text):
                found[repr(number)].add(text)
        return found
