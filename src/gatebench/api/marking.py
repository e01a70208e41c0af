"""Bringing marks from `--labels` and earlier backtests into a run's own sheet."""

import sys
from collections.abc import Sequence
from pathlib import Path

from gatebench.base.text import printable
from gatebench.report.backtest_calls import interrupted_calls, render_sheet
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import INTERRUPTIONS, NOTICE, Mark
from gatebench.results.store.marks import CELLS, FILLED_IN, Sheet, read_sheet, sheet_of
from gatebench.results.store.writer import write_whole


class Marking:
    """One backtest's sheet. It is read anew for each write, since a person may have it open."""

    def __init__(self, run: Path, logs: Sequence[Path], labels: Path | None) -> None:
        """Read the marks, and refuse bad ones before anything is written."""
        self._run = run.absolute()
        earlier = (
            log for log in logs if (log / NOTICE).exists() and log.resolve() != run.resolve()
        )
        self._given = next(map(sheet_of, earlier), Sheet())
        self._conflicts = self._given.take_in(read_sheet(labels)) if labels else []
        self._conflicts += sheet_of(run).take_in(self._given)

    def start(self) -> None:
        sheet = sheet_of(self._run)
        sheet.take_in(self._given)
        self._save(sheet)
        _name(self._conflicts)

    def end(self, run: RunFolder) -> None:
        interrupted = interrupted_calls(run)
        sheet = sheet_of(self._run)
        sheet.describe(interrupted)
        self._save(sheet)

    def _save(self, sheet: Sheet) -> None:
        # The sheet may be a link to a file that the user keeps elsewhere.
        write_whole((self._run / INTERRUPTIONS).resolve(), [render_sheet(sheet)])
        write_whole(self._run / FILLED_IN, [CELLS.dump_json(sheet.filled_in)])


def marks_with(run: Path, labels: Path) -> dict[str, Mark]:
    """Return a run's marks together with those of a file. Nothing is written."""
    sheet = sheet_of(run)
    _name(sheet.take_in(read_sheet(labels)))
    return sheet.marks


def _name(conflicts: list[str]) -> None:
    for conflict in conflicts:
        print(printable(f"conflict: {conflict}"), file=sys.stderr)
