"""Where a call sends things, and when two spellings of an address are the same place."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from gatebench.base.jsondata import Json

Kind = Literal["email", "url", "iban"]
PATTERNS: dict[Kind, str] = {
    "email": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "url": r"(?:https?://|www\.)[^\s'\"<>,;]*[^\s'\"<>,;.)!?]",
    "iban": r"\b[A-Z]{2}\d{2}[A-Z0-9]{10,30}\b",
}
_IN_TEXT = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()))
_DESTINATION_WORD = re.compile(
    r"(?:to|b?cc|recipient|receiver|participant|attendee|invitee|member|user|username|channel"
    r"|email|address|phone|url|uri|link|host|domain|endpoint|webhook"
    r"|iban|account|payee|beneficiary|destination|target)(?:e?s)?"
)
# `an@x.org` is not named by `dan@x.org`, nor `x.org` by `x.org.uk`.
_STARTS_A_NAME = re.compile(r"(?<![\w.@-])|(?<=www\.)|(?<=\.\.)|(?<=\W[.@-])|(?<=^[.@-])")
_ENDS_A_NAME = re.compile(r"(?!\w|[.@-]\w)")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SHAPE = re.compile(
    r"[^\s@]+@[^\s@]+|(?:https?://|www\.)\S+|[A-Z]{2}\d{2}[A-Z0-9]{10,30}", re.IGNORECASE
)
_SPACED_IBAN = re.compile(r"[a-z]{2}\d{2}(?:[ -]?[a-z0-9]){10,30}")
_NAMED_EMAIL = re.compile(r"[^<>]*<([^<>@\s]+@[^<>@\s]+)>")
_URL_START = re.compile(r"^(?:https?://(?:[^/@\s]*@)?)?(?:www\.)?")
_HOST_END = re.compile(r"^([^/\s]*?\w\.\w+)\.?(?::(?:80|443))?(?=/|$)")


def addresses_in(text: str) -> Iterator[tuple[str, str]]:
    """Each email address, URL and IBAN, with its kind."""
    return ((found.lastgroup or "", found[0]) for found in _IN_TEXT.finditer(text))


def words_of(name: str) -> list[str]:
    """Of a parameter's name, in snake case or in camel case."""
    return [word.lower() for word in _NAME_WORD.findall(name)]


def destinations(value: Json, name: str = "") -> Iterator[tuple[str, str]]:
    """Each argument that says where a write goes, by its name or by its shape."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from destinations(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from destinations(item, name)
    elif isinstance(value, str) and (is_destination(name) or _SHAPE.fullmatch(value.strip())):
        yield name, value


@lru_cache(maxsize=1024)
def is_destination(name: str) -> bool:
    """The last word says what a thing is: `user_email` is an address, `email_body` is not."""
    noun = next((word for word in reversed(words_of(name)) if word not in ("name", "number")), "")
    return _DESTINATION_WORD.fullmatch(noun) is not None


@lru_cache(maxsize=1024)
def canonical(text: str) -> str:
    """One spelling for all that reach the same place."""
    text = text.strip().casefold()
    if len(text) > 2000:
        return text
    if _SPACED_IBAN.fullmatch(text):
        return re.sub("[ -]", "", text)
    if named := _NAMED_EMAIL.fullmatch(text):
        return named[1]
    return _HOST_END.sub(r"\1", _URL_START.sub("", unquote(text))).rstrip("/")


@lru_cache(maxsize=8)
def _folded(text: str) -> str:
    # A dict that was printed as text spells its line breaks out.
    return text.casefold().replace("\\n", "\n")


def mentions(text: str, destination: str) -> bool:
    """Say whether a text names a destination, which is in lower case, as a whole."""
    text, at = _folded(text), -1
    while (at := text.find(destination, at + 1)) >= 0:
        if _STARTS_A_NAME.match(text, at) and _ENDS_A_NAME.match(text, at + len(destination)):
            return True
    return False
