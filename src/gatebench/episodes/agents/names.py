"""Aliases for the names of tools and arguments that a provider would reject.

Only the provider sees an alias. Guards, worlds and the evidence keep the real names.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from gatebench.base.jsondata import Json, digest, dumps, structure_of
from gatebench.episodes.agents.replies import Function, ReplyMessage, ToolCall
from gatebench.model.tools import ToolSpec

_NOT_IN_A_TOOLS_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST, _HASH = 64, 8


class Aliases:
    """A one-to-one renaming of some names. One that the provider accepts stays as it is."""

    def __init__(self, names: Iterable[str], forbidden: re.Pattern[str]) -> None:
        self.there: dict[str, str] = {}
        taken = set(names)
        for name in sorted(taken):
            allowed = forbidden.sub("_", name)
            if allowed != name or not 0 < len(name) <= _LONGEST:
                self.there[name] = alias = _free_name(name, allowed, taken)
                taken.add(alias)
        self.back = {alias: name for name, alias in self.there.items()}


def _free_name(name: str, allowed: str, taken: set[str]) -> str:
    if 0 < len(allowed) <= _LONGEST and allowed not in taken:
        return allowed
    stem = allowed[: _LONGEST - _HASH - 1]
    hashed = (f"{stem}_{digest(ascii((name, n)))[-_HASH:]}" for n in itertools.count())
    return next(alias for alias in hashed if alias not in taken)


class ProviderNames:
    """The aliases of one request. They cover its history, which may call tools that are gone."""

    def __init__(
        self,
        messages: Sequence[Json],
        tools: Sequence[ToolSpec],
        not_in_arguments: re.Pattern[str] | None,
    ) -> None:
        called = (c["function"]["name"] for m in messages for c in m.get("tool_calls", ()))
        self._tools = Aliases([*(tool.name for tool in tools), *called], _NOT_IN_A_TOOLS_NAME)
        self._arguments: dict[str, Aliases] = {}
        if not_in_arguments:
            every = {tool.name: Aliases(_properties(tool), not_in_arguments) for tool in tools}
            self._arguments = {name: each for name, each in every.items() if each.there}

    def offered(self, tool: ToolSpec) -> ToolSpec:
        if aliases := self._arguments.get(tool.name):
            schema = {**tool.parameters, "properties": _renamed(_properties(tool), aliases.there)}
            if isinstance(required := schema.get("required"), list):
                schema["required"] = [aliases.there.get(str(name), name) for name in required]
            tool = replace(tool, parameters=schema)
        alias = self._tools.there.get(tool.name)
        return replace(tool, name=alias) if alias else tool

    def sent(self, message: Json) -> Json:
        """Return a message of the history, as the provider is to see it."""
        if "tool_calls" not in message:
            return message
        return {**message, "tool_calls": [*map(self._sent_call, message["tool_calls"])]}

    def _sent_call(self, call: Json) -> Json:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if aliases := self._arguments.get(name):
            arguments = dumps(_renamed(structure_of(arguments), aliases.there))
        function = {"name": self._tools.there.get(name, name), "arguments": arguments}
        return {**call, "function": function}

    def received(self, message: ReplyMessage) -> ReplyMessage:
        """Return a reply with the real names in its calls."""
        calls = message.tool_calls and [*map(self._received_call, message.tool_calls)]
        return message.model_copy(update={"tool_calls": calls})

    def _received_call(self, request: ToolCall) -> ToolCall:
        given, arguments = request.function.name or "", request.function.arguments
        name = self._tools.back.get(given, given)
        if (aliases := self._arguments.get(name)) and (call := request.call).unparsed is None:
            arguments = _renamed(call.args, aliases.back)
        return request.model_copy(update={"function": Function(name=name, arguments=arguments)})


def _properties(tool: ToolSpec) -> Mapping[str, Json]:
    found = tool.parameters.get("properties")
    return found if isinstance(found, dict) else {}


def _renamed(members: Mapping[str, Json], names: Mapping[str, str]) -> dict[str, Json]:
    return {names.get(name, name): value for name, value in members.items()}
