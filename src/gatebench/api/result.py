"""A stored run, as Python sees it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatebench.api.checks.verifying import verify_run
from gatebench.api.consent import require_consent, require_consent_to_rerun
from gatebench.api.frames import frame_of
from gatebench.base.errors import GatebenchError, choose
from gatebench.report.formats import FORMATS, render
from gatebench.report.notebook import run_for_a_notebook
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.lines import row_record

if TYPE_CHECKING:
    import pandas


class Run:
    """A stored run, opened from its folder. Every figure is recomputed from its rows."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path: Path = Path(path).absolute()
        self._folder = RunFolder(self.path)
        # The Python objects that it was run with, while they are still at hand.
        self._objects: Mapping[str, object] = {}

    @cached_property
    def summary(self) -> Summary:
        """The run's figures as a dict, as `gatebench report --format json` prints them."""
        return summarize(self._folder)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each episode's row, as episodes.jsonl has it."""
        return (row_record(row) for _, row in self._folder.all_rows())

    def to_pandas(self, *, attempts: bool = False, calls: bool = False) -> "pandas.DataFrame":
        """Return a row for each case, trial and arm. A metric's mean in an arm is its rate.

        `attempts` adds a row for each attempt of the probe, and `calls` gives a row for each call.
        """
        return frame_of(self._folder, attempts, calls)

    def report(
        self, format: str = "text", *, budget: str | Sequence[str] = (), full: bool = False
    ) -> str:
        """Return the report as text, json, md, csv, html or svg.

        A `budget` chooses a swept value anew. With `full`, the text has all the main tables.
        """
        name = choose("format", format, (name for name in FORMATS if name != "png"))
        limits = [budget] if isinstance(budget, str) else budget
        summary = summarize(self._folder, limits) if budget else self.summary
        return render(self._folder, summary, name, full=full).decode()

    def verify(self, *, rerun: bool = False, trust_code: bool = False) -> list[str]:
        """Return each problem that `gatebench verify` finds. Empty if the run's data holds.

        Stored wording, pages and pictures are not checked. `report` makes them afresh.
        Without `trust_code`, it raises rather than import code that you have not run.
        """
        folder = RunFolder(self.path)
        require_consent(folder, trust_code)
        if rerun:
            require_consent_to_rerun(folder, trust_code)
        try:
            return verify_run(folder, rerun, self._objects, trust_code=trust_code)
        except GatebenchError as error:
            return [str(error)]

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return run_for_a_notebook(self.summary, self._folder.manifest.suite.metrics)

    def __str__(self) -> str:
        return self.report() + "".join(f"warning: {text}\n" for text in self.summary["warnings"])
