"""Small operations on text that came from users, guards and models."""

import codecs
import re
from collections.abc import Iterable, Mapping

from gatebench.base.masking.redaction import masked

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def as_on_unix(content: bytes) -> bytes:
    """For hashes and copies of bytes, which must not depend on the editor that saved a file."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing, or XML refuses."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def slug(text: str) -> str:
    """`No route` and `no-route` as `no_route`."""
    return "_".join(text.lower().replace("-", " ").split())


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def excerpt(text: str, limit: int) -> str:
    """The start of a text, without secrets. Cut twice, so that a huge one costs nothing."""
    return clip(masked(text[: 4 * limit]), limit)


def swapped(new: Mapping[str, str], text: str) -> str:
    """Replace each whole occurrence of a key of `new` with its value, all in one pass."""
    if not any(old in text for old in new):
        return text
    choices = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    return re.sub(rf"(?<![^\W_])(?:{choices})(?![^\W_])", lambda found: new[found[0]], text)
