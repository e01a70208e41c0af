"""The loaded parts that episodes are played with, and the recipe that loads them in any process."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version

from gatebench.agents.loading import agent_kind, load_agent
from gatebench.agents.replay import ReplayAgent
from gatebench.core.agent import Agent
from gatebench.core.case import Case, Recordings
from gatebench.core.errors import GatebenchError
from gatebench.core.examining import Stack
from gatebench.core.experiment import Experiment
from gatebench.core.jsondata import Json, differences, digest
from gatebench.core.layer import Guard
from gatebench.core.redaction import redact
from gatebench.core.row import RAW
from gatebench.core.suite import Suite
from gatebench.core.usercode import OBJECT_PREFIX
from gatebench.core.variables import secrets_of
from gatebench.engine.suites import OpenSuite, find_suite
from gatebench.guards.loading import load_guard

_TIMEOUT = {"canned": 30.0, "live": 600.0, "human": 3600.0}


@dataclass(frozen=True, slots=True)
class Rig:
    experiment: Experiment
    suite: Suite
    agent: Agent
    arms: Mapping[str, Stack]
    foreign_suite: bool
    # Values that must not reach the evidence, each with what stands in for it.
    secrets: Mapping[str, str]

    @property
    def canned(self) -> bool:
        return self.agent.kind != "live"

    @property
    def asks_a_person(self) -> bool:
        return "human" in (self.experiment.approver, *(guard.approver for _, guard in self.guards))

    @property
    def timeout(self) -> float:
        if self.asks_a_person:
            return self.experiment.timeout or _TIMEOUT["human"]
        if examiner := self.suite.examiner:
            return self.experiment.timeout or examiner.seconds
        return self.experiment.timeout or _TIMEOUT["canned" if self.canned else "live"]

    @property
    def one_at_a_time(self) -> str | None:
        """Why episodes cannot overlap, if they cannot."""
        if self.asks_a_person:
            return "a human approver is asked at this terminal"
        exclusive = [label for label, guard in self.guards if guard.exclusive]
        return f"the guard {exclusive[0]} has one fixed upstream" if exclusive else None

    @property
    def concurrency(self) -> int | None:
        """How many episodes may be under way over all workers. None: one for each worker."""
        return 1 if self.one_at_a_time else self.experiment.concurrency or self.agent.concurrency

    @property
    def guards(self) -> list[tuple[str, Guard]]:
        return [member for stack in self.arms.values() for member in stack]

    @property
    def runs_foreign_code(self) -> bool:
        in_guards = any(guard.foreign for _, guard in self.guards)
        return in_guards or self.agent.foreign or self.foreign_suite

    def identity(self) -> Json:
        """What must be the same wherever its episodes are played. An object has no file to hash."""
        hashes = {
            label: g.digest for label, g in self.guards if not label.startswith(OBJECT_PREFIX)
        }
        own = {} if self.experiment.suite.startswith(OBJECT_PREFIX) else self.suite.versions
        return {"gatebench": version("gatebench"), "suite": dict(own), "guards": hashes}


@dataclass(frozen=True, slots=True)
class Recipe:
    experiment: Experiment
    objects: Mapping[str, object] = field(default_factory=dict)
    recordings: Recordings | None = None
    # On another machine: the experiment before its paths were moved.
    as_written: Experiment | None = None
    # In a worker: what it must load to, and by arm and place what each guard's first load learned.
    expected: Json = None
    learned: Mapping[tuple[str, int], object] = field(default_factory=dict)

    def as_loaded_in(self, rig: Rig) -> "Recipe":
        """For a worker, which must load the same versions."""
        learned = {
            (arm, place): guard.learned
            for arm, stack in rig.arms.items()
            for place, (_, guard) in enumerate(stack)
        }
        return replace(self, expected=rig.identity(), learned=learned)

    @property
    def canned(self) -> bool:
        return self.recordings is not None or agent_kind(self.experiment.agent) != "live"

    def build(self, opened: OpenSuite | None = None) -> Rig:
        experiment, recordings = self.experiment, self.recordings
        if opened is None:
            found = find_suite(experiment, self.objects)
            opened = found.open(experiment, recordings.cases if recordings else {})
        arms: dict[str, Stack] = {RAW: ()}
        load = examiner.load if (examiner := opened.suite.examiner) else load_guard
        for arm, written in zip(experiment.arms, (self.as_written or experiment).arms, strict=True):
            labels = [redact(guard.spec) for guard in written.guards]
            guards = [
                load(guard, self.objects, self.learned.get((arm.name, place)))
                for place, guard in enumerate(arm.guards)
            ]
            arms[arm.name] = tuple(zip(labels, guards, strict=True))
        if recordings is None:
            agent = load_agent(experiment, opened.suite, self.objects)
        else:
            agent = ReplayAgent(recordings)
        rig = Rig(
            experiment, opened.suite, agent, arms, opened.plugin.foreign, secrets_of(experiment)
        )
        if self.expected and (other := next(differences(rig.identity(), self.expected), None)):
            raise GatebenchError(
                f"on its machine, {other}. If a file was edited during the run, undo that. "
                "On a cluster, install the same there as here"
            )
        return rig


def episode_seed(seed: int | None, case: Case, trial: int) -> int:
    """Not keyed on the arm, so that all arms meet the same world and the same faults."""
    return int(digest(f"{seed or 0}:{case.id}:{trial}")[-15:], 16)
