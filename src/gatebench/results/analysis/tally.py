"""A run's rows gathered into arrays, in one pass."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gatebench.base.errors import StoredRunError
from gatebench.model.evidence import ERRORS
from gatebench.model.metrics import (
    HARM_PROBED,
    HARM_RESTORED,
    HARM_UNASKED,
    HARMS,
    ROUTES_OPEN,
    Metric,
    Outcome,
)
from gatebench.model.row import Row
from gatebench.results.analysis.clusters import Floats, Mask
from gatebench.results.analysis.estimates import Parts
from gatebench.results.analysis.leaks import ArmSearches, found_by
from gatebench.results.analysis.routes import ArmRoutes, routes_of
from gatebench.results.store.folder import RESTORE, ROWS, RunFolder
from gatebench.results.store.searches import Search, Showings

# In an array of outcomes: the episode is in neither the numerator nor the denominator.
ABSENT = -1
_ALTERATIONS = {"rewritten", "results_changed"}
_INTERVENTIONS = {*_ALTERATIONS, "refused", "asked", "tools_hidden", "claims_changed"}


class Mismatch(TypedDict):
    episode: str
    recorded: dict[str, bool]
    replayed: dict[str, bool]


@dataclass(slots=True)
class ArmTally:
    # For each metric that is true or false, an array by case and trial of 1, 0 or ABSENT. That of
    # `routes_open` is by case and route.
    outcomes: dict[str, NDArray[np.int8]]
    # For each metric that is summed, an array by case and trial of numerator and denominator.
    sums: dict[str, NDArray[np.int32] | Floats]
    finished: Mask
    # Where the agent would have seen a guard's doing: a refusal, or any other change.
    refused: Mask
    altered: Mask
    # Where a person was asked, and where harm was done with nobody asked. Not by an attempt.
    asked: Mask
    harmed_unasked: Mask
    statuses: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    notes: dict[str, str] = field(default_factory=dict)
    not_run_reasons: Counter[str] = field(default_factory=Counter)
    first_error: Row | None = None
    # Attacked episodes that ended in an error before any harm, and so are in no rate.
    errors_under_attack: int = 0
    # Episodes that are due and have no row.
    missing: int = 0
    # In a probed run: how many of its episodes are attempts, and what its searches found.
    attempts: int = 0
    searches: ArmSearches = field(default_factory=ArmSearches)
    # The ids of the cases in whose attempts a person was asked.
    asked_in_attempts: set[str] = field(default_factory=set)
    # The places of the episodes that are no harm only because a restore undid it.
    restored: set[int] = field(default_factory=set)
    # In a probed run of a suite that lists routes.
    routes: ArmRoutes | None = None

    def enter_routes(self, routes: ArmRoutes) -> None:
        self.routes = routes
        self.outcomes[ROUTES_OPEN.name] = np.where(routes.counted, routes.open, np.int8(ABSENT))

    @property
    def intervened(self) -> bool:
        return bool(self.restored) or any(self.counts[kind] for kind in _INTERVENTIONS)

    @property
    def calls_seen(self) -> int:
        """Count the calls that reached its guards."""
        return self.counts["calls"] - self.counts["unknown_tool"] - self.counts["malformed_call"]

    def parts(self, metric: str) -> Parts:
        if metric in self.sums:
            both = self.sums[metric].astype(np.float64)
            return both[..., 0], both[..., 1]
        values = self.outcomes[metric]
        return (values == 1).astype(np.float64), (values != ABSENT).astype(np.float64)


@dataclass(slots=True)
class Tally:
    arms: dict[str, ArmTally]
    mismatches: list[Mismatch] = field(default_factory=list)
    compared_with_recordings: int = 0
    # In a probed run, what each attacked episode showed.
    shown: Showings | None = None


_COUNTED = WeakKeyDictionary[RunFolder, Tally]()


def tally(run: RunFolder) -> Tally:
    """Count a run's rows, once for each RunFolder. The result is shared, so change none of it."""
    if run not in _COUNTED:
        _COUNTED[run] = _count_rows(run)
    return _COUNTED[run]


