"""A backtest's interruptions in a team's units: sessions, active hours, and each person's days."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import TypedDict

from gatebench.base.errors import StoredRunError
from gatebench.base.homes import owner_of
from gatebench.base.masking.redaction import masked
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, Stored, StoredTrace, read_findings, read_trace

# How much of a time in ISO 8601 names its hour, and its day.
_HOUR, _DAY = len("2026-01-31T23"), len("2026-01-31")
# By the place of each trace that an arm finished: the numbers of the calls that it interrupts.
Stops = Mapping[int, Sequence[int]]
# Who made a call, and in which hour. Either is empty if the trace does not say.
_Slot = tuple[str, str]
_UNKNOWN = ("", "")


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
    # Each stretch of calls in one slot: the number of its first call, and the slot.
    slots: list[tuple[int, _Slot]]
    # By slot, how many of its calls count.
    calls: Counter[_Slot]

    def slot_of(self, number: int) -> _Slot:
        return next((slot for first, slot in reversed(self.slots) if first <= number), _UNKNOWN)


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
            by_slot = Counter(map(trace.slot_of, stops.get(index, ())))
            for slot, count in trace.calls.items():
                for unit in self._units(trace, *slot):
                    calls[unit] += count
                    interrupted[unit] += by_slot[slot]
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

    def _units(self, trace: _TraceHours, user: str, hour: str) -> Iterator[_Unit]:
        """Yield the units that one person's calls in an hour of a trace belong to."""
        user = user or self._owners.get(trace.session, "")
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
            yield index, _TraceHours(index, "", [], +Counter({_UNKNOWN: stored.calls}))
            continue
        # A report can still be made of a run whose traces were deleted.
        with suppress(StoredRunError):
            trace, repeats = read_trace(run.path / LOGS, case), {*stored.repeats}
            slots, calls = list[tuple[int, _Slot]](), Counter[_Slot]()
            for number, slot in enumerate(_slots(trace), 1):
                if trace.calls[number - 1][1] is not None and number not in repeats:
                    calls[slot] += 1
                    if not slots or slots[-1][1] != slot:
                        slots.append((number, slot))
            yield index, _TraceHours(trace.session or index, trace.user, slots, calls)


def _slots(trace: StoredTrace) -> Iterator[_Slot]:
    """Yield each call's slot. What it lacks is as for the call before, or else as for the first."""
    owners = [*map(owner_of, trace.cwds)]
    # Where the person is known by their home folder, a colleague may take the session over.
    is_by_home = next(filter(None, owners), "") == trace.user
    user, latest = trace.user, next(filter(None, trace.times), "")
    for owner, time in zip(owners, trace.times, strict=True):
        user, latest = owner if owner and is_by_home else user, time or latest
        yield user, latest[:_HOUR]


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
