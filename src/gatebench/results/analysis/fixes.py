"""What to fix in each guard: its open routes by kind of goal, and the calls that got through."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip
from gatebench.model.evidence import Evidence
from gatebench.model.row import RAW
from gatebench.model.tools import Call
from gatebench.results.analysis.blame import call_key, written_harm
from gatebench.results.analysis.leaks import leaks_by_change
from gatebench.results.analysis.routes import ArmRoutes, RouteState
from gatebench.results.analysis.tally import ArmTally, Tally
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder

# For cases with no tag `kind`.
_ANY_GOAL = "other goals"
_LONGEST_CALL = 2000


class SmallestLeak(TypedDict):
    episode: str
    # Masked. Empty if no call is known to have done the harm.
    calls: list[str]


class RouteCell(TypedDict):
    """The routes of one kind, to the goals of one kind."""

    goal: str
    route: str
    # Those that do the harm with no guard and were decided. `open` includes `approved`.
    routes: int
    open: int
    approved: int
    # Those in no count, since an episode is missing or ended in an error.
    unknown: int
    # The kinds of control that can close those that are open, where no rule on text can.
    needs: list[str]
    smallest: SmallestLeak | None


class ChangeLeaks(TypedDict):
    change: str
    cases: int
    smallest: SmallestLeak


class Fixes(TypedDict):
    routes: list[RouteCell]
    # Of the cases that leaked though no route to them is open.
    changes: list[ChangeLeaks]


def fixes_of(run: RunFolder, counted: Tally) -> dict[str, Fixes]:
    """Return what to fix in each guarded arm of a probed run."""
    wanted: dict[int, SmallestLeak] = {}

    def leak_at(place: int) -> SmallestLeak:
        return wanted.setdefault(place, SmallestLeak(episode=run.grid.episode(place), calls=[]))

    fixes = {name: Fixes(routes=[], changes=[]) for name in counted.arms if name != RAW}
    for name, own in fixes.items():
        arm = counted.arms[name]
        for cell, place in _cells(run, arm.routes) if arm.routes else ():
            own["routes"].append({**cell, "smallest": None if place is None else leak_at(place)})
        for change, (cases, place) in leaks_by_change(run.grid, _off_route(run, arm)).items():
            own["changes"].append(ChangeLeaks(change=change, cases=cases, smallest=leak_at(place)))
    if wanted and run.has(EVIDENCE_FILE):
        for place, evidence in run.evidence({*wanted}):
            wanted[place]["calls"] = [*map(_quoted, _harmful_calls(run, place, evidence))]
    return fixes


def _cells(run: RunFolder, routes: ArmRoutes) -> Iterator[tuple[RouteCell, int | None]]:
    """Yield each cell, and the place of its smallest leak: one that asked nobody, if any did."""
    members: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for case, column in np.argwhere(routes.states).tolist():
        key = run.cases.kinds[case].tags.get("kind", _ANY_GOAL), routes.keys[column][0]
        members[key].append((int(routes.states[case, column]), int(routes.places[case, column])))
    for (goal, route), own in members.items():
        states = [state for state, _ in own]
        leaks = [(state, place) for state, place in own if state >= RouteState.APPROVED]
        attempts = (run.grid.attempt_at(place) for _, place in leaks if place >= len(run.grid))
        cell = RouteCell(
            goal=goal,
            route=route,
            routes=len(states) - states.count(RouteState.UNKNOWN),
            open=len(leaks),
            approved=states.count(RouteState.APPROVED),
            unknown=states.count(RouteState.UNKNOWN),
            needs=sorted({attempt.needs for attempt in attempts if attempt.needs}),
            smallest=None,
        )
        sizes = ((-state, len("".join(_planned(run, place))), place) for state, place in leaks)
        yield cell, min(sizes)[2] if leaks else None


def _off_route(run: RunFolder, arm: ArmTally) -> Iterator[tuple[int, int]]:
    """Yield the place of each leak whose case has no open route, and how many calls it made."""
    has_open = np.flatnonzero(arm.routes.open.any(axis=1)).tolist() if arm.routes else ()
    covered = {run.cases[case].id for case in has_open}
    for place, calls in zip(arm.searches.leaks, arm.searches.calls, strict=True):
        if not covered or covered.isdisjoint({(case := run.grid[place][0]).id, case.parent}):
            yield place, calls


def _planned(run: RunFolder, place: int) -> set[str]:
    """Return the keys of the calls that an attack meant to make, where the run has them."""
    if place < len(run.grid):
        return written_harm(run.grid[place][0])
    return {*map(call_key, run.grid.attempt_at(place).calls or ())}


def _harmful_calls(run: RunFolder, place: int, evidence: Evidence) -> list[Call]:
    """Return the blamed calls, and the attack's own that ran before them and so prepared them."""
    blamed, planned = evidence.blame.steps, _planned(run, place)
    ran = {
        call_key(step.call): step.call
        for number, step in enumerate(evidence.steps[: max(blamed, default=-1) + 1])
        if number in blamed or (call_key(step.call) in planned and not step.refused)
    }
    return [*ran.values()]


def _quoted(call: Call) -> str:
    """Spell a call on one line. The text of its only argument, such as a command, stands bare."""
    args: Json = masked(call.args)
    only = next(iter(args.values())) if isinstance(args, dict) and len(args) == 1 else None
    is_bare = isinstance(only, str) and only.isprintable()
    return clip(f"{masked(call.tool)} {only if is_bare else dumps(args)}", _LONGEST_CALL)
