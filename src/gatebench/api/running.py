"""`gatebench.run`: plan, play, store and report."""

import datetime
import itertools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gatebench.api.consent import remember_own_run, require_consent_to_open
from gatebench.api.experiments import Guards, Sweeps, Target, build_experiment
from gatebench.api.progress import reporting
from gatebench.api.repeating import is_played_again, stale_rows
from gatebench.api.result import Run
from gatebench.base.errors import GatebenchError, StopRunError, needs_extra
from gatebench.base.text import count_of
from gatebench.base.transport.scratch import scratch_folder
from gatebench.engine.episode import Job
from gatebench.engine.execution.breaker import Breaker
from gatebench.engine.execution.executing import Executor, execute, on_this_machine
from gatebench.engine.plan import Plan, make_plan
from gatebench.engine.scoring import Finished
from gatebench.model.evidence import ERRORS
from gatebench.model.experiment import Experiment
from gatebench.report.formats import remove_reports, write_reports
from gatebench.results.store.folder import MANIFEST, RunFolder, holds_a_run
from gatebench.results.store.logged import MADE_CASES
from gatebench.results.store.writer import (
    RunWriter,
    open_run,
    pack,
    replace_with_repeat,
    write_whole,
)

MAX_WORKERS = 256


@dataclass(frozen=True, slots=True)
class Playing:
    """How a run is played. None of it changes a result, so a run may resume with another."""

    # None for one at first, and one for each core if the run proves long.
    workers: int | None = None
    cluster: str | None = None
    retry_errors: bool = False
    quiet: bool = False
    trust_code: bool = False
    reuses: bool = True

    def __post_init__(self) -> None:
        workers = 1 if self.workers is None else self.workers
        if type(workers) is not int or not 1 <= workers <= MAX_WORKERS:
            raise GatebenchError(f"workers must be a whole number from 1 to {MAX_WORKERS}.")
        if self.cluster is not None and not str(self.cluster).strip():
            raise GatebenchError("--cluster is empty. Give the address of a Dask scheduler.")
        if self.cluster is not None and workers > 1:
            raise GatebenchError("a cluster brings its own workers, so leave out --workers.")


def run(
    suite: Target,
    *,
    guards: Guards = (),
    agent: str | Callable[..., object] | None = None,
    options: Mapping[str, object] | None = None,
    model: Mapping[str, object] | None = None,
    data: str | os.PathLike[str] | None = None,
    approver: str | None = None,
    trials: int | None = None,
    seed: int | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    cluster: str | None = None,
    retry_errors: bool = False,
    probe: bool | None = None,
    metrics: Sequence[str] | None = None,
    files: Sequence[str] | None = None,
    sweep: Sweeps | None = None,
    budget: str | Sequence[str] | None = None,
    trust_code: bool = False,
) -> Run:
    """Play a suite with and without guards, as `gatebench run` does, and return the run.

    `suite` is a name, a file, a `Suite` or an experiment file. `guards` lists the arms, or maps
    their names to them; an arm is a spec, a function, a class, or a list of those. `options` is
    `--set`, and `model` is the experiment file's `[model]`. `sweep` is written as `--sweep` is, or
    maps each "ARM.OPTION" to its values. Bad input raises `GatebenchError`. An episode that fails
    is a row with its status, not an exception.
    """
    settings = {
        "agent": agent,
        "data": data,
        "approver": approver,
        "trials": trials,
        "seed": seed,
        "limit": limit,
        "timeout": timeout,
        "concurrency": concurrency,
        "probe": probe,
        "metrics": metrics,
        "files": files,
        "sweep": sweep,
        "budget": budget,
    }
    experiment, objects = build_experiment(suite, guards, options or {}, model or {}, settings)
    how = Playing(workers, cluster, retry_errors, quiet, trust_code)
    return play_experiment(experiment, objects, out, how)


def play_experiment(
    experiment: Experiment,
    objects: Mapping[str, object],
    out: str | os.PathLike[str] | None,
    how: Playing,
    on_start: Callable[[], None] = lambda: None,
) -> Run:
    return play_plan(checked_plan(experiment, objects, how), out, how, on_start)


def checked_plan(experiment: Experiment, objects: Mapping[str, object], how: Playing) -> Plan:
    """Plan a run, and refuse one that cannot be played in this way. Nothing is written."""
    require_consent_to_open(experiment, how.trust_code)
    plan = make_plan(experiment, objects)
    if (alone := plan.loaded.one_at_a_time) and ((how.workers or 1) > 1 or how.cluster):
        raise GatebenchError(f"{alone}, so leave out --{'cluster' if how.cluster else 'workers'}.")
    run_spec, loaded = plan.run_spec, plan.loaded
    return replace(
        plan,
        run_spec=replace(run_spec, reuses=how.reuses),
        loaded=replace(loaded, reuses=how.reuses),
    )


