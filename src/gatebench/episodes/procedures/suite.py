"""A suite as the engine knows it, and the entry points that give suites and metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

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

# Among a suite's versions: the hash of cases that the user may bring with --data.
PACK = "pack"


class LoadedSuite(ABC):
    """Versioned cases, the procedure that plays them, and the oracle that judges them."""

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

    # Whether `--probe` would have attacks to vary.
    has_attacks = False

    @property
    @abstractmethod
    def procedure(self) -> Procedure: ...

    @abstractmethod
    def cases(self) -> Sequence[Case]: ...

    def require_playable(self) -> None:
        """Before a run starts. Raises GatebenchError if this machine cannot play any case."""
        return

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        """The case as one trial meets it. It is this one that is played and judged."""
        return case

    @abstractmethod
    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """The oracle: a pure function of its arguments."""

    def exhibit(self, case: Case) -> Exhibit | None:
        """For a stored case whose truth names a `trace`. None if that is not the trace it had."""
        return None

    def judge_error(self, case: Case, evidence: Evidence) -> Outcome:
        """For an episode that ended in an error, its part in the metrics over planned episodes."""
        return {}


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
    # Where a stored run is opened: the suite's versions in it, for a suite that has since grown.
    stored_versions: Mapping[str, str] | None = None


@dataclass(frozen=True, slots=True)
class SuitePlugin:
    """An entry point in the group `gatebench.suites`. Importing one must be cheap."""

    summary: str
    open: Callable[[SuiteRequest], LoadedSuite]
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
    """An entry point in the group `gatebench.metrics`."""

    summary: str
    # None for a suite in which it has nothing to measure.
    open: Callable[[LoadedSuite, AgentKind], Scorer | None]


class SuiteDefinition(ABC):
    """A user's `gatebench.Suite`, as the engine knows it."""

    name: str

    @abstractmethod
    def as_plugin(self, source_hash: str | None) -> SuitePlugin: ...
