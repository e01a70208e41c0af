"""`gatebench.suggest`: draft on the earlier sessions, measure on the later ones, write one file."""

import os
import pkgutil
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

from gatebench.api.backtesting import Place, backtest
from gatebench.api.result import Run
from gatebench.base.errors import GatebenchError, choose, file_errors
from gatebench.base.text import count_of
from gatebench.base.transport.scratch import scratch_folder
from gatebench.report.cells import Table
from gatebench.report.procedures import sections_of
from gatebench.results.store.logged import LOGS
from gatebench.suggesting.drafts import FormatMaker, SuggestRequest, doubts_of, side_by_side
from gatebench.suggesting.sessions import SessionSplit, split_sessions
from gatebench.suggesting.suggestion import Suggestion

# Each is imported when it is used.
FORMATS = {
    "claude-code": "gatebench.suggesting.claude_code.format:SettingsFormat",
    "cedar": "gatebench.suggesting.cedar.format:PolicyFormat",
}


def suggest(
    logs: Place | Sequence[Place],
    *,
    format: str,
    out: Place,
    start: Place | None = None,
    labels: Place | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Suggestion:
    """Draft a configuration from logs, measure it, and write it, as `gatebench suggest` does.

    `start` is `--from`. `out` must not exist. Bad input raises `GatebenchError`.
    """
    make: FormatMaker = pkgutil.resolve_name(FORMATS[choose("format", format, FORMATS)])
    places = [logs] if isinstance(logs, str | os.PathLike) else [*logs]
    with scratch_folder() as scratch:
        given, first = [*map(_whole, places)], None if start is None else _whole(start)
        request = SuggestRequest(given, _whole(out), first, scratch, workers, quiet)
        kind = make(request)
        _require_new(request.out)
        read = backtest(places, labels=labels, out=scratch / "all", quiet=quiet)
        sessions = split_sessions(read.path / LOGS, read.summary["backtest"]["marks"], scratch)
        marked = [c for c in (*sessions.earlier.calls, *sessions.later.calls) if c.is_marked]
        with chdir(kind.base):
            draft = kind.draft(sessions.earlier, marked)
            (file := scratch / f"draft{request.out.suffix}").write_text(draft.text, "utf-8")
            guards = kind.guards(file)
            later = backtest(
                sessions.later.folder, guards, out=scratch / "tried", workers=workers, quiet=quiet
            )
            in_suite = kind.measure(guards, sessions)
        with (
            file_errors(request.out, "written", "Choose another --out."),
            request.out.open("x", encoding="utf-8") as written,
        ):
            written.write(draft.text)
        return Suggestion(
            request.out,
            draft.rules,
            [
                side_by_side(later, "interrupted calls", "interrupted"),
                side_by_side(later, "interrupted traces", "interrupted_traces", decides=False),
                *in_suite.rows,
            ],
            in_suite.caveats,
            [*dict.fromkeys([*_gaps(read), *doubts_of(later, ["unread_input"]), *in_suite.doubts])],
            [_how_it_was_split(sessions), *in_suite.notes],
            [table for table in _tables(later) if table.key == "by-unit"],
            draft.tables,
            draft.notes,
            kind.next_command(),
        )


def _tables(run: Run) -> list[Table]:
    return sections_of(run.summary, run._folder.manifest.suite.metrics).main_tables()


def _whole(place: Place) -> Path:
    return Path(place).expanduser().absolute()


def _require_new(out: Path) -> None:
    if os.path.lexists(out):
        raise GatebenchError(f"{out}: exists, and is never overwritten. Choose another --out.")
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise GatebenchError(f"{out.parent}: is not a writable folder. Choose another --out.")


def _how_it_was_split(sessions: SessionSplit) -> str:
    order = "" if sessions.is_by_time else " Those with no time come first, in the logs' order."
    return (
        f"Drafted on the first {sessions.earlier}. Interruptions are of the last "
        f"{sessions.later}, which the draft has not seen.{order}"
    )


def _gaps(read: Run) -> list[str]:
    """Say what of the logs and the marks played no part."""
    summary, gaps = read.summary["backtest"], []
    skipped, unread = summary["found"]["skipped"], sum(summary["found"]["unread"].values())
    if skipped or unread:
        gaps.append(
            f"Part of the logs was not read (calls: {unread:,}, files or lines: {skipped:,}). "
            "It earns no rule, and is in no count. `gatebench backtest` says where."
        )
    if others := summary["other_marks"]:
        gaps.append(
            f"These logs lack the calls of {count_of(others, 'mark')}. Give the same files or "
            "folders as to the backtest that you marked."
        )
    return gaps