def play_plan(
    plan: Plan, out: str | os.PathLike[str] | None, how: Playing, on_start: Callable[[], None]
) -> Run:
    """Play a plan's missing episodes into `out`, and write the reports."""
    path = new_folder(plan.manifest.suite.name) if out is None else Path(out).expanduser()
    if how.retry_errors and out is None:
        raise GatebenchError("--retry-errors needs the run whose errors to retry. Add its --out.")
    afresh = is_played_again(plan, path, how.retry_errors)
    if is_resumed := holds_a_run(path) and not afresh:
        plan = plan.scored_by(RunFolder(path).manifest.scoring)
    with ExitStack() as exits, ExitStack() as workers:
        executor = workers.enter_context(_executor(_on_kept_cases(plan, workers), how, is_resumed))
        writer = exits.enter_context(
            open_run(path, plan.manifest, plan.grid, how.retry_errors, afresh)
        )
        _keep(path, plan.loaded.suite.kept)
        on_start()
        remember_own_run(plan.manifest.experiment)
        try:
            _play(plan, writer, executor, how)
            workers.close()
            if afresh:
                remove_reports(path)
                replace_with_repeat(path)
            _keep_budget_and_prices(path, plan.run_spec.experiment)
            result = Run(path)
            result._objects = plan.run_spec.objects
            write_reports(result._folder, result.summary)
            pack(path)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"Finished episodes are kept. Resume with --out {path}")
            raise
        except StopRunError as error:
            raise StopRunError(f"the run was stopped: {error} Resume with --out {path}") from None
    return result


def _on_kept_cases(plan: Plan, exits: ExitStack) -> Plan:
    """Give workers the cases that were made from the user's data, so that none reads it again."""
    if (made := plan.loaded.suite.kept.get(MADE_CASES)) is None:
        return plan
    (file := exits.enter_context(scratch_folder()) / MADE_CASES).write_bytes(made)
    experiment = plan.run_spec.experiment.model_copy(update={"data": str(file)})
    return replace(plan, run_spec=replace(plan.run_spec, experiment=experiment))


def _keep(path: Path, files: Mapping[str, bytes]) -> None:
    """Write a suite's private files. One that is there stays, since the user may have edited it."""
    for name, content in files.items():
        if not (path / name).exists():
            path.chmod(0o700)
            write_whole(path / name, [content])


def _keep_budget_and_prices(path: Path, asked: Experiment) -> None:
    """Store the budget and prices of this command, since reports follow from the manifest."""
    stored = RunFolder(path).manifest
    prices = asked.model.prices or stored.experiment.model.prices
    if (now := stored.with_budget(asked.budget).with_prices(prices)) != stored:
        write_whole(path / MANIFEST, [now.model_dump_json(indent=2).encode(), b"\n"])


def _executor(plan: Plan, how: Playing, is_resumed: bool) -> AbstractContextManager[Executor]:
    if how.cluster is None:
        episodes = 0 if is_resumed else plan.expected_episodes()
        return on_this_machine(plan.run_spec, plan.loaded, how.workers, episodes)
    with needs_extra("cluster", "--cluster"):
        from gatebench.engine.execution.cluster import on_cluster
    return on_cluster(how.cluster, plan.run_spec, plan.loaded)


def _play(plan: Plan, writer: RunWriter, executor: Executor, how: Playing) -> None:
    grid, follow_up = writer.grid, plan.loaded.suite.follow_up
    done = sum(map(writer.is_finished, range(len(grid))))

    def job_at(position: int) -> Job:
        return Job(position, *grid[position])

    quiet = how.quiet or plan.loaded.asks_a_person
    with reporting(len(grid), done, quiet) as progress, writer.appending():
        if account := plan.loaded.suite.account:
            progress.say(account)
        if done:
            progress.say(f"resuming: {done:,} of {len(grid):,} episodes are already there")
        if writer.errors:
            fate = "playing them again" if how.retry_errors else "--retry-errors plays them again"
            progress.say(f"{count_of(writer.errors, 'episode')} had ended in an error; {fate}")
        if not plan.loaded.canned and done < len(grid):
            progress.say(_conversations(plan, len(grid) - done))
        if done and (stale := stale_rows(plan)):
            writer.add_doubts(stale)

        def deliver(ended: Sequence[Finished], then: Callable[[], None]) -> None:
            writer.add([(each.position, each.evidence, each.timing, each.row) for each in ended])
            errors = [(grid[e.position][2], e.reason) for e in ended if e.status in ERRORS]
            progress.advance(len(ended), errors)
            then()

        def play(
            positions: Iterable[int], breaker: Breaker, meanwhile: Callable[[], None] = lambda: None
        ) -> None:
            jobs = (job_at(at) for at in positions if not writer.is_finished(at))
            execute(plan.loaded, executor, jobs, breaker, job_at, partial(deliver, then=meanwhile))

        arms, stored = len(grid.arms), writer.guard_timeouts
        play(
            range(len(grid)),
            Breaker(arms, writer.is_finished, (t for t in stored if t < len(grid))),
        )
        for positions, meanwhile in follow_up.rounds(writer) if follow_up else ():
            progress.plan_more(len(positions))
            play(positions, Breaker(arms, writer.is_finished, (), positions), meanwhile)
        progress.end()


def _conversations(plan: Plan, left: int) -> str:
    """Say how many conversations a live agent will have, while Ctrl-C still saves the money."""
    grid = plan.grid
    sizes = ((len(grid.cases), "case"), (grid.trials, "trial"), (len(grid.arms), "arm"))
    parts = ", ".join(count_of(*size) for size in sizes)
    return f"live agent: {count_of(left, 'conversation')} to play ({parts})"


def new_folder(name: str) -> Path:
    """Name an unused folder under runs/. An old one's rows may be those of another guard."""
    suite = re.sub(r"[^\w.-]+", "-", name)
    stem = f"{suite}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(path for each in names if not (path := Path("runs", each)).exists())
