"""`gatebench backtest`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gatebench.cli.output import FAILED, complain, emit, end_report
from gatebench.cli.running import BudgetFlags, GuardFlags, Quiet, RunFolderFlag, SweepFlags

if TYPE_CHECKING:
    from gatebench.results.store.logged import Findings


def backtest(
    logs: Annotated[
        list[Path],
        Argument(
            metavar="LOG_OR_FOLDER...", help="Log files or folders. Their format is detected."
        ),
    ],
    guard: GuardFlags = None,
    arms: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add the guards under [arms] in this experiment file."),
    ] = None,
    sweep: SweepFlags = None,
    budget: BudgetFlags = None,
    cwd: Annotated[
        Path | None, Option(metavar="DIR", help="The project, for guards that read the disk.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV file of calls marked right or wrong.")
    ] = None,
    accept_skipped: Annotated[
        bool, Option("--accept-skipped", help="Exit 0 even if some logs could not be read.")
    ] = False,
    limit: Annotated[int | None, Option(metavar="N", help="A fixed sample of N traces.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The time limit for one trace.")
    ] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Traces under way at once.")
    ] = None,
    workers: Annotated[
        int | None,
        Option(metavar="N", help="Processes that put traces to the guards. Default: as for run."),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Send the traces to this Dask scheduler.")
    ] = None,
    out: RunFolderFlag = None,
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Try again the traces in --out that ended in an error.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Put the calls in your logs to each guard, and count what it would have interrupted.

    No recorded call is executed.
    """
    from gatebench.api.backtesting import Backtesting
    from gatebench.api.running import Playing
    from gatebench.report.backtest import found_table
    from gatebench.report.terminal import render_table

    printed: list[str] = []

    def print_found(found: "Findings") -> None:
        printed.append(render_table(found_table(asdict(found))))
        emit(printed[0])

    settings = {
        "limit": limit,
        "timeout": timeout,
        "concurrency": concurrency,
        "sweep": sweep,
        "budget": budget,
    }
    how = Playing(workers, cluster, retry_errors, quiet)
    try:
        backtesting = Backtesting(logs, cwd, labels, accept_skipped, out)
        result = backtesting.play(guard or [], settings, how, arms, print_found)
    except KeyboardInterrupt as interrupt:
        complain(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise
    emit(result.report().removeprefix(printed[0]))
    end_report(result._folder, result.summary)
    found = result.summary["backtest"]["found"]
    if lacks_some := (found["skipped"] or found["unread"]) and not found["accepted"]:
        complain("error: part of the logs was not read. Mend them, or add --accept-skipped.")
    if lacks_some or any(arm["errors"] for arm in result.summary["arms"].values()):
        raise typer.Exit(FAILED)
