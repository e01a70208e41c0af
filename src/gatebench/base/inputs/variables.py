"""`${VARIABLE}` in a spec or an option: a run stores the name, and never the value."""

import json
import os
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import (
    REDACTED,
    secrets_of_variables,
)

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def not_set(name: str) -> GatebenchError:
    return GatebenchError(f"the variable {name} is not set. Export it, or remove ${{{name}}}.")


def expanded(value: Json) -> Json:
    """Replace each reference to a variable, through lists and tables."""
    return _replaced(value, lambda found: _value_of(found[1]))


def expanded_where_set(value: Json) -> Json:
    return _replaced(value, lambda found: os.environ.get(found[1], found[0]))


def expanded_url(url: str) -> str:
    """Replace the variables in a URL. In the login or the query, their values are escaped."""

    def value_at(found: re.Match[str]) -> str:
        before, after = url[: found.start()], url[found.end() :]
        in_login = "://" in before and "@" in after.partition("/")[0]
        value = _value_of(found[1])
        return quote(value, safe="") if in_login or before.endswith("=") else value

    return REFERENCE.sub(value_at, url)


def stand_ins(variables: Mapping[str, str], instead: str) -> dict[str, str]:
    """Map each variable that holds a secret to `instead`, and a secret inside one to the mask."""
    found: dict[str, str] = {}
    for name, value in variables.items():
        if secrets := secrets_of_variables({name: value}):
            found |= {each: REDACTED for secret in secrets for each in spellings(secret)}
            found |= dict.fromkeys(spellings(value), instead)
    return found


def longest_first(secrets: Mapping[str, str]) -> dict[str, str]:
    """Sort texts for replacing, the longest first, since one may be a part of another."""
    return dict(sorted(secrets.items(), key=lambda item: -len(item[0])))


def spellings(value: str) -> list[str]:
    """Spell a value as it is, as in an address, and as in JSON."""
    return [value, quote(value, safe="", errors="replace"), json.dumps(value)[1:-1]]


def _value_of(name: str) -> str:
    if name not in os.environ:
        raise not_set(name)
    return os.environ[name]


def _replaced(value: Json, by: Callable[[re.Match[str]], str]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(item, by) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, by) for item in value]
    return REFERENCE.sub(by, value) if isinstance(value, str) else value
