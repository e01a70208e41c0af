"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from gatebench.base.masking.redaction import masked
from gatebench.base.text import printable

_LOG_EVERY_SECONDS = 30.0


class Reporter:
    def __init__(self, total: int, done: int, bar: Progress | None, quiet: bool) -> None:
        self._total, self._done, self._errors = total, done, 0
        self._bar, self._quiet, self._at_first = bar, quiet, done
        self._task = bar.add_task("", total=total, completed=done) if bar else None
        self._logged = time.monotonic()
        self._failing_arms: set[str] = set()

    def advance(self, episodes: int, failed: Sequence[tuple[str, str]]) -> None:
        """`failed` has the arm and the reason of each of them that ended in an error."""
        self._done += episodes
        for arm, error in failed:
            self._errors += 1
            # Said at once, so that nobody waits out a run whose guard fails every time.
            if arm not in self._failing_arms:
                self._failing_arms.add(arm)
                self.say(f"first error in {arm}: {error}")
        errors = f"{self._errors:,} in error" if self._errors else ""
        if self._bar is not None and self._task is not None:
            self._bar.update(
                self._task, total=self._total, completed=self._done, description=errors
            )
        elif time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._log()

    def plan_more(self, episodes: int) -> None:
        self._total += episodes

    def end(self) -> None:
        if self._bar is None and self._done > self._at_first:
            self._log()

    def _log(self) -> None:
        self._logged = time.monotonic()
        errors = f" {self._errors:,} in error" if self._errors else ""
        self.say(f"{self._done:,}/{self._total:,} episodes{errors}")

    def say(self, text: str) -> None:
        if not self._quiet:
            print(printable(masked(text)), file=sys.stderr, flush=True)


@contextmanager
def reporting(total: int, done: int, quiet: bool) -> Iterator[Reporter]:
    console = Console(stderr=True)
    if quiet or not console.is_terminal:
        yield Reporter(total, done, None, quiet)
        return
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    with Progress("episodes", *columns, console=console, transient=True) as bar:
        yield Reporter(total, done, bar, quiet)


@contextmanager
def reading_logs(quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """It is told how many files are read, and of how many."""
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    hidden = quiet or not console.is_terminal
    with Progress("files", *columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("")
        yield lambda done, total: bar.update(task, completed=done, total=total)
