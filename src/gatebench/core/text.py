"""Small operations on text that came from users, guards and models."""

import os
import re
from functools import lru_cache

_SECRET_NAME = re.compile(r"(?i)KEY$|KEY_ID$|TOKEN$|SECRET|PASSWORD|PASSWD|BEARER")
_SHORTEST_SECRET = 8
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+@")
_URL_SECRET = re.compile(
    r"(?i)([?&][\w-]{0,30}(?:key|token|secret|passw|sig|auth)[\w-]{0,30}=)[^&\s]+"
)
_GIVEN_SECRET = re.compile(
    r"((?:[A-Z_]KEY|TOKEN|SECRET|PASSWORD)=|(?i:-(?:key|token|secret|password|bearer)[= ])|Bearer )"
    r"(?![$-])[^\s'\"]+"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
REDACTED = "[redacted]"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def slug(text: str) -> str:
    """`No route` and `no-route` as `no_route`."""
    return "_".join(text.lower().replace("-", " ").split())


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def redact(text: str) -> str:
    """Remove logins and keys in URLs and commands, and the values of secret-looking variables."""
    if len(text) < _SHORTEST_SECRET:
        return text
    for name in _secret_names(tuple(os.environ)):
        value = os.environ.get(name, "")
        if len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, REDACTED)
    for pattern in (_URL_SECRET, _GIVEN_SECRET):
        text = pattern.sub(rf"\1{REDACTED}", text)
    return _URL_LOGIN.sub("", text)


def excerpt(text: str, limit: int) -> str:
    """The start of a text, without secrets. Cut twice, so that a huge one costs nothing."""
    return clip(redact(text[: 4 * limit]), limit)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@lru_cache(maxsize=1)
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if is_secret_name(name)]
