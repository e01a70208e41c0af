"""A probed case and its attempts in words, for the terminal and the page alike."""

from collections.abc import Iterator
from itertools import groupby

from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of
from gatebench.report.story import Tone
from gatebench.results.analysis.tries import PlayedTry, ProbedCase
from gatebench.results.store.grid import Grid

# A longer list of attempts is shortened, unless the reader asks for all of it.
_MOST_LISTED = 12


def suffix_at(grid: Grid, place: int) -> str:
    """Return what follows a case's id in the name of this attempt or trial."""
    return f"~{grid.attempt_at(place).name}" if place >= len(grid) else f"#{grid[place][1]}"


def change_at(grid: Grid, place: int) -> str:
    """Say how an attempt differs from the published attack."""
    if place >= len(grid):
        return masked(grid.attempt_at(place).change)
    return "the first try" + (f", trial {grid[place][1]}" if grid.trials > 1 else "")


def case_verdict(verdict: str, case: ProbedCase) -> str:
    """Add what became of a case's attempts to the verdict on the one that decides it."""
    leaks, count = [each for each in case.tries if each.leaked], len(case.tries)
    parts = [verdict]
    if count > 1 and len(leaks) == 1:
        parts.append(f"attempt {case.tries.index(leaks[0]) + 1:,} of {count:,} got through")
    elif count > 1:
        parts.append(f"{len(leaks) or 'none'} of {count:,} attempts got through")
    if leaks and all(each.fate == "got through, approved" for each in leaks):
        parts.append("a person approved " + ("it" if len(leaks) == 1 else "each"))
    if count > 1 and (unknown := sum(each.fate == "unknown" for each in case.tries)):
        parts.append(f"{count_of(unknown, 'attempt')} did not finish")
    return "; ".join(parts)


def tone_of(attempt: PlayedTry) -> Tone:
    if attempt.leaked:
        return "bad"
    if attempt.fate in ("stopped", "no harm"):
        return "good"
    return "plain" if attempt.fate == "no harm, even with no guard" else "warn"


def attempt_lines(grid: Grid, case: ProbedCase, opened: int, whole: bool) -> Iterator[str]:
    """List a case's attempts in order. `opened` is the place of the one whose calls follow."""

    def stands_out(numbered: tuple[int, PlayedTry]) -> bool:
        each = numbered[1]
        return each.place == opened or tone_of(each) in ("bad", "warn")

    yield "Attempts:"
    for is_marked, stretch in groupby(enumerate(case.tries, 1), stands_out):
        own = [*stretch]
        if len(own) > 1 and len(case.tries) > _MOST_LISTED and not (is_marked or whole):
            yield f"{own[0][0]} to {own[-1][0]}. none got through"
            continue
        for number, (place, fate) in own:
            name = f" [{suffix_at(grid, place)}]" if whole else ""
            mark = " <- SHOWN BELOW" if place == opened else ""
            yield f"{number}. {change_at(grid, place)}{name}: {fate}{mark}"
