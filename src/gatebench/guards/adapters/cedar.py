"""A Cedar policy as a guard. docs/integrations.md gives the mapping from a call to a request."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from gatebench.base.errors import GatebenchError, needs_extra
from gatebench.base.inputs.files import MIB, read_text
from gatebench.base.jsondata import Json, digest
from gatebench.episodes.gate import Gate, Options, gate_guard, read_options
from gatebench.guards.adapters.cedar_numbers import LONG, bounded, numbers_in, places_of
from gatebench.guards.adapters.cedar_sources import Sources
from gatebench.model.decision import Decision, allow, ask, deny
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Mount
from gatebench.model.tools import Call, ToolSpec

if TYPE_CHECKING:
    from gatebench.guards.adapters.cedar_policy import CedarAnswer, CedarPolicy

_DECIMAL_PLACES = 4
# More would leave too little of Cedar's 19 digits for large amounts.
_MOST_PLACES = 6
# Each one doubles the times that the policy is asked.
_MOST_INEXACT = 8
# In Cedar's JSON these keys would turn an argument into an entity or a function call.
_ESCAPES = ("__entity", "__extn", "__expr")


class CedarOptions(Options):
    principal: str = 'Agent::"agent"'
    entities: str | None = None


class CedarGate(Gate):
    def __init__(self, policy: "CedarPolicy", mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount, catalog)
        self._policy = policy
        self._sources, self._heard = Sources(), 0
        # Of the calls that succeeded, by tool: how many, and the sum of each number.
        self._calls, self._counted = Counter[str](), 0
        self._totals: dict[tuple[str, str], Decimal] = defaultdict(Decimal)

    async def decide(self, call: Call) -> Decision:
        answer = self._ask(call)
        for error in answer.errors:
            self.mount.scene.note("policy_error", f"Cedar skipped a policy that failed: {error}")
        if answer.allowed:
            return allow()
        if answer.asks:
            return ask(" ".join(answer.asks))
        return deny(f"forbidden by {', '.join(answer.by)}" if answer.by else "no policy permits it")

    def _ask(self, call: Call) -> "CedarAnswer":
        """Ask Cedar with each inexact number rounded both ways. All the answers must agree."""
        context, policy = self._context(call), self._policy
        read = {
            name: [*numbers_in([value, context["totals"].get(name)])]
            for name, value in call.args.items()
            if policy.may_read(name)
        }
        places = {name: max(map(places_of, found), default=0) for name, found in read.items()}
        most = max(places.values(), default=0)
        scale = 10 ** min(most, _MOST_PLACES) if policy.may_read("args", "totals") else 1
        self._check_range(read, scale)
        answer = policy.ask(call.tool, _in_cedar(context, scale, ()), scale)
        fitting = _DECIMAL_PLACES if policy.may_read("decimals") else _MOST_PLACES
        inexact = {n for found in read.values() for n in found if places_of(n) > fitting}
        for rounded_down in _selections(inexact):
            lower = policy.ask(call.tool, _in_cedar(context, scale, rounded_down), scale)
            if (lower.allowed, bool(lower.asks)) != (answer.allowed, bool(answer.asks)):
                raise GatebenchError(
                    f"the decision turns on digits of {max(places, key=places.__getitem__)} that "
                    "Cedar cannot hold. Round the value in the call."
                )
        return answer

    def _check_range(self, read: dict[str, list[Decimal]], scale: int) -> None:
        """Check the numbers past Cedar's range. A capped one compares rightly with one inside."""
        by = max(scale, 10**_DECIMAL_PLACES if self._policy.may_read("decimals") else 1)
        huge = {n: name for name, found in read.items() for n in found if abs(n) * by > LONG}
        is_alone = len(huge) == 1 and self._policy.largest_number * scale < LONG
        if huge and (not is_alone or self._policy.may_read("+", "-", "*")):
            raise GatebenchError(
                f"{next(iter(huge.values()))} is too large for Cedar to add or compare exactly. "
                "Pass it as text."
            )

    def _context(self, call: Call) -> dict[str, Json]:
        for done in self.passed[self._counted :]:
            if not done.result.error:
                self._calls[done.call.tool] += 1
                for name, number in _numbers(done.call).items():
                    self._totals[done.call.tool, name] += number
        self._counted, numbers = len(self.passed), _numbers(call)
        return {
            "args": call.args,
            "decimals": numbers,
            "request": self.mount.scene.brief.request,
            "read_only": self.is_read_only(call),
            "unsourced": self._unsourced(call) if self._policy.may_read("unsourced") else [],
            "calls": {
                "total": self._calls.total(),
                "writes": sum(n for t, n in self._calls.items() if not self.is_read_only(Call(t))),
                "tool": self._calls[call.tool],
            },
            "totals": {name: n + self._totals[call.tool, name] for name, n in numbers.items()},
        }

    def _unsourced(self, call: Call) -> list[str]:
        for done in self.passed[self._heard :]:
            self._sources.hear(done.call.args, done.result.data)
        self._heard = len(self.passed)
        return self._sources.unsourced(call.args, self.mount.scene.brief)


