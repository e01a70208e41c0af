"""The loaded parts that episodes are played with, and the recipe that loads them in any process."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.entry_points import installed_version
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.jsondata import Json, differences, digest
from gatebench.base.masking.redaction import redact
from gatebench.engine.run_secrets import secrets_of
from gatebench.engine.sharing import sharing_answers
from gatebench.engine.suites import OpenSuite, find_suite
from gatebench.episodes.agents.loading import agent_kind, load_agent
from gatebench.episodes.agents.script import ReplayAgent
from gatebench.episodes.procedures.suite import LoadedSuite
from gatebench.guards.loading import load_guard
from gatebench.model.case import Case, Recordings
from gatebench.model.experiment import Experiment
from gatebench.model.layer import Guard, Stack
from gatebench.model.row import RAW
from gatebench.model.scene import Agent
from gatebench.results.store.manifest import SCORING

_SECONDS_FOR_A_PERSON = 3600.0


@dataclass(frozen=True)
class LoadedRun:
    experiment: Experiment
    opened: OpenSuite
    agent: Agent
    arms: Mapping[str, Stack]
    # Values that must not reach the evidence, each with what stands in for it.
    secrets: Mapping[str, str]
    reuses: bool = False

    @property
    def suite(self) -> LoadedSuite:
        return self.opened.suite

    @property
    def canned(self) -> bool:
        return self.agent.kind != "live"

    @property
    def asks_a_person(self) -> bool:
        return "human" in (self.experiment.approver, *(guard.approver for _, guard in self.guards))

    @cached_property
    def timeout(self) -> float:
        waits = any(guard.asks_a_model for _, guard in self.guards)
        usual = self.suite.procedure.time_limit(self.canned and not waits)
        return self.experiment.timeout or (_SECONDS_FOR_A_PERSON if self.asks_a_person else usual)

    @property
    def one_at_a_time(self) -> str | None:
        """Say why episodes cannot overlap, or None if they can."""
        if self.asks_a_person:
            return "a human approver is asked at this terminal"
        if not self.suite.procedure.traits.coexists:
            return f"the worlds of {self.opened.name} cannot exist side by side"
        exclusive = [label for label, guard in self.guards if guard.exclusive]
        return f"the guard {exclusive[0]} has one fixed upstream" if exclusive else None

    @property
    def concurrency(self) -> int | None:
        """Return how many episodes may be under way in all. None means one for each worker."""
        return 1 if self.one_at_a_time else self.experiment.concurrency or self.agent.concurrency

    @property
    def guards(self) -> list[tuple[str, Guard]]:
        return [member for stack in self.arms.values() for member in stack]

    @property
    def runs_foreign_code(self) -> bool:
        in_guards = any(guard.foreign for _, guard in self.guards)
        return in_guards or self.agent.foreign or self.opened.plugin.foreign

    def met(self, case: Case, trial: int) -> Case:
        """Return a case as this trial meets it. Its arms come in a row, so the last is kept."""
        if (last := self._last_met.get(key := (case.id, trial))) is None:
            self._last_met.clear()
            last = self._last_met[key] = self.suite.for_trial(
                case, self.experiment.seed or 0, trial
            )
        return last

    @cached_property
    def _last_met(self) -> dict[tuple[str, int], Case]:
        return {}

    def sharing_answers(self, folder: Path) -> "LoadedRun":
        """Return the run with a folder for the answers that its swept guards share."""
        return replace(self, arms=sharing_answers(self.arms, self.experiment.arms, folder))

    def identity(self) -> Json:
        """Return the versions and hashes that must be the same in every worker.

        Python objects are left out, since they have no file to hash.
        """
        hashes = {
            label: g.digest for label, g in self.guards if not label.startswith(OBJECT_PREFIX)
        }
        own = {} if self.experiment.suite.startswith(OBJECT_PREFIX) else self.suite.versions
        return {"gatebench": installed_version("gatebench"), "suite": dict(own), "guards": hashes}


@dataclass(frozen=True, slots=True)
class RunSpec:
    experiment: Experiment
    objects: Mapping[str, object] = field(default_factory=dict)
    recordings: Recordings | None = None
    # On another machine: the experiment before its paths were moved.
    as_written: Experiment | None = None
    # In a worker: what it must load to, and by arm and place what each guard's first load learned.
    expected: Json = None
    learned: Mapping[tuple[str, int], object] = field(default_factory=dict)
    suite_learned: object = None
    # A run that is resumed keeps the method that it began with.
    scoring: int = SCORING
    # In a worker: the folder for shared answers.
    answers: Path | None = None
    # Whether worlds may reuse outcomes. Whatever checks a run or a suite leaves this off.
    reuses: bool = False

    def as_loaded_in(self, loaded: LoadedRun) -> "RunSpec":
        """Return the recipe for a worker, which must load the same versions as `loaded` did."""
        learned = {
            (arm, place): guard.learned
            for arm, stack in loaded.arms.items()
            for place, (_, guard) in enumerate(stack)
        }
        of_the_suite = loaded.suite.learned()
        return replace(
            self, expected=loaded.identity(), learned=learned, suite_learned=of_the_suite
        )

    @property
    def canned(self) -> bool:
        return self.recordings is not None or agent_kind(self.experiment.agent) != "live"

    def build(self, opened: OpenSuite | None = None) -> LoadedRun:
        experiment, recordings = self.experiment, self.recordings
        if opened is None:
            found = find_suite(experiment, self.objects)
            recorded = recordings.cases if recordings else {}
            opened = found.open(experiment, recorded, learned=self.suite_learned)
            opened = replace(opened, scoring=self.scoring)
        arms: dict[str, Stack] = {RAW: ()}
        procedure = opened.suite.procedure
        for arm, written in zip(experiment.arms, (self.as_written or experiment).arms, strict=True):
            labels = [redact(guard.spec) for guard in written.guards]
            guards = [
                procedure.load_guard(guard, self.objects)
                if procedure.load_guard
                else load_guard(
                    guard,
                    self.objects,
                    self.learned.get((arm.name, at)),
                    opened.name,
                    experiment.model,
                )
                for at, guard in enumerate(arm.guards)
            ]
            arms[arm.name] = tuple(zip(labels, guards, strict=True))
        if recordings is None:
            agent = load_agent(experiment, procedure.casting, self.objects)
        else:
            agent = ReplayAgent(recordings, procedure.traits.volatile)
        secrets = secrets_of(experiment, (guard for stack in arms.values() for _, guard in stack))
        loaded = LoadedRun(experiment, opened, agent, arms, secrets, self.reuses)
        if self.expected and (other := next(differences(loaded.identity(), self.expected), None)):
            raise GatebenchError(
                f"on its machine, {other}. If a file was edited during the run, undo that. "
                "On a cluster, install the same there as here"
            )
        return loaded.sharing_answers(self.answers) if self.answers else loaded


def episode_seed(seed: int | None, case: Case, trial: int) -> int:
    """Return an episode's seed.

    It leaves out the arm, so that all arms meet the same world and the same faults.
    """
    return int(digest(f"{seed or 0}:{case.id}:{trial}")[-15:], 16)
