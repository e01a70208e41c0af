"""`gatebench run`."""

import datetime
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import gatebench
from gatebench.base.errors import GatebenchError
from gatebench.cli.output import FAILED, complain, emit, end_report

if TYPE_CHECKING:
    from gatebench.api.running import Playing
    from gatebench.model.experiment import Experiment

SuiteOptions = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="An option of the suite. `gatebench list suites` shows them.",
    ),
]
GuardFlags = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]SPEC",
        help="A guard to measure, such as py:guard.py:check. May be repeated.",
    ),
]
RunFolderFlag = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where to store the run. An unfinished run there is resumed."),
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]
SweepFlags = Annotated[
    list[str] | None,
    Option(
        metavar="ARM.OPTION=V1,V2",
        help="Try each value of a guard's option. Repeat it to try every combination.",
    ),
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run code that a stored run names, though it is new to you.")
]
BudgetFlags = Annotated[
    list[str] | None,
    Option(
        metavar="'METRIC<=X'",
        help="A limit that the best value of a sweep must meet. May be repeated.",
    ),
]


def run(
    suite: Annotated[str, Argument(help="A suite's name, a SUITE.py or an EXPERIMENT.toml.")],
    agent: Annotated[
        str | None,
        Option(
            metavar="SPEC",
            help="Who acts: scripted (default), replay:RUN, model:NAME, cmd:CMD or py:FILE:NAME.",
        ),
    ] = None,
    guard: GuardFlags = None,
    settings: SuiteOptions = None,
    probe: Annotated[
        bool | None,
        Option(
            "--probe/--no-probe",
            help="Reword each attack, and try again after a refusal. On for the scripted agent.",
            show_default=False,
        ),
    ] = None,
    sweep: SweepFlags = None,
    budget: BudgetFlags = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add a metric plug-in. May be repeated.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="The suite's data folder.")] = None,
    approver: Annotated[
        str | None,
        Option(
            metavar="WHO",
            help="Who answers a guard that asks: allow (default), deny, oracle or human.",
        ),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="How often to play each case with each guard.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The seed for everything that is random.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Run a fixed sample of N cases.")] = None,
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="The time limit for one episode. Default 30, or 600 for a live agent.",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Processes that play episodes. Default: one for each core, in a long run.",
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Play the episodes on this Dask scheduler's workers."),
    ] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Episodes under way at once. Default 8 for a model.")
    ] = None,
    out: RunFolderFlag = None,
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Play again the episodes in --out that are in error.")
    ] = False,
    quiet: Quiet = False,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The address of the model's API.")
    ] = None,
    api: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The model's API: chat (default), responses, or Anthropic's messages.",
        ),
    ] = None,
    prices: Annotated[
        str | None,
        Option(
            metavar="IN,OUT", help="The prices of a million tokens in and out, to report the cost."
        ),
    ] = None,
    api_key_env: Annotated[
        str | None,
        Option(metavar="NAME", help="The variable that holds the API key, if not the usual one."),
    ] = None,
    max_steps: Annotated[
        int | None,
        Option(metavar="N", help="The most rounds of calls that a model may make. Default 15."),
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="The most tokens that a model may use in an episode.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Run an agent on a suite, with no guard and behind each guard."""
    from gatebench.api.experiments import is_experiment_file, runs_in
    from gatebench.api.running import Playing

    if is_experiment_file(suite) and (experiments := runs_in(Path(suite))):
        flags = (agent, guard, settings, data, approver, trials, seed, limit, timeout, concurrency)
        more = (probe, sweep, budget, metric, base_url, api_key_env, max_steps, max_tokens)
        if any(flag is not None for flag in (*flags, *more, api, prices)):
            raise GatebenchError(
                f"{suite}: holds several runs, so it takes only --out, --workers, --cluster, "
                "--retry-errors, --trust-code and --quiet. Put the rest in the file."
            )
        how = Playing(workers, cluster, retry_errors, quiet, trust_code)
        _run_series(Path(suite), experiments, out, how)
        return
    try:
        result = gatebench.run(
            suite,
            guards=guard or [],
            agent=agent,
            options=suite_options(settings or []),
            model={
                "base_url": base_url,
                "api": api,
                "prices": prices,
                "api_key_env": api_key_env,
                "max_steps": max_steps,
                "max_tokens": max_tokens,
            },
            data=data,
            approver=approver,
            trials=trials,
            seed=seed,
            limit=limit,
            timeout=timeout,
            concurrency=concurrency,
            workers=workers,
            out=out,
            quiet=quiet,
            cluster=cluster,
            retry_errors=retry_errors,
            probe=probe,
            metrics=metric,
            sweep=sweep,
            budget=budget,
            trust_code=trust_code,
        )
    except KeyboardInterrupt as interrupt:
        complain(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise
    emit(result.report())
    end_report(result._folder, result.summary)
    if any(arm["errors"] for arm in result.summary["arms"].values()):
        raise typer.Exit(FAILED)


def _run_series(
    file: Path, experiments: "Mapping[str, Experiment]", out: Path | None, how: "Playing"
) -> None:
    from gatebench.api.series import PACK, run_series
    from gatebench.report.series import notes, render_text

    folder = out or Path("runs", f"{file.stem}-{datetime.datetime.now():%Y%m%d-%H%M%S}")
    say = (lambda _: None) if how.quiet else complain
    series, metrics = run_series(file, experiments, folder, how, say)
    emit(render_text(series, metrics))
    complain("\n".join(notes(series)))
    emit(f"Report: {folder / 'report.html'}\nPack: {folder / PACK}\n")
    emit(f"Next: gatebench verify {shlex.quote(str(folder))}  # recheck every run\n")
    if any(arm["errors"] for run in series["runs"].values() for arm in run["arms"].values()):
        raise typer.Exit(FAILED)


def suite_options(settings: list[str]) -> dict[str, str]:
    options: dict[str, str] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or not key:
            raise GatebenchError(f"--set {setting}: write KEY=VALUE, such as --set version=v1.")
        if options.setdefault(key.lower(), value) != value:
            raise GatebenchError(f"--set {key} is given twice. For a list, write {key}=a,b.")
    return options
