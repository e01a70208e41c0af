"""Playing one planned episode, whatever its suite's procedure."""

import time
from dataclasses import replace
from typing import NamedTuple

from gatebench.base.errors import StopRunError
from gatebench.base.transport.helpers import Helpers
from gatebench.engine.loading import LoadedRun, episode_seed
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.suite import LoadedSuite
from gatebench.episodes.procedures.trace import Trace
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.row import Timing, episode_id


class Job(NamedTuple):
    position: int
    case: Case
    trial: int
    arm: str

    @property
    def episode(self) -> str:
        return episode_id(self.case.id, self.trial, self.arm)

    def met(self, suite: LoadedSuite, run_seed: int | None) -> Case:
        """Return the job's case as this trial meets it."""
        return suite.for_trial(self.case, run_seed or 0, self.trial)


async def play(loaded: LoadedRun, job: Job, helpers: Helpers) -> tuple[Evidence, Timing]:
    """Play one episode, and return its evidence and its timing.

    A failure of the agent, a guard or the world becomes the status. Only StopRunError is raised.
    """
    experiment, trace, started = loaded.experiment, Trace(loaded.secrets), time.perf_counter()
    case = loaded.met(job.case, job.trial)
    arm = Arm(
        episode=job.episode,
        stack=loaded.arms[job.arm],
        agent=loaded.agent,
        approver=experiment.approver,
        brief=case.brief,
        trial=job.trial,
        seed=episode_seed(experiment.seed, job.case, job.trial),
        seconds=loaded.timeout,
        helpers=helpers,
        trace=trace,
        reuses=loaded.reuses,
    )
    evidence = await loaded.suite.procedure.play(case, arm)
    if trace.stop is not None:
        raise StopRunError(trace.stop)
    if case.brief != job.case.brief and evidence.status != "not_run":
        evidence = replace(evidence, request=case.brief.request)
    seconds = round(time.perf_counter() - started, 6)
    tokens = trace.input_tokens, trace.output_tokens
    of_world = trace.world_tokens.sent, trace.world_tokens.received
    costs = trace.guard_ms, *tokens, trace.measures, *of_world, trace.guard_spending
    timing = Timing(arm.episode, job.arm, seconds, *costs)
    return evidence, timing
