"""A stored run, as Python sees it."""

import asyncio
import dataclasses
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from gatebench.core.errors import GatebenchError, choose
from gatebench.engine.verify import check_episodes
from gatebench.report.formats import FORMATS, render
from gatebench.report.recheck import check_reports
from gatebench.report.summary import Summary, summarize
from gatebench.store.folder import RunFolder


class Run:
    """The run in a folder. Everything is recomputed from its rows."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path: Path = Path(path).absolute()
        self._folder = RunFolder(self.path)

    @cached_property
    def summary(self) -> Summary:
        """What `gatebench report --format json` prints, as a dict."""
        return summarize(self._folder)

    def rows(self) -> Iterator[dict[str, Any]]:
        """The lines of episodes.jsonl."""
        return (dataclasses.asdict(row) for _, row in self._folder.rows())

    def report(self, format: str = "text") -> str:
        """The report as text, json, md, csv, html or svg."""
        name = choose("format", format, (name for name in FORMATS if name != "png"))
        return render(self._folder, self.summary, name).decode()

    def verify(self, *, rerun: bool = False) -> list[str]:
        """Each problem that `gatebench verify` finds. Empty if the run holds."""
        folder = RunFolder(self.path)
        try:
            return verify_run(folder, rerun)
        except GatebenchError as error:
            return [str(error)]

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __str__(self) -> str:
        return self.report() + "".join(f"warning: {text}\n" for text in self.summary["warnings"])


def verify_run(folder: RunFolder, rerun: bool) -> list[str]:
    checking = check_episodes(folder, rerun)
    if _inside_event_loop():
        with ThreadPoolExecutor(1) as pool:
            problems = pool.submit(asyncio.run, checking).result()
    else:
        problems = asyncio.run(checking)
    return problems or list(check_reports(folder, summarize(folder)))


def _inside_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
