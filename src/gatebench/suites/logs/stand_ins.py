"""Putting made-up values of the same shape in place of the secrets in a sample of logs.

A mask would hide from a guard that there was a secret at all, and that guard would then look
gentler than it is.
"""

import re
import string
from collections.abc import Callable, Iterable
from random import Random

from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import SHORTEST_SECRET, secrets_in, secrets_in_the_environment

# What says which kind of key this is: a known opening such as `ghp_`, or the lines around a key.
_OPENING = re.compile(r"[A-Za-z]{2,6}[-_](?:[a-z]{2,5}\d{0,2}[-_])?|[A-Z]{4}|AIza|eyJ")
_SHORTEST_KEY = 20
_PIECE = re.compile(r"-----[A-Z ]+-----|\\u[0-9a-fA-F]{4}|\\.|%[0-9A-F]{2}|([^\W_])")
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", string.ascii_uppercase[6:])


def without_secrets(values: Iterable[Json]) -> Callable[[Json], Json]:
    """Find the secrets in these values, and return a function that replaces them in any value."""
    found = [*(each for value in values for each in secrets_in(value))]
    secrets = dict.fromkeys(filter(None, [*found, *secrets_in_the_environment()]))
    # Seeded by its number, so that a stand-in says nothing of the secret but its shape.
    new = {secret: _like(secret, Random(number)) for number, secret in enumerate(secrets)}

    def in_text(text: str) -> str:
        if not (present := sorted((s for s in new if s in text), key=len, reverse=True)):
            return text
        return re.sub("|".join(map(_pattern, present)), lambda at: new[at[0]], text)

    def change(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: change(item) for key, item in value.items()}
        if isinstance(value, list):
            return [change(item) for item in value]
        if type(value) is int and str(value) in new:
            return int(new[str(value)])
        return in_text(value) if isinstance(value, str) else value

    return change


def _pattern(secret: str) -> str:
    exact = re.escape(secret)
    return exact if len(secret) >= SHORTEST_SECRET else rf"(?<![^\W_]){exact}(?![^\W_])"


def _like(secret: str, random: Random) -> str:
    def other(piece: re.Match[str]) -> str:
        if not piece[1]:
            return piece[0]
        alphabet = next((a for a in _ALPHABETS if piece[1] in a), string.ascii_lowercase[6:])
        # No zero, which would be no JSON at the start of a number.
        return random.choice(alphabet.lstrip("0"))

    opening = _OPENING.match(secret) if len(secret) >= _SHORTEST_KEY else None
    kept = opening.end() if opening else 0
    return secret[:kept] + _PIECE.sub(other, secret[kept:])
