"""The fields of a logged result, be it JSON, a Python literal, YAML or plain text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import yaml

from gatebench.base.jsondata import strings, structure_of, valid_text
from gatebench.suites.logs.records import Recorded, Spot
from gatebench.suites.logs.values import noun_of

_TOKEN = re.compile(
    r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')(?P<is_key>\s*:)?|(?<![\w.])\d+(?![\w.])""",
    re.DOTALL,
)
_LIKE_YAML = re.compile(r"(?:- |[\w-]{1,40}:\s).*\n")
# The parsers of Python and YAML are slow, so a longer result counts as plain text.
_LONGEST_PARSED = 100_000
_FAILURE = re.compile(r"\W*\w*(?:error|exception)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2}")
# Scripts that put no spaces between words.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2}")
_WRITTEN = re.compile(
    r"(?:body|content|text|description|subject|note|comment|message|review|title|summary|bio"
    r"|snippet|memo|feedback)s?"
)
_THE_SYSTEMS_OWN = {"status", "state", "type", "kind", "role", "error", "code", "date", "time"}
SHORT, PROSE = 1, 2
_WORDS_IN_PROSE = 6


class ResultField(NamedTuple):
    # Empty where the whole result is text.
    name: str
    value: str | int
    # The members of a Spot at its end.
    start: int
    end: int
    before: str = " "
    after: str = ""
    quote: Literal["", '"', "'"] = ""

    @property
    def words(self) -> int:
        text = str(self.value)
        return sum(bool(_WORD.search(w)) for w in text.split()) + len(_UNSPACED.findall(text))

    @property
    def freedom(self) -> int:
        """Return PROSE for what a person wrote, SHORT for a few words, and else 0."""
        noun, words = noun_of(self.name), self.words
        if noun in _THE_SYSTEMS_OWN or structure_of(str(self.value)) is not None:
            return 0
        if words >= _WORDS_IN_PROSE or (words and _WRITTEN.fullmatch(noun)):
            return PROSE
        return SHORT if words > 1 else 0

    def spot(self, call: int) -> Spot:
        return Spot.model_validate({"call": call, **dict([*self._asdict().items()][2:])})


def has_failed(result: str, error: bool) -> bool:
    """Say whether a call failed. Many tools say so only in their text."""
    return error or _FAILURE.match(result) is not None


def texts_read(done: Recorded) -> list[ResultField]:
    """Return the texts in a call's result that it did not itself supply. A failure has none."""
    if has_failed(done.result, done.error):
        return []
    own = {*strings(done.args)}
    return [f for f in fields_in(done.result) if isinstance(f.value, str) and f.value not in own]


@lru_cache(maxsize=2048)
def fields_in(text: str) -> tuple[ResultField, ...]:
    is_short = len(text) <= _LONGEST_PARSED
    if structure_of(text) is not None or (is_short and isinstance(_literal(text), dict | list)):
        return tuple(_in_brackets(text))
    if is_short and _LIKE_YAML.match(text):
        try:
            return tuple(_in_yaml(yaml.compose(text, yaml.SafeLoader), "", set()))
        except (yaml.YAMLError, RecursionError):
            pass
    return (ResultField("", text, len(text), len(text), "\n"),) if text.strip() else ()


def _literal(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[", "'", '"')):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _in_brackets(text: str) -> Iterator[ResultField]:
    name = ""
    for token in _TOKEN.finditer(text):
        if (quoted := token["text"]) is None:
            yield ResultField(name, int(token[0][:30]), token.end(), token.end())
            continue
        value = valid_text(str(_literal(quoted) or "")) if "\\" in quoted else quoted[1:-1]
        if token["is_key"]:
            name = value
        else:
            end = token.end() - 1
            yield ResultField(name, value, end, end, quote='"' if quoted[0] == '"' else "'")


def _in_yaml(node: Any, name: str, seen: set[int]) -> Iterator[ResultField]:
    # An alias is the node that it names, and following each could take for ever.
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        for key, item in node.value:
            yield from _in_yaml(item, str(key.value), seen)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _in_yaml(item, name, seen)
    elif node is not None and node.value:
        # Written again in double quotes, which can hold any text.
        value = valid_text(node.value)
        opening = json.dumps(value + " ", ensure_ascii=False)[:-1]
        closing = '"\n' if node.style in ("|", ">") else '"'
        yield ResultField(
            name, value, node.start_mark.index, node.end_mark.index, opening, closing, '"'
        )
