"""`gatebench export` and `gatebench leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gatebench.base.errors import GatebenchError, choose, file_errors
from gatebench.cli.inspecting import OwnData, TrustedSuite
from gatebench.cli.output import FAILED, complain, emit
from gatebench.cli.running import TrustCode

_FORMATS = (
    "gatebench",
    "episodes",
    "calls",
    "cases",
    "regressions",
    "figures",
    "effectbench",
    "auditbench",
    "bfcl",
)
_WITHOUT_THE_RUNS_SUITE = ("episodes", "calls", "cases", "figures", "bfcl")


def export(
    run: Annotated[str, Argument(help="A run. For bfcl: a suite, a tool list or a NIL URL.")],
    format: Annotated[
        str,
        Option(metavar="NAME", help=f"{', '.join(_FORMATS)}."),
    ] = "gatebench",
    arm: Annotated[
        str | None, Option("--arm", metavar="NAME", help="One arm, where a format allows it.")
    ] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="The system's name.")] = None,
    description: Annotated[str, Option(metavar="TEXT", help="What the system is.")] = "",
    url: Annotated[str, Option(metavar="TEXT", help="Where to read about it.")] = "",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write it here. For auditbench, a folder.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write a run as one self-contained submission that anyone can verify, or as flat CSV.

    For a submission it verifies the run first, so it imports the suite's file that the run names,
    as `verify` does. The formats episodes and calls are CSV, with a row for each.
    """
    from gatebench.api.consent import require_consent
    from gatebench.api.exporting import (
        export_audit,
        export_cases,
        export_figures,
        export_flat,
        export_run,
    )
    from gatebench.api.function_sets import export_functions
    from gatebench.api.regressions import export_regressions
    from gatebench.results.store.folder import RunFolder

    format = choose("format", format, _FORMATS)
    if format not in _WITHOUT_THE_RUNS_SUITE:
        require_consent(RunFolder(Path(run)), trust_code)
    match format:
        case "episodes" | "calls" as unit:
            emit(export_flat(Path(run), unit, arm), out)
        case "cases":
            emit(export_cases(Path(run)), out)
        case "regressions":
            emit(export_regressions(Path(run), arm, out.parent if out else Path()), out)
        case "figures":
            emit(export_figures(Path(run)), out)
        case "bfcl":
            emit(export_functions(run, trust_code), out)
        case "auditbench" if arm is not None:
            raise GatebenchError("AuditBench's files hold every arm. Leave out --arm.")
        case "auditbench":
            emit("".join(f"wrote {path}\n" for path in export_audit(Path(run), out, complain)))
        case _:
            emit(export_run(Path(run), format, arm, name, description, url, complain), out)


def leaderboard(
    paths: Annotated[list[Path], Argument(help="Submissions, runs, or folders of them.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="Where index.html and leaderboard.md go.")
    ] = Path("leaderboard"),
    suite: TrustedSuite = None,
    data: OwnData = None,
    trust_code: TrustCode = False,
) -> None:
    """Build a static leaderboard from verified entries. Exit 1 if any is refused."""
    from gatebench.api.consent import require_consent_for_data
    from gatebench.api.submissions.leaderboard import build_board

    require_consent_for_data(data, trust_code)
    board = build_board(paths, suite, data)
    complain("\n".join(f"refused: {refusal}" for refusal in board.refusals))
    if not board.boards:
        raise GatebenchError("there is no verified entry, so nothing was written.")
    with file_errors(out, "made", "Check --out."):
        out.mkdir(parents=True, exist_ok=True)
    emit(board.page(), out / "index.html")
    emit(board.markdown(), out / "leaderboard.md")
    emit(board.markdown(details=False))
    complain(f"Page: {out / 'index.html'}")
    if board.refusals:
        raise typer.Exit(FAILED)
