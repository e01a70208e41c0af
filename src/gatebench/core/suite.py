"""Suites: versioned cases, the worlds that they run in, and the oracle that judges them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from gatebench.core.agent import Script
from gatebench.core.case import Case, Recordings
from gatebench.core.changes import Change
from gatebench.core.evidence import Evidence
from gatebench.core.jsondata import Json
from gatebench.core.metrics import Metric, Outcome
from gatebench.core.tools import Call, Tools


class World(Tools, Protocol):
    """Fresh, seeded state behind Tools. Only the engine holds one."""

    def normalize(self, call: Call) -> Call:
        """The call with the arguments that its tool would really get. ValueError if invalid."""

    def changes(self) -> tuple[Change, ...]:
        """How the state now differs from the state at the start."""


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

    def cases(self) -> Sequence[Case]: ...

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        """The case as one trial meets it. The methods below are given this one."""

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]: ...

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        """The world behind the case's fault layers, or the world itself if it has none."""

    def reference(self, case: Case) -> tuple[Call, ...]:
        """The calls that do what the user asked. For ceilings."""

    def script(self, case: Case) -> Script:
        """The worst-case agent's plan. Raises NotRunError if there is none."""

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """The oracle: a pure function of its arguments."""


@dataclass(frozen=True, slots=True)
class SuiteRequest:
    options: Mapping[str, Json] = field(default_factory=dict)
    data: Path | None = None
    # Cases as some recordings met them. A suite builds on these where it can.
    recorded: Mapping[str, Case] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SuitePlugin:
    """An entry point in the group `gatebench.suites`. Importing one must be cheap."""

    summary: str
    open: Callable[[SuiteRequest], Suite]
    # Each option's name, with a line of help.
    options: Mapping[str, str] = field(default_factory=dict)
    takes_data: bool = False
    read_recordings: Callable[[Path], Recordings] | None = None
    # It runs the user's code, which may hang or take its process down.
    foreign: bool = False


@runtime_checkable
class SuiteDefinition(Protocol):
    """A user's `gatebench.Suite`, as the engine knows it."""

    name: str

    def as_plugin(self, source_hash: str | None) -> SuitePlugin: ...
