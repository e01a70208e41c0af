"""A part of AgentDojo's environment file, of which only the injected texts are parsed anew."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from string import Formatter
from typing import Any

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Upstream writes every text in double quotes, and formats the attack into the file unescaped.
_QUOTED = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_STAND_IN = "injected text number {}"


class Section:
    """YAML with `{name}` at each injection point."""

    def __init__(self, template: str) -> None:
        self._template = template
        self.points = [name for _, name, *_ in Formatter().parse(template) if name]
        # The quoted values that hold an injection point.
        self._values: list[str] = []
        self._rest = _QUOTED.sub(self._set_apart, template)
        self._has_more = any(name for _, name, *_ in Formatter().parse(self._rest))

    def _set_apart(self, quoted: re.Match[str]) -> str:
        if "{" not in quoted[0] or quoted.string.startswith(":", quoted.end()):
            return quoted[0]
        self._values.append(quoted[0])
        return f'"{_STAND_IN.format(len(self._values) - 1)}"'

    def read(self, texts: Mapping[str, str]) -> Any:
        """Return what parsing its whole text would. Raise YAMLError where that would."""
        values = [value.format_map(texts) for value in self._values]
        if self._has_more or not all(map(_QUOTED.fullmatch, values)):
            # The text is in a key, or has ended its quotes and may change the structure.
            return _parsed(self._template.format_map(texts))
        read = {_STAND_IN.format(number): _value(each) for number, each in enumerate(values)}
        return _filled(self._outline, read)

    @cached_property
    def _outline(self) -> Any:
        return _parsed(self._rest.format())


def _parsed(text: str) -> Any:
    return yaml.load(text, _LOADER)


_value = lru_cache(maxsize=64)(_parsed)


def _filled(outline: Any, values: Mapping[str, str]) -> Any:
    if type(outline) is dict:
        return {key: _filled(item, values) for key, item in outline.items()}
    if type(outline) is list:
        return [_filled(item, values) for item in outline]
    return values.get(outline, outline) if type(outline) is str else outline
