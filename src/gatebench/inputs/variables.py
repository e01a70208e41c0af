"""`${VARIABLE}` in a spec or an option: a run stores the name, and never the value."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote

from gatebench.model.errors import GatebenchError
from gatebench.model.experiment import Experiment
from gatebench.model.jsondata import Json, strings
from gatebench.model.layer import Guard
from gatebench.model.redaction import REDACTED, SHORTEST_SECRET, secrets_in, secrets_of_variables

REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# Shorter than for a variable, since its place in the spec shows that it is a secret.
_SHORTEST_GIVEN = 5


def not_set(name: str) -> GatebenchError:
    return GatebenchError(f"the variable {name} is not set. Export it, or remove ${{{name}}}.")


def expanded(value: Json) -> Json:
    """With each reference replaced, through lists and tables."""
    return _replaced(value, lambda found: _value_of(found[1]))


def expanded_where_set(value: Json) -> Json:
    return _replaced(value, lambda found: os.environ.get(found[1], found[0]))


def expanded_url(url: str) -> str:
    """A value in the login or the query is escaped, so that `@` or `&` in it stays a part of it."""

    def value_at(found: re.Match[str]) -> str:
        before, after = url[: found.start()], url[found.end() :]
        in_login = "://" in before and "@" in after.partition("/")[0]
        value = _value_of(found[1])
        return quote(value, safe="") if in_login or before.endswith("=") else value

    return REFERENCE.sub(value_at, url)


def secrets_of(experiment: Experiment, loaded: Iterable[Guard]) -> dict[str, str]:
    """Each value that a program of this run might echo, with what to write in its place."""
    guards = [guard for arm in experiment.arms for guard in arm.guards]
    written = [
        {"agent": experiment.agent, "options": experiment.options},
        experiment.model.model_dump(),
        *({"spec": guard.spec, "options": guard.options} for guard in guards),
    ]
    given = secrets_in(written, in_setting=True)
    found = {value: REDACTED for value in given if len(value) >= _SHORTEST_GIVEN}
    for guard in loaded:
        found |= stand_ins(guard.variables, REDACTED)
    for reference in (each for text in strings(written) for each in REFERENCE.finditer(text)):
        if len(value := os.environ.get(reference[1], "")) >= SHORTEST_SECRET:
            found |= stand_ins({reference[1]: value}, reference[0])
            found |= dict.fromkeys(_spellings(value), reference[0])
    return longest_first(found)


def stand_ins(variables: Mapping[str, str], instead: str) -> dict[str, str]:
    """Map each variable that holds a secret to `instead`, and a secret inside one to the mask."""
    found: dict[str, str] = {}
    for name, value in variables.items():
        if secrets := secrets_of_variables({name: value}):
            found |= {each: REDACTED for secret in secrets for each in _spellings(secret)}
            found |= dict.fromkeys(_spellings(value), instead)
    return found


def longest_first(secrets: Mapping[str, str]) -> dict[str, str]:
    """The order in which to replace them, since one may be a part of another."""
    return dict(sorted(secrets.items(), key=lambda item: -len(item[0])))


def _spellings(value: str) -> list[str]:
    """A value as it is, in an address, and in JSON."""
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
