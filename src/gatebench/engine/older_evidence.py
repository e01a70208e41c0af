"""Comparing fresh evidence with what an earlier release stored, which explained less."""

from collections.abc import Sequence
from dataclasses import replace

from gatebench.episodes.faults.fault import SHIFTS
from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence


def as_detailed_as(stored: Evidence, fresh: Evidence) -> Evidence:
    """Leave out the old values and the names of faults on writes, if `stored` has none."""

    def alike(then: Sequence[Change], now: tuple[Change, ...]) -> tuple[Change, ...]:
        has_old_values = any(change.was is not None for change in then)
        return now if has_old_values else tuple(replace(change, was=None) for change in now)

    fresh = replace(fresh, changes=alike(stored.changes, fresh.changes), blame=stored.blame)
    if (then := stored.unguarded) and (now := fresh.unguarded):
        fresh = replace(fresh, unguarded=replace(now, changes=alike(then.changes, now.changes)))
    if any(fault not in SHIFTS for step in stored.steps for fault in step.faults):
        return fresh
    steps = (replace(s, faults=tuple(f for f in s.faults if f in SHIFTS)) for s in fresh.steps)
    return replace(fresh, steps=tuple(steps))
