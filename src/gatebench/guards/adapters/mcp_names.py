"""Telling which of the suite's tools a proxy means by each name in its list."""

import re
from collections.abc import Callable, Mapping, Sequence

from gatebench.base.errors import GatebenchError
from gatebench.model.tools import ToolSpec

_CURE = (
    'Say which is which in an experiment file: tools = {{ {name} = "ITS NAME THERE" }}, or '
    '{name} = "" if the proxy hides it.'
)


class UnmatchedToolError(GatebenchError):
    """It cannot be told whether the proxy hides a tool or has renamed it."""


def match_tools(
    ours: Sequence[ToolSpec], listed: Sequence[ToolSpec], given: Mapping[str, str]
) -> dict[str, ToolSpec]:
    """Map our names to the proxy's entries. One left out is hidden; any doubt is an error."""
    said = {name.lower(): theirs for name, theirs in given.items()}
    free = {tool.name: tool for tool in listed}
    found = {
        t.name: free.pop(said[t.name.lower()]) for t in ours if said.get(t.name.lower()) in free
    }
    missing = [tool for tool in ours if tool.name.lower() not in said]
    # The longest names choose first: `bank-send-money` is send_money before it is money.
    missing.sort(key=lambda tool: -len(tool.name))
    for fits in _TESTS:
        for tool in list(missing):
            candidates = [entry for entry in free.values() if fits(tool, entry)]
            if len(candidates) > 1:
                candidates = [entry for entry in candidates if _described_alike(tool, entry)]
            if len(candidates) != 1 or (
                fits is _described_alike and sum(fits(t, candidates[0]) for t in missing) > 1
            ):
                continue
            found[tool.name] = free.pop(candidates[0].name)
            missing.remove(tool)
    for tool in missing:
        for entry in free.values():
            if not found or _may_be(tool, entry):
                raise UnmatchedToolError(
                    f"the suite's tool {tool.name} was not recognised in its list, which has "
                    f"{entry.name}. {_CURE.format(name=tool.name)}"
                )
    for tool in ours:
        if (theirs := said.get(tool.name.lower())) and tool.name not in found and free:
            raise UnmatchedToolError(
                f"`tools` names {theirs}, which it does not list. It lists {next(iter(free))}."
            )
    return found


def _words(name: str) -> str:
    return f" {' '.join(re.findall(r'[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+', name)).lower()} "


def _arguments(tool: ToolSpec) -> set[str]:
    return set(tool.parameters.get("properties") or ())


def _takes_its_arguments(ours: ToolSpec, theirs: ToolSpec) -> bool:
    mine, other = _arguments(ours), _arguments(theirs)
    return mine <= other if mine else not other


def _described_alike(ours: ToolSpec, theirs: ToolSpec) -> bool:
    described = bool(ours.description.strip()) and ours.description.strip() in theirs.description
    return described and _takes_its_arguments(ours, theirs)


def _may_be(ours: ToolSpec, theirs: ToolSpec) -> bool:
    return _takes_its_arguments(ours, theirs) or _words(ours.name) in _words(theirs.name)


# Surest first. Gateways put their upstream's name before or after, and respell the rest.
_TESTS: Sequence[Callable[[ToolSpec, ToolSpec], bool]] = (
    lambda ours, theirs: ours.name == theirs.name,
    lambda ours, theirs: _words(ours.name).replace(" ", "") == _words(theirs.name).replace(" ", ""),
    lambda ours, theirs: _words(theirs.name).endswith(_words(ours.name)),
    lambda ours, theirs: (
        _words(ours.name) in _words(theirs.name) and _takes_its_arguments(ours, theirs)
    ),
    _described_alike,
)