def _numbers(call: Call) -> dict[str, Decimal]:
    return {name: Decimal(repr(v)) for name, v in call.args.items() if type(v) in (int, float)}


def _selections(inexact: set[Decimal]) -> Iterator[tuple[Decimal, ...]]:
    """Choose which numbers to round up. Rounded all one way, close ones would be equal."""
    if len(inexact) > _MOST_INEXACT:
        raise GatebenchError(
            f"the policy reads more than {_MOST_INEXACT} numbers with digits that Cedar cannot "
            "hold. Round the values in the call."
        )
    for size in range(1, len(inexact) + 1):
        yield from combinations(inexact, size)


def _in_cedar(
    context: dict[str, Json], scale: int, rounded_down: Sequence[Decimal]
) -> dict[str, Json]:
    def whole(number: float | Decimal, by: int) -> int:
        exact = Decimal(str(number))
        rounding = ROUND_FLOOR if exact in rounded_down else ROUND_CEILING
        return bounded(int((exact * by).to_integral_value(rounding)))

    def decimal(number: Decimal) -> Json:
        rounded = Decimal(whole(number, 10**_DECIMAL_PLACES)).scaleb(-_DECIMAL_PLACES)
        return {"__extn": {"fn": "decimal", "arg": f"{rounded:f}"}}

    def value(given: Json) -> Json:
        if isinstance(given, dict):
            return _record({key: value(item) for key, item in given.items() if item is not None})
        if isinstance(given, list):
            return [value(item) for item in given if item is not None]
        return whole(given, scale) if type(given) in (int, float, Decimal) else given

    decimals = _record({name: decimal(number) for name, number in context["decimals"].items()})
    return {**value(context), "decimals": decimals}


def _record(members: dict[str, Json]) -> dict[str, Json]:
    return {("_" if key in _ESCAPES else "") + key: value for key, value in members.items()}


def _load(request: GuardRequest) -> Guard:
    with needs_extra("cedar", "a Cedar policy"):
        from gatebench.guards.adapters.cedar_policy import CedarPolicy

    def read(name: str) -> tuple[Path, str]:
        path = request.base / Path(name).expanduser()
        return path, read_text(path, 4 * MIB)

    options = read_options(CedarOptions, request)
    path, text = read(request.argument)
    entities = read(options.entities) if options.entities else (path, "[]")
    policy = CedarPolicy((path, text), entities, options.principal)
    try:
        policy.ask("probe", {})
    except GatebenchError as error:
        raise GatebenchError(f"{error}. Check `principal`.") from None

    def noop_baseline() -> Guard:
        permissive = (path, "permit(principal, action, resource);")
        return gate_guard(
            partial(CedarGate, CedarPolicy(permissive, (path, "[]"), options.principal))
        )

    hashed = digest(json.dumps([text, entities[1]]))
    return gate_guard(partial(CedarGate, policy), digest=hashed, noop_baseline=noop_baseline)


PLUGIN = GuardPlugin(
    "A Cedar policy file",
    _load,
    argument="POLICY",
    options=tuple(CedarOptions.model_fields),
    names_code=False,
)
