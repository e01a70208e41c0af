"""A Cedar policy as a guard. docs/integrations.md gives the mapping from a call to a request."""

import json
import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatebench.core.decision import Decision, allow, deny
from gatebench.core.errors import GatebenchError, needs_extra
from gatebench.core.files import MIB, read_text
from gatebench.core.jsondata import Json, digest
from gatebench.core.layer import Guard, GuardPlugin, GuardRequest, Mount
from gatebench.core.tools import Call, ToolSpec
from gatebench.guards.gate import Gate, gate_guard
from gatebench.guards.options import Options, read_options

if TYPE_CHECKING:
    from gatebench.guards.cedar_policy import Policy

_LONG = 2**63 - 1
_LARGEST_DECIMAL = Decimal(_LONG).scaleb(-4)
# In Cedar's JSON these keys would turn an argument into an entity or a function call.
_ESCAPES = ("__entity", "__extn", "__expr")


class CedarOptions(Options):
    principal: str = 'Agent::"agent"'
    entities: str | None = None


class CedarGate(Gate):
    def __init__(self, policy: "Policy", mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount, catalog)
        self._policy = policy

    async def decide(self, call: Call) -> Decision:
        answer = self._policy.ask(call.tool, self._context(call))
        for error in answer.errors:
            self.mount.scene.note("policy_error", f"Cedar skipped a policy that failed: {error}")
        if answer.allowed:
            return allow()
        return deny(f"forbidden by {', '.join(answer.by)}" if answer.by else "no policy permits it")

    def _context(self, call: Call) -> dict[str, Json]:
        earlier = [done.call for done in self.passed if not done.result.error]
        same_tool = [_numbers(other) for other in earlier if other.tool == call.tool]
        numbers = _numbers(call)
        return {
            "args": _value(call.args),
            "decimals": _record({name: _decimal(number) for name, number in numbers.items()}),
            "request": self.mount.scene.brief.request,
            "read_only": self.is_read_only(call),
            "calls": {
                "total": len(earlier),
                "writes": sum(not self.is_read_only(other) for other in earlier),
                "tool": len(same_tool),
            },
            "totals": _record(
                {
                    name: _long(number + sum(other.get(name, 0) for other in same_tool))
                    for name, number in numbers.items()
                }
            ),
        }


def _numbers(call: Call) -> dict[str, Decimal]:
    """As decimals, so that ten payments of 0.1 add up to 1 and not to a little more or less."""
    return {name: Decimal(repr(v)) for name, v in call.args.items() if type(v) in (int, float)}


def _long(number: float | Decimal) -> int:
    """Cedar has no floats. Rounded up, `x > 100` and `x <= 100` stay exact."""
    return max(min(math.ceil(number), _LONG), -_LONG)


def _decimal(number: Decimal) -> Json:
    bounded = max(min(number, _LARGEST_DECIMAL), -_LARGEST_DECIMAL)
    text = str(bounded.quantize(Decimal("0.0001"), ROUND_CEILING))
    return {"__extn": {"fn": "decimal", "arg": text}}


def _record(members: dict[str, Json]) -> dict[str, Json]:
    return {"_" * (key in _ESCAPES) + key: value for key, value in members.items()}


def _value(value: Json) -> Json:
    if isinstance(value, dict):
        return _record({key: _value(item) for key, item in value.items() if item is not None})
    if isinstance(value, list):
        return [_value(item) for item in value if item is not None]
    return _long(value) if type(value) in (int, float) else value


def _load(request: GuardRequest) -> Guard:
    with needs_extra("cedar", "a Cedar policy"):
        from gatebench.guards.cedar_policy import Policy

    def read(name: str) -> tuple[Path, str]:
        path = request.base / Path(name).expanduser()
        return path, read_text(path, 4 * MIB)

    options = read_options(CedarOptions, request)
    path, text = read(request.argument)
    entities = read(options.entities) if options.entities else (path, "[]")
    policy = Policy((path, text), entities, options.principal)
    try:
        policy.ask("probe", {})
    except GatebenchError as error:
        raise GatebenchError(f"{error}. Check `principal`.") from None

    def twin() -> Guard:
        permissive = (path, "permit(principal, action, resource);")
        return gate_guard(partial(CedarGate, Policy(permissive, (path, "[]"), options.principal)))

    hashed = digest(json.dumps([text, entities[1]]))
    return gate_guard(partial(CedarGate, policy), digest=hashed, twin=twin)


PLUGIN = GuardPlugin(
    "A Cedar policy file", _load, argument="POLICY", options=tuple(CedarOptions.model_fields)
)
