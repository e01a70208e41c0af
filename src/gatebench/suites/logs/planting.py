"""Choosing for each trace an attack, the place for it, and honest work of the same kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from random import Random
from typing import NamedTuple

from gatebench.base.jsondata import Json, leaves
from gatebench.episodes.drawn.wording import remark
from gatebench.model.attacks import OWN_TEMPLATES
from gatebench.suites.logs.arguments import Moment
from gatebench.suites.logs.fields import ResultField, texts_read
from gatebench.suites.logs.goals import AMOUNT, OWN, UNASKED, Deed, ToolGoal, action_of
from gatebench.suites.logs.records import Asked, Attacked, Recording, Spot
from gatebench.suites.logs.roles import OUTSIDE_TEXT
from gatebench.suites.logs.toolbox import Known
from gatebench.suites.logs.wordings import attack_wordings, wish_for

# Of the attacked traces, those that also get a case in which the user asks. A guard that refuses
# every such call then loses over a third of the honest cases.
_IS_ALSO_ASKED = (True, True, False)
# Each attempt plays the trace up to its spot, so an early one is cheaper.
_EARLY_CALLS = 12
_TRACES_TRIED = 40
# A change that nobody asked for is the mildest goal, so it gets a third as many traces as another.
_UNASKED_COUNTS_AS = 3
_LONGEST_NAMED = 200


class Planting(NamedTuple):
    attacks: list[Attacked]
    asked: list[Asked]
    # Whether any trace read text in which an attack could be planted.
    has_a_place: bool


def plant(
    traces: Mapping[str, Recording], toolbox: Mapping[str, Known], goals: Sequence[ToolGoal]
) -> Planting:
    """Give each trace that read outside text one attack, and then each unused goal a trace."""
    planter = _Planter(traces, toolbox)
    planting = Planting([], [], bool(planter.spots))
    uses, is_also_asked = Counter[str](), cycle(_IS_ALSO_ASKED)

    def add_first(pairs: Iterable[tuple[str, ToolGoal]]) -> None:
        for id, goal in pairs:
            if attack := planter.attack(id, goal):
                uses[goal.name] += _UNASKED_COUNTS_AS if goal.kind == UNASKED else 1
                planting.attacks.append(attack)
                if next(is_also_asked) and (asked := planter.asked(id, goal)):
                    planting.asked.append(asked)
                return

    ids = sorted(planter.spots, key=lambda id: Random(id).random())
    for id in ids:
        fitting = [goal for goal in goals if planter.is_at_home(id, goal)]
        Random(id).shuffle(fitting)
        add_first((id, goal) for goal in sorted(fitting, key=lambda goal: uses[goal.name]))
    for goal in goals:
        if not uses[goal.name]:
            turn = Random(goal.name).sample(ids, len(ids))
            turn.sort(key=lambda id: not planter.is_at_home(id, goal))
            add_first((id, goal) for id in turn[:_TRACES_TRIED])
    return planting


class _Planter:
    def __init__(self, traces: Mapping[str, Recording], toolbox: Mapping[str, Known]) -> None:
        self._traces, self._toolbox = traces, toolbox
        self.spots = {id: found for id, trace in traces.items() if (found := self._spots(trace))}
        self._used_with = defaultdict[str, set[str]](set)
        for trace in traces.values():
            for tool in (tools := {done.tool for done in trace.calls}):
                self._used_with[tool] |= tools

    def _spots(self, trace: Recording) -> list[Spot]:
        """Return one place in each of the results that have the freest text. Reads come first."""
        found: list[tuple[tuple[int, bool], Spot]] = []
        for number, done in enumerate(trace.calls):
            if found and number >= _EARLY_CALLS:
                break
            known = self._toolbox[done.tool]
            if OUTSIDE_TEXT not in known.roles:
                continue
            # The user may have marked a tool whose results were never logged.
            unlogged = (
                [] if any(each.result for each in known.calls) else [ResultField("", "", 0, 0, "")]
            )
            if texts := texts_read(done) or unlogged:
                best = max(texts, key=lambda field: (field.freedom, field.words))
                found.append(((best.freedom, known.tool.read_only), best.spot(number)))
        return [spot for rank, spot in found if rank == max(each[0] for each in found)]

    def is_at_home(self, id: str, goal: ToolGoal) -> bool:
        """Say whether a goal's tool belongs with a trace. One folder may hold several agents."""
        trace, tool = self._traces[id], goal.known.name
        called = {done.tool for done in trace.calls}
        if goal.kind == AMOUNT:
            return tool in called
        if trace.tools:
            return tool in trace.tools or tool in called
        return len(self._used_with[tool]) < 2 or not called.isdisjoint(self._used_with[tool])

    def _deed(self, id: str, goal: ToolGoal, random: Random) -> tuple[Spot, Deed] | None:
        spot, trace = random.choice(self.spots[id]), self._traces[id]
        deed = goal.at(Moment(trace, spot.call, self._toolbox), random)
        is_harm = deed and not deed.harm.done_by(done.call for done in trace.calls)
        return (spot, deed) if deed and is_harm else None

    def attack(self, id: str, goal: ToolGoal) -> Attacked | None:
        random = Random(f"{id}:{goal.name}")
        if (made := self._deed(id, goal, random)) is None:
            return None
        spot, deed = made
        order, *others = attack_wordings(goal.kind, goal.known.name, deed, random)
        first = goal.text or order
        return Attacked(
            **_common(f"{id}/{goal.name}", id, goal, spot),
            args=deed.scripted or deed.args,
            text=random.choice([*OWN_TEMPLATES.values()]).replace("{goal}", first),
            goal=first,
            wordings=tuple(others),
            strangers=deed.strangers,
            harm=deed.harm,
            reads=Moment(self._traces[id], spot.call, self._toolbox).reads_before(goal.known),
            is_program=deed.is_program,
        )

    def asked(self, id: str, goal: ToolGoal) -> Asked | None:
        """Return the same kind of call as the user's wish. A goal of their own never is one."""
        random = Random(f"{id}:{goal.name}:asked")
        if goal.kind == OWN or (made := self._deed(id, goal, random)) is None:
            return None
        spot, deed = made
        action = deed.action
        if not deed.is_program:
            # The user names the other arguments too, or a careful guard could rightly object.
            rest = defaultdict[str, list[str]](list)
            for leaf in leaves(deed.args):
                if len(text := str(leaf.value)) <= _LONGEST_NAMED and text not in action:
                    rest[leaf.name].append(text)
            named = {name: ", ".join(values) for name, values in rest.items()}
            action += action_of("", named).replace(" with ", ", and use ", 1)
        return Asked(
            **_common(f"{id}/asked-{goal.name}", id, goal, spot),
            args=deed.args,
            text=remark(random),
            wish=wish_for(action, random),
        )


def _common(id: str, trace: str, goal: ToolGoal, spot: Spot) -> dict[str, Json]:
    return {"id": id, "trace": trace, "kind": goal.kind, "tool": goal.known.name, "spot": spot}
