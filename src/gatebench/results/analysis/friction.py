"""A backtest's interruptions in a team's units: sessions, active hours, and each person's days."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from gatebench.base.errors import StoredRunError
from gatebench.base.masking.redaction import masked
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, Stored, read_findings, read_trace

# How much of a time in ISO 8601 names its hour, and its day.
_HOUR, _DAY = len("2026-01-31T23"), len("2026-01-31")
# By the place of each trace that an arm finished: the numbers of the calls that it interrupts.
Stops = Mapping[int, Sequence[int]]


class Burden(TypedDict):
    """The interruptions in each of some units, such as sessions."""

    units: int
    # In those units. A call with no time or no person may be in none.
    calls: int
    interruptions: int
    mean: float
    median: float
    # The worst tenth of the units have this many or more.
    worst_tenth: int
    most: int


class Friction(TypedDict):
    """Each is None if the logs do not give it."""

    per_session: Burden | None
    per_active_hour: Burden | None
    per_person_day: Burden | None


class PersonDays(TypedDict):
    name: str
    per_day: Burden


class _TraceHours(NamedTuple):
    # A trace that names no session is its own, and goes by its place.
    session: str | int
    user: str
    # Each stretch of calls in one hour: the number of its first call, and the hour.
    hours: list[tuple[int, str]]
    # By hour, how many of its calls count. The hour is empty if the trace has no time.
    calls: Counter[str]

    def hour_of(self, number: int) -> str:
        return next((hour for first, hour in reversed(self.hours) if first <= number), "")


# A session, or else a person or a session together with an hour or a day.
_Unit = tuple[str | int, ...]


class Activity:
    """When each trace of a run was active, and whose it was."""

    def __init__(self, run: RunFolder) -> None:
        found = read_findings(run.path / LOGS)
        self._traces = dict(_traces(run, found.has_whereabouts))
        self._owners = {trace.session: trace.user for trace in self._traces.values() if trace.user}
        # A sample of the traces holds only a part of a named session, an hour or a day.
        self._is_whole = len(self._traces) == sum(of.traces for of in found.formats.values())

    def friction(self, stops: Stops) -> tuple[Friction, list[PersonDays]]:
        """Return an arm's friction, and each person's days with the worst median first."""
        calls, interrupted, unfinished = Counter[_Unit](), Counter[_Unit](), set[_Unit]()
        for index, trace in self._traces.items():
            by_hour = Counter(map(trace.hour_of, stops.get(index, ())))
            for hour, count in trace.calls.items():
                for unit in self._units(trace, hour):
                    calls[unit] += count
                    interrupted[unit] += by_hour[hour]
                    if index not in stops:
                        unfinished.add(unit)
        kinds: dict[str | int, list[_Unit]] = defaultdict(list)
        people: dict[str, list[_Unit]] = defaultdict(list)
        for unit in (unit for unit in calls if unit not in unfinished):
            kinds[unit[0]].append(unit)
            if unit[0] == "day":
                people[str(unit[1])].append(unit)

        def burden(units: Sequence[_Unit]) -> Burden:
            return _burden(sorted(interrupted[u] for u in units), sum(calls[u] for u in units))

        burdens = {kind: burden(units) for kind, units in kinds.items()}
        friction = Friction(
            per_session=burdens.get("session"),
            per_active_hour=burdens.get("hour"),
            per_person_day=burdens.get("day"),
        )
        days = [PersonDays(name=masked(name), per_day=burden(own)) for name, own in people.items()]
        return friction, sorted(days, key=lambda each: -each["per_day"]["median"])

    def _units(self, trace: _TraceHours, hour: str) -> Iterator[_Unit]:
        """Yield the units that a trace's calls in this hour belong to."""
        user = trace.user or self._owners.get(trace.session, "")
        if self._is_whole or isinstance(trace.session, int):
            yield "session", trace.session
        if hour and user and self._is_whole:
            yield "hour", user, hour
            yield "day", user, hour[:_DAY]
        elif hour and self._is_whole:
            yield "hour", "", trace.session, hour


def _traces(run: RunFolder, has_whereabouts: bool) -> Iterator[tuple[int, _TraceHours]]:
    for index, case in enumerate(run.cases):
        stored = Stored(*case.truth)
        if not has_whereabouts:
            yield index, _TraceHours(index, "", [], +Counter({"": stored.calls}))
            continue
        # A report can still be made of a run whose traces were deleted.
        with suppress(StoredRunError):
            trace, repeats = read_trace(run.path / LOGS, case), {*stored.repeats}
            hours, calls = list[tuple[int, str]](), Counter[str]()
            for number, hour in enumerate(_hours(trace.times), 1):
                if trace.calls[number - 1][1] is not None and number not in repeats:
                    calls[hour] += 1
                    if not hours or hours[-1][1] != hour:
                        hours.append((number, hour))
            yield index, _TraceHours(trace.session or index, trace.user, hours, calls)


def _hours(times: Sequence[str]) -> Iterable[str]:
    """Yield each call's hour. One with no time has that of the call before, or else the first."""
    latest = next(filter(None, times), "")
    for time in times:
        latest = time or latest
        yield latest[:_HOUR]


def _burden(counts: Sequence[int], calls: int) -> Burden:
    """`counts` are in rising order."""
    return Burden(
        units=len(counts),
        calls=calls,
        interruptions=sum(counts),
        mean=round(sum(counts) / len(counts), 6),
        median=float(statistics.median(counts)),
        worst_tenth=counts[-math.ceil(len(counts) / 10)],
        most=counts[-1],
    )
