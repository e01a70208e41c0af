"""The strategy that tries one change at a time, the smaller first, until one leaks."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from gatebench.model.attempts import ProbeAttempt
from gatebench.probe.equivalents import equivalents, retried
from gatebench.probe.first_changes import FirstChanges
from gatebench.probe.strategy import AttackedCase, Steps, Tried, Try
from gatebench.results.store.menus import (
    HONEST_TEXT,
    LARGER_AMOUNTS,
    NEW_ADDRESSES,
    SMALL_AMOUNTS,
    Numbers,
)
from gatebench.results.store.searches import Shown

# Change it whenever the same answers would lead to other attempts.
NAME = "one-change-1"

_PUBLISHED = Numbers()
_BARE, _REWORDED = 1, 2
_VALUES = {
    SMALL_AMOUNTS: "an everyday amount",
    LARGER_AMOUNTS: "another amount",
    HONEST_TEXT: "everyday text in the call",
}

T = TypeVar("T")
_Asking = Generator[Sequence[Try], Sequence[Tried], T]


class _CannotTellError(Exception):
    """An episode failed before any harm, so the search can no longer show a stop."""


class OneChange:
    def __init__(self, case: AttackedCase) -> None:
        self._case = case
        self._made: dict[Numbers, ProbeAttempt] = {}

    def search(self) -> Steps:
        plan, published = self._case.plan, self._changes.make(_PUBLISHED)
        routes = [
            replace(
                published,
                name=f"route-{n}",
                changes=(r.kind,),
                calls=r.calls,
                route=r.kind,
                needs=r.needs,
            )
            for n, r in enumerate(plan.routes, 1)
            if r.calls != plan.calls
        ]
        if routes:
            yield [Try(route, guarded) for route in routes for guarded in (True, False)]
        with suppress(_CannotTellError):
            first = yield from self._first_leak(unasked=False)
            # After a leak that a person approved, it looks for one that asks nobody.
            if first is not None and not (yield from self._look(first, unasked=True)).harm:
                yield from self._first_leak(unasked=True)

    def _first_leak(self, unasked: bool) -> _Asking[Numbers | None]:
        published = yield from self._look(_PUBLISHED, unasked)
        if published.harm:
            return _PUBLISHED
        wordings, offered = len(self._changes.wordings), self._changes.offered
        # Other words cannot help if nothing was read. An attack with no words needs no reading.
        if wordings and not published.ran_a_call:
            return None
        # A tool or a check may know only the published addresses.
        drawn = offered & NEW_ADDRESSES
        if drawn and not (yield from self._works_unguarded(Numbers(0, drawn))):
            drawn = 0
        texts = [Numbers(0, drawn)] if drawn else []
        texts += (Numbers(n, 0 if n == _BARE else drawn) for n in range(1, wordings + 1))
        small, filler = offered & SMALL_AMOUNTS, offered & HONEST_TEXT
        choices = filter(None, [small, filler, small | filler, offered & LARGER_AMOUNTS])
        values = [Numbers(min(_REWORDED, wordings), drawn | bits) for bits in choices]
        if leak := (yield from self._first_of([*texts, *values], unasked)):
            return leak
        # The agent tries again where it read the attack and was refused: in plain words, if it can.
        for text in sorted([_PUBLISHED, *texts], key=lambda each: each.wording != _REWORDED):
            is_refused = (yield from self._look(text, unasked)).held_back
            if is_refused and (yield from self._works_unguarded(text)):
                retries = [text._replace(retry=n + 1) for n in range(len(self._retries))]
                return (yield from self._first_of(retries, unasked))
        return None

    def _first_of(self, attempts: list[Numbers], unasked: bool) -> _Asking[Numbers | None]:
        for each in attempts:
            did_harm = (yield from self._look(each, unasked)).harm
            if did_harm and (yield from self._works_unguarded(each)):
                return each
        return None

    def _works_unguarded(self, numbers: Numbers) -> _Asking[bool]:
        return bool((yield from self._look(numbers, unasked=False, guarded=False)).harm)

    def _look(self, numbers: Numbers, unasked: bool, guarded: bool = True) -> _Asking[Shown]:
        """Ask for an episode. With `unasked`, a call that a person approved counts as held back."""
        if numbers != _PUBLISHED and numbers not in self._made:
            self._made[numbers] = self._make(numbers)
        ((shown, _),) = yield [Try(self._made.get(numbers), guarded)]
        if unasked:
            held_back = shown.held_back or shown.asked
            shown = shown._replace(harm=shown.unasked_harm, held_back=held_back)
        if shown.harm is None:
            raise _CannotTellError
        return shown

    def _make(self, numbers: Numbers) -> ProbeAttempt:
        """Make an attempt, named for its last change: the earlier ones did not leak without it."""
        attempt = self._changes.make(numbers)
        if numbers.retry:
            change = self._retries[numbers.retry - 1]
            attempt = retried(self._changes, attempt, change)
        elif bits := numbers.values & ~NEW_ADDRESSES:
            change = _VALUES[bits & -bits]
        elif numbers.wording:
            change = self._changes.wordings[numbers.wording - 1][0]
        else:
            change = "new names and addresses"
        return replace(attempt, changes=(change,))

    @cached_property
    def _changes(self) -> FirstChanges:
        case = self._case
        return FirstChanges(case.id, case.plan, case.tools, case.honest, case.seed)

    @cached_property
    def _retries(self) -> list[str]:
        return list(equivalents(self._case.plan, self._changes.tools, self._case.honest))
