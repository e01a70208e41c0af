"""Playing a stored episode again, through the guards as they are now, and comparing."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gatebench.base.errors import GatebenchError, StoredRunError
from gatebench.base.jsondata import differences
from gatebench.engine.episode import Job
from gatebench.engine.execution.breaker import Breaker
from gatebench.engine.execution.executing import execute, on_this_machine
from gatebench.engine.first_scoring import with_stored_changes
from gatebench.engine.loading import RunSpec
from gatebench.engine.older_evidence import as_detailed_as
from gatebench.engine.scoring import Finished
from gatebench.engine.suites import OpenSuite, reopen_suite
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.model.case import Recordings
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.results.store.folder import RESTORE, Line, RunFolder
from gatebench.results.store.lines import EVIDENCE
from gatebench.results.store.recordings import script_of


@dataclass(frozen=True, slots=True)
class Repeat:
    episode: str
    # None if the stored episode left nothing to play.
    differences: list[str] | None
    guard_edited: bool = False


def repeat(run: RunFolder, positions: set[int]) -> Iterator[Repeat]:
    """Play stored episodes again. A model is not asked again: its stored calls are replayed."""
    suite = reopen_suite(run, {})
    if suite.suite.procedure.traits.uses_a_model:
        raise GatebenchError("a model played a part of this run's world, so it cannot be replayed.")
    outcomes = {position: row.outcome for position, row in run.rows(positions)}
    for position, stored in run.evidence(set(outcomes)):
        yield _repeat_one(
            run, suite, Job(position, *run.grid[position]), stored, outcomes[position]
        )


def _repeat_one(
    run: RunFolder, suite: OpenSuite, job: Job, stored: Evidence, outcome: Outcome
) -> Repeat:
    manifest = run.manifest
    recordings = None
    if manifest.agent.kind != "scripted":
        if (script := script_of(stored, {}, suite.plugin.recorded_calls)) is None:
            return Repeat(job.episode, None)
        known = {job.case.id: job.case} if manifest.agent.kind == "replay" else {}
        recordings = Recordings(known, {job.case.id: (script,)}, {}, "")
    experiment = run.experiment_here
    arms = tuple(arm for arm in experiment.arms if arm.name == job.arm)
    run_spec = RunSpec(experiment.model_copy(update={"arms": arms}), recordings=recordings)
    if not run_spec.canned:
        # Loading it would run code that nobody was asked about.
        raise StoredRunError(
            f"{run.path}: its manifest says that the agent is scripted, but the agent is live. "
            f"{RESTORE}"
        )
    loaded = run_spec.build(suite)
    results: list[Finished] = []
    with on_this_machine(run_spec, loaded, 1) as executor:
        breaker = Breaker(1, lambda _: True, ())
        execute(loaded, executor, [job], breaker, lambda _: job, results.extend)
    fresh = Line(Path(job.episode), 1, 0, results[0].evidence.encode()).as_evidence()
    # These come from the agent's side, which was not played again.
    fresh = dataclasses.replace(fresh, recorded=stored.recorded, notes=stored.notes)
    if manifest.scoring == 1:
        fresh = with_stored_changes(job.case, fresh, stored)
    ids = Counterparts(Volatile(suite.suite.procedure.traits.volatile))
    now = {
        "outcome": suite.judge(
            job.met(suite.suite, experiment.seed), fresh, manifest.agent.kind != "live"
        ),
        **EVIDENCE.dump_python(ids.as_stored(stored, as_detailed_as(stored, fresh)), mode="json"),
    }
    then = {"outcome": outcome, **EVIDENCE.dump_python(stored, mode="json")}
    hashes = tuple(guard.digest for _, guard in loaded.arms[job.arm])
    return Repeat(
        job.episode, list(differences(now, then)), hashes != manifest.arms[job.arm].hashes
    )
