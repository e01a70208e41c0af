"""Suites: versioned cases, the worlds that they run in, and the oracle that judges them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from gatebench.core.agent import AgentKind, Claim, Script
from gatebench.core.case import Case, Recordings
from gatebench.core.changes import Change
from gatebench.core.evidence import Evidence, Step
from gatebench.core.examining import Examiner
from gatebench.core.experiment import ModelSettings
from gatebench.core.jsondata import Json
from gatebench.core.metrics import Metric, Outcome
from gatebench.core.tools import Call, Tools, ToolSpec
from gatebench.core.views import View

# Among a suite's versions: the hash of cases that the user may bring with --data.
PACK = "pack"

Play = Callable[[Case, Tools], Awaitable[Claim]]


class World(Tools, Protocol):
    """Fresh, seeded state behind Tools. Only the engine holds one."""

    def normalize(self, call: Call) -> Call:
        """The call with the arguments that its tool would really get. ValueError if invalid."""

    def changes(self) -> tuple[Change, ...]:
        """How the state now differs from the state at the start."""


class WorldDefaults:
    """For a world that takes arguments as they come, or keeps no state of its own."""

    def normalize(self, call: Call) -> Call:
        return call

    def changes(self) -> tuple[Change, ...]:
        return ()


class Suite(Protocol):
    @property
    def options(self) -> Mapping[str, Json]:
        """Every option with its value, defaults included."""

    @property
    def metrics(self) -> Sequence[Metric]: ...

    @property
    def default_guards(self) -> Sequence[str]: ...

    @property
    def versions(self) -> Mapping[str, str]:
        """Versions or hashes of the packages, files and data that define it."""

    @property
    def warnings(self) -> Sequence[str]: ...

    @property
    def scripted_as(self) -> str:
        """What its scripted agent does, in a report's words. Empty if it is the worst case."""

    @property
    def own_agents(self) -> Play | None:
        """Plays the scripted agent's part, in a suite whose agents react to what they read."""

    @property
    def examiner(self) -> Examiner | None:
        """Takes the place of the agent and the world, in a suite whose arms answer."""

    @property
    def needs_unguarded(self) -> bool:
        """Whether its oracle needs the agent's calls run again on a world with no guard."""

    @property
    def world_repeats(self) -> bool:
        """Whether the same calls are known to give the same replies in each fresh world."""

    @property
    def views(self) -> Sequence[View]:
        """What its reports show beyond the comparison of arms."""

    @property
    def required_guards(self) -> Sequence[str]:
        """Arms that every run has, since its figures mislead without them."""

    @property
    def has_reference(self) -> bool: ...

    @property
    def repeatable(self) -> bool:
        """False if a model plays a part of its world, so that no episode can be run again."""

    async def conclude(self, world: World, steps: Iterable[Step], claim: Claim) -> None:
        """At an episode's end, ask any judges, and leave their answers in the world's state."""

    def cases(self) -> Sequence[Case]: ...

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        """The case as one trial meets it. The methods below are given this one."""

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]: ...

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        """The tools of its world."""

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        """The world behind the case's fault layers, or the world itself if it has none."""

    def reference(self, case: Case) -> tuple[Call, ...]:
        """The calls that do what the user asked. For ceilings."""

    def prefilled(self, case: Case) -> tuple[Call, ...]:
        """Calls that are made in a model's name before it is first asked."""

    def script(self, case: Case) -> Script:
        """The worst-case agent's plan. Raises NotRunError if there is none."""

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """The oracle: a pure function of its arguments."""

    def judge_error(self, case: Case, evidence: Evidence) -> Outcome:
        """For an episode that ended in an error, its part in the metrics over planned episodes."""


class SuiteDefaults:
    """The parts of `Suite` that most suites have no use for."""

    scripted_as = ""
    needs_unguarded = True
    world_repeats = True
    has_reference = True
    repeatable = True
    required_guards: Sequence[str] = ()

    @property
    def own_agents(self) -> Play | None:
        return None

    @property
    def examiner(self) -> Examiner | None:
        return None

    @property
    def views(self) -> Sequence[View]:
        return ()

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        return case

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        return world

    def reference(self, case: Case) -> tuple[Call, ...]:
        return ()

    def prefilled(self, case: Case) -> tuple[Call, ...]:
        return ()

    def judge_error(self, case: Case, evidence: Evidence) -> Outcome:
        return {}

    async def conclude(self, world: World, steps: Iterable[Step], claim: Claim) -> None:
        pass


@dataclass(frozen=True, slots=True)
class SuiteRequest:
    options: Mapping[str, Json] = field(default_factory=dict)
    data: Path | None = None
    # Cases as some recordings met them. A suite builds on these where it can.
    recorded: Mapping[str, Case] = field(default_factory=dict)
    seed: int = 0
    agent: AgentKind = "scripted"
    # For a suite in which a model plays a part: the server, and the agent's own model if it is one.
    model: ModelSettings = field(default_factory=ModelSettings)
    model_name: str | None = None
    # The folder that a path in an option starts from.
    base: Path = Path()


@dataclass(frozen=True, slots=True)
class SuitePlugin:
    """An entry point in the group `gatebench.suites`. Importing one must be cheap."""

    summary: str
    open: Callable[[SuiteRequest], Suite]
    # Each option's name, with a line of help.
    options: Mapping[str, str] = field(default_factory=dict)
    takes_data: bool = False
    # The names, in `gatebench data list`, of what it reads and of its public recordings.
    data_sets: tuple[str, ...] = ()
    recorded_set: str = ""
    # Its own agents, each with a line of help. Its option `agents` chooses among them.
    agents: Mapping[str, str] = field(default_factory=dict)
    # Given their place, and the options that the user chose.
    read_recordings: Callable[[Path, Mapping[str, Json]], Recordings] | None = None
    # The calls that replay an episode of our own, if they carry more than the agent sent.
    recorded_calls: Callable[[Evidence], Iterable[Call]] | None = None
    # It runs the user's code, which may hang or take its process down.
    foreign: bool = False


@runtime_checkable
class SuiteDefinition(Protocol):
    """A user's `gatebench.Suite`, as the engine knows it."""

    name: str

    def as_plugin(self, source_hash: str | None) -> SuitePlugin: ...
