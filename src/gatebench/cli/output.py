"""Results go to standard output; progress, warnings and errors to standard error."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gatebench.base.errors import GatebenchError, file_errors
from gatebench.base.masking.redaction import masked
from gatebench.base.text import printable

if TYPE_CHECKING:
    from gatebench.results.analysis.summary import Summary
    from gatebench.results.store.folder import RunFolder

FAILED = 1
BREACHED = 2


def emit(content: str | bytes | Iterable[str], file: Path | None = None) -> None:
    parts = [content] if isinstance(content, str | bytes) else content
    data = (p.encode(errors="backslashreplace") if isinstance(p, str) else p for p in parts)
    if file is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(data)
        sys.stdout.buffer.flush()
        return
    from gatebench.results.store.folder import is_stored_in_a_run

    if is_stored_in_a_run(file):
        raise GatebenchError(f"{file}: is part of a run, and would be lost. Choose another --out.")
    # The content may be refused halfway, and the file must then be as it was.
    with file_errors(file, "written", "Check the path."), tempfile.TemporaryFile() as whole:
        whole.writelines(data)
        whole.seek(0)
        with file.open("wb") as opened:
            shutil.copyfileobj(whole, opened)


def complain(text: str) -> None:
    if text:
        print(printable(masked(text.rstrip("\n"))), file=sys.stderr)


def end_report(run: "RunFolder", summary: "Summary") -> None:
    """The warnings, and last the command to go on with."""
    from gatebench.report.terminal import render_ending, render_warnings

    emit("\n")
    complain(render_warnings(summary))
    emit(render_ending(summary, run.manifest.suite.metrics, run.path))
