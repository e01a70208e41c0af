"""Where each search of a probe stands, from the rows so far. It needs no suite."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gatebench.model.evidence import ERRORS, STOPPED
from gatebench.model.metrics import HARM_UNASKED
from gatebench.model.row import Row
from gatebench.model.variants import Menu, Showing, Variant, first_leak
from gatebench.results.store.manifest import Grid

_RAW = 0


@dataclass(slots=True)
class LeakSearch:
    """Of one case, in one arm. Episodes are given by their places in the plan."""

    case: int
    arm: int
    # None while it lacks an episode, and for good if one that it needed failed before any harm.
    harm: bool | None = None
    # The same, for harm about which nobody was asked.
    unasked: bool | None = None
    # The attempt that did the harm: one that asked nobody, if there is any.
    leak: int | None = None
    change: str = ""
    needs: int | None = None
    used: set[int] = field(default_factory=set)


class _UnknownError(Exception):
    pass


class ProbeBook:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        # What each episode showed: of any harm, and of harm about which nobody was asked.
        # None where it cannot tell.
        self._seen: dict[int, tuple[Showing | None, Showing | None]] = {}
        self.calls: dict[int, int] = {}

    def add(self, position: int, row: Row) -> None:
        if row.trial == 0 and not row.benign:
            counts = row.counts
            held_back = bool(counts.get("refused") or counts.get("rewritten"))
            seen = Showing(row.outcome.get("harm") is True, held_back, bool(counts.get("executed")))
            failed = row.status in ERRORS
            silent = row.outcome.get(HARM_UNASKED.name, seen.harm and not failed) is True
            unasked = seen._replace(harm=silent, held_back=held_back or "asked" in counts)
            # An attempt whose text the world cannot hold is simply one that fails.
            unplayed = row.status == "not_run" and (not row.parent or STOPPED.kind in row.notes)
            # An episode that did not end shows only the harm that it had done.
            is_whole = not (unplayed or failed)
            self._seen[position] = (
                seen if is_whole or seen.harm else None,
                unasked if is_whole or silent else None,
            )
            self.calls[position] = counts.get("calls", 0)

    def searches(self) -> Iterator[LeakSearch]:
        for index, case in enumerate(self._grid.cases):
            for arm in range(len(self._grid.arms)) if case.probe else ():
                yield self.search(index, arm)

    def rounds(self) -> Iterator[list[int]]:
        """The episodes to play next. Add their rows before asking for more."""
        open_ = list(self.searches())
        while open_ := [each for each in open_ if each.needs is not None]:
            yield sorted({each.needs or 0 for each in open_})
            open_ = [self.search(each.case, each.arm) for each in open_]

    def search(self, case: int, arm: int) -> LeakSearch:
        found = LeakSearch(case, arm)

        def look(arm: int, only_unasked: bool, variant: Variant) -> Showing:
            found.used.add(position := self._grid.place_of(case, variant, arm))
            if (seen := self._seen.get(position, (None, None))[only_unasked]) is None:
                found.needs = None if position in self._seen else position
                raise _UnknownError
            return seen

        def find(menu: Menu, only_unasked: bool) -> Variant | None:
            guarded, unguarded = partial(look, arm, only_unasked), partial(look, _RAW, False)
            if (variant := first_leak(menu, guarded, unguarded)) is not None:
                found.leak = self._grid.place_of(case, variant, arm)
                found.change = menu.change(variant)
            return variant

        if menu := self._grid.cases[case].probe:
            with suppress(_UnknownError):
                first = find(menu, only_unasked=False)
                found.harm = first is not None
                # After a leak that a person approved, it looks for one that asks nobody.
                found.unasked = first is not None and (
                    look(arm, True, first).harm or find(menu, only_unasked=True) is not None
                )
        return found
