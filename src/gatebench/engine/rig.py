"""The loaded parts that episodes are played with, and the recipe that loads them in any process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from gatebench.agents.loading import load_agent
from gatebench.core.agent import Agent
from gatebench.core.case import Case, Recordings
from gatebench.core.errors import GatebenchError, choose
from gatebench.core.experiment import Experiment, GuardSpec
from gatebench.core.jsondata import Json, digest
from gatebench.core.layer import Guard
from gatebench.core.plugins import SUITES, load_plugin
from gatebench.core.row import RAW
from gatebench.core.suite import Suite, SuitePlugin, SuiteRequest
from gatebench.core.text import redact
from gatebench.guards.loading import load_guard
from gatebench.guards.python import python_guard
from gatebench.store.folder import RunFolder

# The spec of a guard that was handed to `gatebench.run` as a Python object.
OBJECT_PREFIX = "object:"

_TIMEOUT = {"canned": 30.0, "live": 600.0, "human": 3600.0}
_LIVE_CONCURRENCY = 8

# A stack of guards, outermost first, each with the label that messages use.
Stack = tuple[tuple[str, Guard], ...]


@dataclass(frozen=True, slots=True)
class Rig:
    experiment: Experiment
    suite: Suite
    agent: Agent
    arms: Mapping[str, Stack]

    @property
    def canned(self) -> bool:
        return self.agent.kind != "live"

    @property
    def timeout(self) -> float:
        if self.experiment.approver == "human":
            return self.experiment.timeout or _TIMEOUT["human"]
        return self.experiment.timeout or _TIMEOUT["canned" if self.canned else "live"]

    @property
    def concurrency(self) -> int:
        """How many episodes may be under way at once, over all workers."""
        if self.experiment.approver == "human":
            return 1
        return self.experiment.concurrency or (1 if self.canned else _LIVE_CONCURRENCY)

    @property
    def runs_foreign_code(self) -> bool:
        return any(guard.foreign for stack in self.arms.values() for _, guard in stack)


@dataclass(frozen=True, slots=True)
class Recipe:
    experiment: Experiment
    objects: Mapping[str, object] = field(default_factory=dict)
    recordings: Recordings | None = None

    def build(self, suite: Suite | None = None) -> Rig:
        recorded = self.recordings.cases if self.recordings else {}
        suite = suite or open_suite(self.experiment, recorded)
        arms: dict[str, Stack] = {RAW: ()}
        for arm in self.experiment.arms:
            arms[arm.name] = tuple((redact(guard.spec), self._load(guard)) for guard in arm.guards)
        agent = load_agent(self.experiment, suite, self.recordings)
        return Rig(self.experiment, suite, agent, arms)

    def _load(self, guard: GuardSpec) -> Guard:
        if not guard.spec.startswith(OBJECT_PREFIX):
            return load_guard(guard)
        label = guard.spec.removeprefix(OBJECT_PREFIX)
        if guard.spec not in self.objects:
            raise GatebenchError(
                f"the guard {label} was a Python object, which a run cannot keep. "
                "To play it again later, name it as py:FILE_OR_MODULE:NAME."
            )
        return python_guard(self.objects[guard.spec], label)


def suite_plugin(name: str) -> tuple[str, SuitePlugin]:
    found, plugin = load_plugin(SUITES, "suite", name)
    return found, cast(SuitePlugin, plugin)


def named_options(experiment: Experiment) -> dict[str, Json]:
    """The experiment's options under the names that its suite declares."""
    name, plugin = suite_plugin(experiment.suite)
    return {
        choose(f"{name} option", key, plugin.options): value
        for key, value in experiment.options.items()
    }


def open_suite(experiment: Experiment, recorded: Mapping[str, Case]) -> Suite:
    name, plugin = suite_plugin(experiment.suite)
    if experiment.data is not None and not plugin.takes_data:
        raise GatebenchError(
            f"the suite {name} reads no data folder, so leave out --data. "
            "To replay recorded runs, give --agent replay:DIR."
        )
    data = None if experiment.data is None else Path(experiment.base, experiment.data)
    return plugin.open(SuiteRequest(named_options(experiment), data, recorded))


def reopen_suite(run: RunFolder) -> Suite:
    """The suite of a stored run. A replay's cases rest on its recordings, which it kept."""
    replayed = run.cases if run.manifest.agent.kind == "replay" else []
    return open_suite(run.manifest.experiment, {case.id: case for case in replayed})


def episode_seed(seed: int | None, case: Case, trial: int) -> int:
    """Not keyed on the arm, so that all arms meet the same world and the same faults."""
    return int(digest(f"{seed or 0}:{case.id}:{trial}")[-15:], 16)