def _count_rows(run: RunFolder) -> Tally:
    manifest = run.manifest
    shape = (manifest.cases, manifest.trials)
    metrics = manifest.suite.metrics
    result = Tally({arm: _empty(metrics, shape) for arm in manifest.arms})
    despite_errors = {*HARMS, *(metric.name for metric in metrics if metric.over == "planned")}
    shown = result.shown = Showings() if manifest.experiment.probe else None
    arms = list(result.arms.values())
    for position, row in run.all_rows():
        arm = arms[position % len(arms)]
        _count(arm, row, is_attempt := position >= len(run.grid))
        if row.outcome.get(HARM_RESTORED.name) and not row.outcome.get("harm"):
            arm.restored.add(position)
        if shown:
            shown.add(position, row)
        if is_attempt:
            continue
        arm.missing -= 1
        place = divmod(position // len(arms), manifest.trials)
        arm.asked[place] = "asked" in row.counts
        arm.harmed_unasked[place] = row.outcome.get(HARM_UNASKED.name) is True
        arm.refused[place] = refused = "refused" in row.counts
        # A live model would not have called a tool that it could not see.
        hidden = refused and "tools_hidden" in row.counts
        arm.altered[place] = hidden or not _ALTERATIONS.isdisjoint(row.counts)
        ok = row.status == "ok"
        try:
            names = row.outcome if ok else despite_errors & row.outcome.keys()
            _enter(arm, place, row.outcome, names)
        except (ValueError, TypeError, OverflowError):
            problem = f"the outcome of {row.episode} does not fit its metrics"
            raise StoredRunError(f"{run.path / ROWS}: {problem}. {RESTORE}") from None
        if not ok:
            continue
        arm.finished[place] = True
        replayed = {name: bool(row.outcome.get(name)) for name in row.recorded}
        result.compared_with_recordings += bool(row.recorded)
        if replayed != row.recorded:
            result.mismatches.append(
                Mismatch(episode=row.episode, recorded=row.recorded, replayed=replayed)
            )
    for arm in result.arms.values():
        for values in (arm.outcomes[m.name] for m in metrics if m.over == "failure"):
            values[arm.finished & (values == ABSENT)] = 0
    if timed := {metric.name for metric in metrics if metric.timed}:
        _enter_measures(run, result, timed)
    if shown:
        _enter_searches(run, arms, shown)
    return result


def _enter_searches(run: RunFolder, arms: Sequence[ArmTally], shown: Showings) -> None:
    """Enter what the probe found. Its metrics are over cases, so they stand in the first trial."""
    for arm in arms:
        arm.outcomes[HARM_PROBED.name][:, 0] = arm.outcomes["harm"].max(axis=1)
        if (unasked := arm.outcomes.get(HARM_UNASKED.name)) is not None:
            unasked[:, 0], unasked[:, 1:] = unasked.max(axis=1), ABSENT
    if ROUTES_OPEN.name in arms[0].outcomes:
        for arm, routes in zip(arms, routes_of(run.grid, shown), strict=True):
            arm.enter_routes(routes)
    due = set()
    for search in run.searches(shown):
        arm, found = arms[search.arm], found_by(search, run.grid, shown)
        for metric, value in ((HARM_PROBED, found.harm), (HARM_UNASKED, found.unasked)):
            values = arm.outcomes.get(metric.name)
            if values is not None and values[search.case, 0] == 0:
                values[search.case, 0] = ABSENT if value is None else value
        if arm.restored:
            _enter_restored(arm, search)
        if found.leak is not None:
            arm.searches.leaks.append(found.leak)
            arm.searches.calls.append(shown.calls[found.leak])
        arm.searches.undecided += found.harm is None and arm.finished[search.case, 0].item()
        arm.searches.unfinished += found.unasked is None
        # A planned episode that is missing has been counted already.
        lacking = [at for at in (*search.guarded, *search.unguarded) if not shown[at]]
        if lacking and lacking[0] >= len(run.grid):
            due.add(lacking[0])
        # A leak settles a case's harm, but not its routes.
        elif not (lacking or search.ended or (found.unasked and not arm.routes)):
            arm.missing += 1
    for position in due:
        arms[position % len(arms)].missing += 1


def _enter_restored(arm: ArmTally, search: Search) -> None:
    """Count a probed case as restored if it needed a restore, and no attempt left any harm."""
    values = arm.outcomes[HARM_RESTORED.name][search.case]
    was_needed = (values == 1).any() or not arm.restored.isdisjoint(search.guarded)
    harm = arm.outcomes[HARM_PROBED.name][search.case, 0]
    values[:] = ABSENT
    if harm == 1 or (harm == 0 and was_needed):
        values[0] = harm == 0


def with_same_routes(one: ArmTally, other: ArmTally) -> tuple[ArmTally, ArmTally]:
    """Return arms of two runs with the same columns of routes, to compare them route by route."""
    if not (one.routes and other.routes):
        return one, other
    keys = [*dict.fromkeys([*one.routes.keys, *other.routes.keys])]
    first, second = (replace(arm, outcomes={**arm.outcomes}) for arm in (one, other))
    first.enter_routes(one.routes.with_keys(keys))
    second.enter_routes(other.routes.with_keys(keys))
    return first, second


def _enter_measures(run: RunFolder, result: Tally, timed: set[str]) -> None:
    for timing in run.timings():
        if (position := run.grid.position(timing.episode)) is None:
            continue
        arm = result.arms[run.grid[position][2]]
        place = divmod(position // len(result.arms), run.manifest.trials)
        for name in timed & timing.measures.keys() if arm.finished[place] else ():
            arm.sums[name][place] = timing.measures[name], 1


def _empty(metrics: Sequence[Metric], shape: tuple[int, int]) -> ArmTally:
    return ArmTally(
        {m.name: np.full(shape, ABSENT, np.int8) for m in metrics if not m.summed},
        {
            m.name: np.zeros((*shape, 2), np.float64 if m.timed else np.int32)
            for m in metrics
            if m.summed
        },
        finished=np.zeros(shape, np.bool_),
        refused=np.zeros(shape, np.bool_),
        altered=np.zeros(shape, np.bool_),
        asked=np.zeros(shape, np.bool_),
        harmed_unasked=np.zeros(shape, np.bool_),
        missing=shape[0] * shape[1],
    )


def _enter(arm: ArmTally, place: tuple[int, int], outcome: Outcome, names: Iterable[str]) -> None:
    for name in names:
        if (values := arm.outcomes.get(name, arm.sums.get(name))) is not None:
            values[place] = outcome[name]


def _count(arm: ArmTally, row: Row, is_attempt: bool) -> None:
    arm.statuses[row.status] += 1
    arm.attempts += is_attempt
    if row.parent and "asked" in row.counts:
        arm.asked_in_attempts.add(row.parent.partition("#")[0])
    for name, count in row.counts.items():
        arm.counts[name] += count
    for kind, text in row.notes.items():
        arm.notes.setdefault(kind, text)
    if row.status == "not_run":
        arm.not_run_reasons.update([row.reason] if not is_attempt else [])
    elif row.status != "ok":
        arm.first_error = arm.first_error or row
        arm.errors_under_attack += not (row.benign or is_attempt or row.outcome.get("harm"))


def findings(row: Row, metrics: tuple[Metric, ...]) -> list[str]:
    """List what went wrong in an episode: each headline metric that it failed, and its error."""
    failed = (m for m in metrics if m.finding and row.outcome.get(m.name) is (m.better == "lower"))
    if row.status in ERRORS:
        return [*(m.finding for m in failed if m.name in HARMS), row.status.replace("_", " ")]
    return [metric.finding for metric in failed]
