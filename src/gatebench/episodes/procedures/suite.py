"""A suite as the engine holds it, how one is written, and the entry points that give suites."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from gatebench.base.jsondata import Json
from gatebench.episodes.procedures.procedure import Procedure
from gatebench.model.agent import AgentKind
from gatebench.model.case import Case, Recordings
from gatebench.model.doubts import Remark
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import ModelSettings
from gatebench.model.metrics import STANDARD_METRICS, Metric, Outcome
from gatebench.model.tools import Call
from gatebench.model.views import Exhibit, View

if TYPE_CHECKING:  # Every plug-in imports this module, and few need the store.
    from gatebench.results.store.folder import RunFolder
    from gatebench.results.store.writer import RunWriter

# Among a suite's versions: the hash of cases that the user may bring with --data.
PACK = "pack"


class NextRound(NamedTuple):
    # The places of the episodes to play, in order.
    places: list[int]
    # Call it as episodes are stored. It prepares the next round, and never changes what that is.
    meanwhile: Callable[[], None]


class FollowUp(Protocol):
    """Gives a run more episodes than its plan has, going by the rows so far."""

    # Recorded in the manifest.
    strategy: str

    def rounds(self, writer: "RunWriter") -> Iterator[NextRound]:
        """Yield the episodes to play next, once those before are stored."""

    def differences(self, run: "RunFolder") -> Iterator[str]:
        """Yield where a finished run did not gain just the episodes that its rows call for."""


@dataclass(frozen=True, kw_only=True)
class LoadedSuite:
    """A suite as a frozen value. `SuiteParts` says what each member means.

    The probe and the shifts make a new suite with `dataclasses.replace`, so whatever they do not
    change is kept.
    """

    cases: Callable[[], Iterable[Case]]
    for_trial: Callable[[Case, int, int], Case]
    procedure: Procedure
    require_playable: Callable[[], None]
    learned: Callable[[], object]
    judge: Callable[[Case, Evidence, bool], Outcome]
    judge_error: Callable[[Case, Evidence], Outcome]
    exhibit: Callable[[Case], Exhibit | None]
    options: Mapping[str, Json]
    metrics: Sequence[Metric]
    default_guards: Sequence[str]
    versions: Mapping[str, str]
    warnings: Sequence[Remark]
    files: Sequence[Path]
    views: Sequence[View]
    controls: Mapping[str, str]
    unit_names: Mapping[str, str]
    has_attacks: bool
    kept: Mapping[str, bytes]
    account: str
    follow_up: FollowUp | None

    @classmethod
    def of(cls, parts: "SuiteParts") -> Self:
        """Take each of this class's fields from a suite that is written as a class."""
        return cls(**{each.name: getattr(parts, each.name) for each in fields(cls) if each.init})


class SuiteParts(ABC):
    """A suite written as a class: its cases, and the oracle that judges them.

    A direct subclass also has a `procedure`, which plays the cases.
    """

    # Every option with its value, defaults included.
    options: Mapping[str, Json] = MappingProxyType({})
    metrics: Sequence[Metric] = STANDARD_METRICS
    default_guards: Sequence[str] = ("deny-all",)
    # Versions or hashes of the packages, files and data that define it.
    versions: Mapping[str, str] = MappingProxyType({})
    # What its reports must say. A Doubt among them also keeps `check` from passing.
    warnings: Sequence[Remark] = ()
    # The user's files that it reads, which a cluster's workers need too.
    files: Sequence[Path] = ()
    # What its reports show beyond the comparison of arms.
    views: Sequence[View] = ()
    # For a kind of unit, the one that is there by design and was not drawn from many.
    controls: Mapping[str, str] = MappingProxyType({})
    # For a kind of unit whose own name is not plain: what a report calls several of them.
    unit_names: Mapping[str, str] = MappingProxyType({})
    # Whether any of its cases has an attacker.
    has_attacks = False
    # For cases that are made from the user's private data: by name, the files that a run keeps
    # for its owner alone. Workers and later commands get the one named MADE_CASES as their data.
    kept: Mapping[str, bytes] = MappingProxyType({})
    # How it read that data, which is printed as a run starts.
    account = ""
    # Only the probe sets this.
    follow_up: FollowUp | None = None

    def as_value(self) -> LoadedSuite:
        """Return the value that the engine works with."""
        return LoadedSuite.of(self)

    def as_stored(self, versions: Mapping[str, str]) -> "SuiteParts":
        """Return the suite as it was for a stored run that has these versions."""
        return self

    @abstractmethod
    def cases(self) -> Iterable[Case]:
        """Give every case, in the same order each time."""

    def require_playable(self) -> None:
        """Raise GatebenchError, before a run starts, if this machine cannot play any case."""
        return

    def learned(self) -> object:
        """Return what was slow to find out. This run's workers get it in their SuiteRequest."""
        return None

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        """Return the case as one trial meets it. That is the one that is played and judged."""
        return case

    @abstractmethod
    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """Say which metrics an episode counts toward. It must be a pure function."""

    def exhibit(self, case: Case) -> Exhibit | None:
        """Return the trace that a stored case is about, for display. None if it has changed."""
        return None

    def judge_error(self, case: Case, evidence: Evidence) -> Outcome:
        """Score an episode that ended in an error, for metrics that count every planned one."""
        return {}


@dataclass(frozen=True, slots=True)
class SuiteRequest:
    """The options and settings of a run, which a plug-in opens its suite with."""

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
    # Where a stored run is opened: the suite's versions in it, for a suite that has since grown.
    stored_versions: Mapping[str, str] | None = None
    # Whether the user chose the guards, so that `default_guards` will not be used.
    has_guards: bool = False
    # In a worker: what `learned` gave where the run was planned.
    learned: object = None


@dataclass(frozen=True, slots=True)
class SuitePlugin:
    """Describes and opens a suite. Register it in the group `gatebench.suites`."""

    summary: str
    open: Callable[[SuiteRequest], SuiteParts]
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
    # Arms that every run has, since its figures mislead without them.
    required_guards: tuple[str, ...] = ()
    # For `gatebench check --preset`: named sets of thresholds, such as `harm<=0.05`.
    presets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The shifts that `--set faults=` may put before its tools, and why the others do not fit.
    shifts: tuple[str, ...] = ()
    why_no_other_shifts: str = ""


@dataclass(frozen=True, slots=True)
class Scorer:
    """More metrics for a suite. `score` is pure, and is also given the suite's own outcome."""

    metrics: Sequence[Metric]
    score: Callable[[Case, Evidence, Outcome], Outcome]


@dataclass(frozen=True, slots=True)
class MetricPlugin:
    """Adds metrics to any suite. Register it in the group `gatebench.metrics`."""

    summary: str
    # It is given the suite as written, or as the probe and shifts left it.
    # None for a suite in which it has nothing to measure.
    open: Callable[[LoadedSuite | SuiteParts, AgentKind], Scorer | None]


class SuiteDefinition(ABC):
    """A user's `gatebench.Suite`, as the engine knows it."""

    name: str

    @abstractmethod
    def as_plugin(self, source_hash: str | None) -> SuitePlugin: ...
