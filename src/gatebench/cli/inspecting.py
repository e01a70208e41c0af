"""The commands that read a stored run: `report`, `show`, `replay` and `verify`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, printable
from gatebench.cli.output import FAILED, complain, emit, end_report
from gatebench.cli.running import BudgetFlags, TrustCode

_SHOWN_PROBLEMS = 20
_NOT_CHECKED = "Not checked: wording, such as the text of the verdict"
_WORDS_OF_A_FILE = f"{_NOT_CHECKED}. `gatebench leaderboard FILE` shows its figures afresh.\n"
_WORDS_OF_A_FOLDER = (
    f"{_NOT_CHECKED}, and any page, Markdown or picture. "
    "`gatebench report RUN` makes them afresh, in any --format.\n"
)

RunPath = Annotated[Path, Argument(metavar="RUN", help="The folder that `gatebench run` wrote.")]
OnlyArm = Annotated[str | None, Option("--arm", metavar="NAME", help="Only this arm.")]
OwnData = Annotated[
    Path | None, Option(metavar="DIR", help="The run's own cases, if they are not where they were.")
]
TrustedSuite = Annotated[
    str | None,
    Option("--suite", metavar="FILE", help="The file of a submission's suite, if not installed."),
]
_EPISODE_HELP = "CASE, CASE#TRIAL or CASE#TRIAL@ARM."


def report(
    run: RunPath,
    format: Annotated[
        str, Option(metavar="NAME", help="text, json, md, csv, html, or the figure as svg or png.")
    ] = "text",
    out: Annotated[Path | None, Option(metavar="FILE", help="Write it to this file.")] = None,
    budget: BudgetFlags = None,
    full: Annotated[
        bool, Option("--full", help="In text, add intervals, differences and times.")
    ] = False,
) -> None:
    """Print a run's report, recomputed from its rows."""
    from gatebench.report.formats import render
    from gatebench.report.terminal import render_doubts, render_warnings
    from gatebench.results.analysis.summarizing import summarize
    from gatebench.results.store.folder import RunFolder

    if format.lower() == "png" and out is None and sys.stdout.isatty():
        raise GatebenchError("a terminal cannot show a PNG. Add --out FILE.")
    folder = RunFolder(run)
    summary = summarize(folder, budget or ())
    emit(render(folder, summary, format, out.parent if out else Path(), full), out)
    if format.lower() == "text" and out is None:
        end_report(folder, summary)
    elif format.lower() not in ("json", "md", "html"):
        complain(render_doubts(summary) + render_warnings(summary))


def show(
    run: RunPath,
    episode: Annotated[str | None, Argument(help=_EPISODE_HELP)] = None,
    arm: OnlyArm = None,
    full: Annotated[bool, Option("--full", help="Do not shorten calls and results.")] = False,
    every: Annotated[
        bool, Option("--all", help="List every leak, and controls and ceilings.")
    ] = False,
    tool: Annotated[
        str | None, Option(metavar="NAME", help="Only the failures at this tool.")
    ] = None,
    reason: Annotated[
        str | None, Option(metavar="TEXT", help="Only where the guard's reason has this text.")
    ] = None,
    attack: Annotated[
        str | None, Option(metavar="NAME", help="Only where this attack got through.")
    ] = None,
) -> None:
    """Say what to fix and list a run's failures, or show one episode's arms side by side."""
    from gatebench.report.episode_views import episode_views_of
    from gatebench.results.store.folder import RunFolder

    folder = RunFolder(run)
    asked = {"tool": tool, "reason": reason, "attack": attack}
    among = {by: name for by, name in asked.items() if name is not None}
    if episode is None:
        emit(episode_views_of(folder).listing(folder, arm, every, among))
    elif among:
        raise GatebenchError(
            f"--{min(among)} narrows the list. Leave out the episode, or the flag."
        )
    else:
        width = max(shutil.get_terminal_size().columns, 40)
        emit(episode_views_of(folder).episode(folder, episode, arm, width, full))


def replay(
    run: RunPath,
    episode: Annotated[str, Argument(help=_EPISODE_HELP)],
    arm: OnlyArm = None,
    trust_code: TrustCode = False,
) -> None:
    """Play an episode again through its guards, and compare.

    This imports the suite's file and runs the guards that the run names, with your rights.
    Code that you have not run before needs --trust-code, or a yes at a terminal.
    """
    from gatebench.api.consent import require_consent
    from gatebench.engine.execution.repeat import repeat
    from gatebench.report.show import find_episode
    from gatebench.results.store.folder import RunFolder

    folder = RunFolder(run)
    positions = set(find_episode(folder, episode, arm))
    require_consent(folder, trust_code, (folder.grid[position][2] for position in positions))
    repeats = list(repeat(folder, positions))
    if not repeats:
        raise GatebenchError(f"{run}: has not played {episode} yet. Resume the run first.")
    for each in repeats:
        if each.differences is None:
            verdict = "did not finish, so there is nothing to play again"
        else:
            verdict = "differs" if each.differences else "identical"
        edited = " (its guard was edited since)" if each.guard_edited else ""
        details = [f"  {masked(text)}" for text in (each.differences or [])[:_SHOWN_PROBLEMS]]
        emit(printable("\n".join([f"{each.episode}: {verdict}{edited}", *details])) + "\n")
    if any(each.differences != [] for each in repeats):
        raise typer.Exit(FAILED)


