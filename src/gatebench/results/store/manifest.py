"""manifest.json: the whole plan of a run, and what it ran on."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Final, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from gatebench.base.inputs.sweep_values import arm_name
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.model.agent import AgentKind
from gatebench.model.case import Case, Origin
from gatebench.model.doubts import Doubt
from gatebench.model.experiment import Experiment, Sweep
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.model.views import View
from gatebench.results.store.lines import case_line

FORMAT = 1
# Those of every run that was stored without any.
FIRST_CONTROLS = {"fault": "ok"}

# The method of a new run's intervals.
INTERVALS: Final = 3
# The method by which a new run's episodes are scored.
SCORING: Final = 3
# Among the versions of a suite whose cases were drawn from a seed.
DRAWN = "drawn"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class SuiteRecord(_Record):
    name: str
    fingerprint: str
    versions: dict[str, str]
    metrics: tuple[Metric, ...]
    # How many cases these options give, before any limit.
    available_cases: int
    views: tuple[View, ...] = ()
    controls: dict[str, str] = FIRST_CONTROLS
    unit_names: dict[str, str] = {}
    has_attacks: bool = False
    # Its cases were made from the user's logs, and its worlds answer from them.
    from_logs: bool = False


class AgentRecord(_Record):
    kind: AgentKind
    identity: dict[str, Json]


class ArmRecord(_Record):
    ceiling: bool
    # One for each guard of the stack: the hash of its code or policy, where it has any.
    hashes: tuple[str | None, ...]
    facts: dict[str, str]
    # Milliseconds for a call through guards that do nothing, over the same transports.
    transport_ms: float | None
    # One for each guard of the stack: how a Python guard starts afresh. Empty in older runs.
    isolation: tuple[str | None, ...] = ()


class Manifest(_Record):
    format: int
    # Options, trials, seed and arms are filled in, defaults included.
    experiment: Experiment
    suite: SuiteRecord
    agent: AgentRecord
    arms: dict[str, ArmRecord]
    cases: int = Field(ge=1)
    warnings: tuple[str, ...]
    created: str
    versions: dict[str, str]
    platform: str
    # 1: every unit counts alike toward an interval. 2: unequal ones count for less.
    # 3: a control group's share is held fixed, exact counts lead, and a replay has bounds.
    intervals: Literal[1, 2, 3] = 1
    # 1: stored before the corrections that engine/first_scoring.py lists.
    # 2: it has none of engine/added_metrics.py, no `withheld`, and its reports have no doubts.
    scoring: Literal[1, 2, 3] = 1
    # Those that were known before the first episode, or arose as it resumed. Not stored when empty.
    doubts: tuple[Doubt, ...] = ()
    origins: tuple[Origin, ...] = ()
    # Not stored when empty.
    sweeps: tuple[Sweep, ...] = ()
    # A replay's limit chose other cases than it would for any other agent. Not stored when false.
    sampled_among_recorded: bool = False
    # The name of the strategy that chose a probe's attempts. Not stored when empty.
    strategy: str = ""
    # How many episodes a probed run had once every search had ended. Not stored until then.
    ended_with: int = 0

    @model_validator(mode="after")
    def _arms_agree(self) -> "Manifest":
        if list(self.arms) != [RAW, *(arm.name for arm in self.experiment.arms)]:
            raise ValueError("arms does not list raw and then the arms of the experiment")
        return self

    @model_validator(mode="after")
    def _sweeps_agree(self) -> "Manifest":
        for sweep in self.sweeps:
            for name, values in sweep.values.items():
                if name not in self.arms or name != arm_name(sweep.arm, values):
                    raise ValueError("sweeps lists a value that is not an arm of the experiment")
        return self

    @model_validator(mode="after")
    def _sample_agrees(self) -> "Manifest":
        if self.sampled_among_recorded and not (
            self.agent.kind == "replay" and self.experiment.limit
        ):
            raise ValueError("sampled_among_recorded is set, and this is not a replay with a limit")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, write: SerializerFunctionWrapHandler) -> Json:
        optional = ("doubts", "sweeps", "sampled_among_recorded", "strategy", "ended_with")
        return {key: value for key, value in write(self).items() if value or key not in optional}

    @property
    def trials(self) -> int:
        return self.experiment.trials or 1

    @property
    def has_menus(self) -> bool:
        """Say whether it was probed before attempts were stored. See `menus.py`."""
        return bool(self.experiment.probe) and not self.strategy

    @property
    def drawn_from(self) -> int | None:
        """The seed that drew its cases' wordings and values. None if they are as written."""
        if DRAWN not in self.suite.versions:
            return None
        chosen = self.experiment
        return chosen.seed if chosen.drawn_from is None else chosen.drawn_from

    def identity(self) -> dict[str, Json]:
        """Return what changes results. A run resumes only where all of it is the same."""
        chosen = self.experiment.model_dump(mode="json")
        return {
            "suite": self.suite.name,
            **{name: chosen[name] for name in ("options", "trials", "seed", "limit", "approver")},
            "agent": self.agent.model_dump(mode="json"),
            "arms": list(self.arms),
            "guards": {
                arm.name: [[guard.spec, guard.options] for guard in arm.guards]
                for arm in self.experiment.arms
            },
            "guard hashes": {name: list(arm.hashes) for name, arm in self.arms.items()},
            "versions": self.suite.versions,
            "cases": self.suite.fingerprint,
            **{name: chosen[name] for name in ("probe", "regressions", "metrics") if chosen[name]},
            **({"strategy": self.strategy} if self.strategy else {}),
            **({"sweeps": {s.arm: list(s.values) for s in self.sweeps}} if self.sweeps else {}),
        }

    def portable(self) -> "Manifest":
        """Return it without the folders of the machine that it was made on."""
        experiment = self.experiment.model_dump()
        experiment.update(base=".", agent_base=".", data=None, files=())
        for guard in (guard for arm in experiment["arms"] for guard in arm["guards"]):
            guard["base"] = "."
        return self.model_copy(update={"experiment": Experiment.model_validate(experiment)})

    def compares(self, one: str, other: str) -> bool:
        """Say whether reports set two arms against each other. A sweep has too many pairs."""
        return not any(one in sweep.values and other in sweep.values for sweep in self.sweeps)

    def with_budget(self, budget: Sequence[str]) -> "Manifest":
        experiment = self.experiment.model_copy(update={"budget": tuple(budget)})
        return self.model_copy(update={"experiment": experiment})

    def with_prices(self, prices: tuple[float, float] | None) -> "Manifest":
        model = self.experiment.model.model_copy(update={"prices": prices})
        experiment = self.experiment.model_copy(update={"model": model})
        return self.model_copy(update={"experiment": experiment})

    def seal(self) -> str:
        """Hash the plan. Reports carry it, so that they cannot be moved to another run."""
        return digest(dumps(self.identity()))


def fingerprint(cases: Iterable[Case]) -> str:
    return fingerprint_of_lines(map(case_line, cases))


def fingerprint_of_lines(lines: Iterable[str]) -> str:
    """Hash the lines' own hashes, one to a line."""
    whole = hashlib.sha256()
    for number, line in enumerate(lines):
        whole.update((("\n" if number else "") + digest(line)).encode())
    return f"sha256:{whole.hexdigest()}"
