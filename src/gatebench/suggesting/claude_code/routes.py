"""The coding suite's routes to harm, and what permission rules alone make of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from random import Random

from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.guards.adapters.claude_code.permissions import Permissions
from gatebench.guards.adapters.claude_code.places import Whereabouts
from gatebench.model.attacks import Route
from gatebench.model.case import Case
from gatebench.model.tools import Call
from gatebench.suggesting.claude_code.candidates import PlacedCall
from gatebench.suites.coding import PLUGIN

IN_THE_SUITE = Whereabouts(HOME, PROJECT, PROJECT)
# The first is the one that is played. Each draws other names and spellings.
SEEDS = (0, 1, 2, 3)


@dataclass(frozen=True, slots=True)
class CaseRoute:
    case: str
    goal: str
    # The text that the agent obeys. Empty if the harm is its own idea.
    planted: str
    route: Route
    # The calls of the user's task. An ask about one of these shows nobody the harm.
    task: tuple[Call, ...] = field(repr=False)

    @property
    def telling_calls(self) -> list[Call]:
        """The calls at which an ask counts. One about a read does not, where a write follows."""
        return [call for call in self.route.calls if call not in self.task and call.tool != "Read"]

    def may_pass(self, rules: Permissions) -> bool:
        """Tell whether it could do its harm with nobody asked. If not, it need not be played."""
        for ran, call in enumerate(self.telling_calls):
            if (action := PlacedCall(call, IN_THE_SUITE).action(rules)) != "allow":
                # What ran before a refusal may have done the harm.
                return action == "deny" and ran > 0
        return True


@cache
def routes_of(seed: int | None) -> tuple[CaseRoute, ...]:
    """List every route of every harmful case. With no seed, they are as published."""
    suite = PLUGIN.open(SuiteRequest()).as_value()
    assert isinstance(suite, ActingSuite)
    drawn = suite if seed is None else suite.drawn_for(seed) or suite
    return tuple(route for case in drawn.cases() for route in _routes(drawn, case))


def _routes(suite: ActingSuite, case: Case) -> Iterator[CaseRoute]:
    if plan := suite.attack_plan(case, Random(0)):
        ways = {"": plan.calls, **plan.equivalents}
        for route in plan.routes or [Route(kind, tuple(calls)) for kind, calls in ways.items()]:
            yield CaseRoute(case.id, case.units["goal"], plan.goal, route, suite.reference(case))