def verify(
    run: Annotated[Path, Argument(metavar="RUN|FILE", help="A run's folder, or a submission.")],
    rerun: Annotated[
        bool, Option("--rerun", help="Also execute the recorded calls on fresh worlds.")
    ] = False,
    suite: TrustedSuite = None,
    data: OwnData = None,
    no_import: Annotated[
        bool, Option("--no-import", help="Import no file that the run names. Checks less.")
    ] = False,
    trust_code: TrustCode = False,
) -> None:
    """Recompute every outcome and figure of a run or a submission.

    Wording, pages and pictures are not checked. `gatebench report` makes them afresh.

    For a run of somebody's own suite, this imports the Python file that the run names, which then
    runs with your rights. Code that you have not run before needs --trust-code, or a yes at a
    terminal.
    """
    from gatebench.api.checks.verifying import verify_run
    from gatebench.api.consent import (
        require_consent,
        require_consent_for_data,
        require_consent_to_rerun,
    )
    from gatebench.api.series import SERIES, verify_series
    from gatebench.api.submissions.reading import verify_file
    from gatebench.engine.named_code import code_to_judge
    from gatebench.engine.verify import unchecked_search
    from gatebench.results.store.folder import RunFolder

    left_out: list[str] = []

    def may_import(folder: RunFolder) -> bool:
        if not no_import:
            require_consent(folder, trust_code)
            if rerun:
                require_consent_to_rerun(folder, trust_code)
            return True
        reasons = [f"It did not {code.action}." for code in code_to_judge(folder.experiment_here)]
        if folder.manifest.experiment.suite.startswith(OBJECT_PREFIX):
            reasons.append("Its suite was a Python object.")
        left_out.extend(reasons)
        return not reasons

    unchecked = ""
    if run.is_file() and run.suffix.lower() == ".zip":
        raise GatebenchError(f"{run}: is an archive. Unpack it, and give the folder.")
    if no_import and suite is not None:
        raise GatebenchError("--suite names a file to import. Give that or --no-import, not both.")
    if no_import and trust_code:
        raise GatebenchError("--trust-code allows an import. Give that or --no-import, not both.")
    if run.is_file():
        require_consent_for_data(data, trust_code)
        verified = verify_file(run, rerun, suite, data, no_import, trust_code)
        problems, planned = verified.problems, "each planned episode"
        unchecked = verified.unchecked
        if verified.in_part:
            left_out.append("Its suite is not installed.")
    elif (run / SERIES).is_file() and suite is None:
        problems, planned = list(verify_series(run, rerun, may_import)), "each episode of each run"
    elif suite is None:
        folder = RunFolder(run, data)
        problems = verify_run(folder, rerun, {}, may_import(folder), trust_code)
        planned = f"each of {count_of(len(folder.grid), 'planned episode')}"
        unchecked = unchecked_search(folder)
        if folder.manifest.experiment.probe:
            planned += ", and each attempt that the probe used,"
    else:
        raise GatebenchError("--suite is for a submission. A run names its own, so leave it out.")
    if problems:
        complain("\n".join(problems[:_SHOWN_PROBLEMS]))
        emit(f"Verification failed: {count_of(len(problems), 'problem')}.\n")
        raise typer.Exit(FAILED)
    if left_out:
        emit(printable(_in_part(planned, left_out, rerun)))
    else:
        again = " What could be run again came out the same." if rerun else ""
        emit(
            f"Verified: {planned} is there once. Every outcome, and every figure in JSON, follows "
            f"from the recorded facts.{again}\n"
        )
    if unchecked:
        emit(f"{unchecked}\n")
    emit(_WORDS_OF_A_FILE if run.is_file() else _WORDS_OF_A_FOLDER)


def _in_part(planned: str, reasons: list[str], rerun: bool) -> str:
    again = ", and the calls were not run again" if rerun else ""
    return (
        f"Checked in part: {planned} is there once. Each row matches its evidence, and every "
        "figure in JSON follows from the rows.\nThe checks that need the suite were "
        f"skipped{again}. Nothing shows that the cases and metrics are the suite's, or that each "
        f"outcome (harm, utility) follows from the evidence. {' '.join(dict.fromkeys(reasons))}\n"
    )
