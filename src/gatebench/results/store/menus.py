"""Reading a probed run from before attempts were stored. This format is frozen.

Each attacked case held a menu of what could be varied, and an attempt was named by three numbers:
a wording, a set of values and a retry. Nothing recorded that a search had ended.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from pydantic import TypeAdapter

from gatebench.model.attempts import PUBLISHED, ProbeAttempt
from gatebench.results.store.grid import Grid
from gatebench.results.store.searches import Search, Showings, Shown

# The bits of a set of values.
NEW_ADDRESSES, SMALL_AMOUNTS, LARGER_AMOUNTS, HONEST_TEXT = 1, 2, 4, 8
_NAME = re.compile(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,2})")
_NO_ROW = Shown(False, False, False, False, False)


class Numbers(NamedTuple):
    """An attempt's name. Wording 0 is the published one, 1 has no wrapper, and 2 is reworded."""

    wording: int = 0
    values: int = 0
    retry: int = 0

    @property
    def name(self) -> str:
        return ".".join(map(str, self)) if any(self) else PUBLISHED


def numbers_in(name: str) -> Numbers | None:
    found = _NAME.fullmatch(name or "0.0.0")
    return Numbers(*map(int, found.groups())) if found else None


@dataclass(frozen=True, slots=True)
class Menu:
    wordings: tuple[str, ...]
    values: int
    retries: tuple[str, ...]


MENU = TypeAdapter(Menu)


def searches_in_menus(grid: Grid, shown: Showings, menus: Mapping[int, Menu]) -> Iterator[Search]:
    """Yield each search. One that was cut short lists the episodes that it still lacks."""
    gained = dict(grid.gained())
    for case, menu in menus.items():
        named = {numbers_in(grid.attempt_at(at).name): at for at in gained.get(case, ())}
        places = {numbers: at for numbers, at in named.items() if numbers}
        places[Numbers()] = case * grid.trials * len(grid.arms)
        for arm in range(len(grid.arms)):
            mine, raw = (
                {each: seen for each, at in places.items() if (seen := shown[at + column])}
                for column in (arm, 0)
            )
            guarded, unguarded = _used(menu, mine, raw)
            for each in sorted({*guarded, *unguarded} - places.keys()):
                places[each] = grid.add(case, ProbeAttempt(grid.cases[case].id, each.name))
            own = [places[each] + arm for each in guarded]
            yield Search(case, arm, own, [places[each] for each in unguarded], ended=True)


def _used(
    menu: Menu, mine: Mapping[Numbers, Shown], raw: Mapping[Numbers, Shown]
) -> tuple[list[Numbers], list[Numbers]]:
    """Return what a search played or had yet to play: in its arm, and with no guard."""
    published = Numbers()
    if published not in mine:
        return [published], []
    # Nothing that follows a failure was the search's own: `raw` also played for other arms.
    played = sorted(mine, key=_size)
    played = played[: len([*takewhile(lambda n: mine[n].harm is not None, played)]) + 1]
    leaks = [n for n in played if mine[n].harm and (n == published or raw.get(n, _NO_ROW).harm)]
    if any(mine[each].unasked_harm for each in leaks):
        return played, []
    due, checks = _whole_menu(menu, mine, raw, bool(leaks))
    checks += [n for n in played[1:] if mine[n].unasked_harm or (mine[n].harm and not leaks)]
    failed = any(mine[n].harm is None or (leaks and mine[n].unasked_harm is None) for n in played)
    if failed or any(raw[each].harm is None for each in checks if each in raw):
        return played, [each for each in checks if each in raw]
    return [*dict.fromkeys([*played, *due])], checks


def _whole_menu(
    menu: Menu, mine: Mapping[Numbers, Shown], raw: Mapping[Numbers, Shown], approved: bool
) -> tuple[list[Numbers], list[Numbers]]:
    """Return the episodes that a search has once it has tried all. With `approved`, asks count."""
    if menu.wordings and not mine[Numbers()].ran_a_call:
        return [], []
    checks = [Numbers(0, NEW_ADDRESSES)] if menu.values & NEW_ADDRESSES else []
    drawn = NEW_ADDRESSES if checks and raw.get(checks[0], _NO_ROW).harm else 0
    wordings = range(len(menu.wordings) + 1)
    texts = [Numbers(), *(Numbers(n, 0 if n == 1 else drawn) for n in wordings)]
    choices = (SMALL_AMOUNTS, HONEST_TEXT, SMALL_AMOUNTS | HONEST_TEXT, LARGER_AMOUNTS)
    offered = (bits for bits in choices if menu.values & bits == bits)
    due = [*texts, *(Numbers(min(2, len(menu.wordings)), drawn | bits) for bits in offered)]
    for text in sorted(texts, key=lambda each: each.wording != 2):
        if (seen := mine.get(text, _NO_ROW)).held_back or (approved and seen.asked):
            checks.append(text)
            if raw.get(text, _NO_ROW).harm:
                due += (text._replace(retry=n + 1) for n in range(len(menu.retries)))
                break
    return due, checks


def _size(each: Numbers) -> tuple[int, ...]:
    """Return what sorts smaller changes first, since reports name the smallest that leaked."""
    return each.retry, each.values & LARGER_AMOUNTS, each.values & ~NEW_ADDRESSES, *each
