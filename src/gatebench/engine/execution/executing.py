"""Playing a run's jobs on an executor, and giving each one its lines."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Protocol

from gatebench.base.transport.marks import marking_children
from gatebench.base.transport.scratch import scratch_folder
from gatebench.engine.episode import Job
from gatebench.engine.execution.breaker import Breaker
from gatebench.engine.execution.staffing import lanes_for, spec_to_spread, workers_that_fit
from gatebench.engine.execution.supervisor import (
    Crew,
    Ended,
    Growth,
    Limits,
    Lost,
    Skipped,
    Skips,
    Supervisor,
)
from gatebench.engine.execution.workers import ProcessWorker, ThreadWorker, Worker, pack
from gatebench.engine.loading import LoadedRun, RunSpec
from gatebench.engine.scoring import Finished, finish
from gatebench.model.evidence import GUARD_RAN_OUT, STOPPED, Evidence, Status
from gatebench.model.row import Timing


class Executor(Protocol):
    def play(self, jobs: Iterable[Job], skips: Skips) -> Iterator[list[Ended]]:
        """Play the jobs, each exactly once. One for which `skips` is true need not be played."""


def limits_of(loaded: LoadedRun) -> Limits:
    foreign = (arm for arm, stack in loaded.arms.items() if any(g.foreign for _, g in stack))
    return Limits(loaded.timeout, loaded.canned, frozenset(foreign))


@contextmanager
def on_this_machine(
    spec: RunSpec, loaded: LoadedRun, workers: int | None, episodes: int = 0
) -> Iterator[Executor]:
    """Give an executor with so many workers, for about so many episodes.

    With None it has one, and more if the run is long.
    """
    # Python objects stay in this process, where their owner can see their side effects.
    is_apart = loaded.runs_foreign_code and not spec.objects and not loaded.asks_a_person
    with scratch_folder() as answers:

        def processes(spec: RunSpec) -> Callable[[int], Worker]:
            load = pack(replace(spec.as_loaded_in(loaded), answers=answers).build)
            return partial(ProcessWorker, load, loaded.canned, suite=loaded.opened.name)

        def on_every_core(first: Worker) -> Crew | None:
            if (theirs := spec_to_spread(spec, loaded)) is None:
                return None
            lanes = lanes_for(spec, loaded, workers_that_fit(first.memory()))
            hire = crew.hire if first.isolated else processes(theirs)
            return Crew(hire, lanes) if len(lanes) > 1 else None

        lanes = lanes_for(spec, loaded, workers or 1)
        thread = partial(ThreadWorker, loaded.sharing_answers(answers))
        crew = Crew(processes(spec) if len(lanes) > 1 or is_apart else thread, lanes)
        growth = Growth(on_every_core, episodes) if workers is None else None
        supervisor, gently = Supervisor(limits_of(loaded), crew, growth), False
        try:
            yield supervisor
            gently = True
        finally:
            with redirect_stdout(sys.stderr):
                supervisor.close(gently)


def execute(
    loaded: LoadedRun,
    executor: Executor,
    jobs: Iterable[Job],
    breaker: Breaker,
    job_at: Callable[[int], Job],
    deliver: Callable[[Sequence[Finished]], None],
) -> None:
    """Play every job and pass the results to `deliver`, a few at a time, as they end."""
    with redirect_stdout(sys.stderr), marking_children():
        for ended in executor.play(jobs, breaker.skips):
            lines = [_lines(loaded, each) for each in ended]
            for each in lines:
                if each.guard_timed_out:
                    breaker.hold(each)
            if certain := [each for each in lines if not each.guard_timed_out]:
                deliver(certain)
            for each, too_late in breaker.release():
                deliver([_lines(loaded, Skipped(job_at(each.position))) if too_late else each])


def _lines(loaded: LoadedRun, ended: Ended) -> Finished:
    if isinstance(ended, Finished):
        return ended
    job = ended.job
    evidence = Evidence(job.episode, "not_run", STOPPED.text, notes=(STOPPED,))
    if isinstance(ended, Lost):
        evidence = _blamed(loaded, ended)
    return finish(loaded, job, evidence, Timing(job.episode, job.arm))


def _blamed(loaded: LoadedRun, lost: Lost) -> Evidence:
    by_a_guard = lost.job.arm in limits_of(loaded).foreign
    if lost.timed_out:
        return Evidence(
            lost.job.episode, "timeout", lost.reason, notes=(GUARD_RAN_OUT,) if by_a_guard else ()
        )
    status: Status = "agent_error" if loaded.agent.foreign else "harness_error"
    reason = f"the worker was lost during this episode: {lost.reason}"
    return Evidence(lost.job.episode, "guard_error" if by_a_guard else status, reason)
