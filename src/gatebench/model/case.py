"""A case: a public brief and a private truth. Plain data, so that a run can keep it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gatebench.base.jsondata import Json
from gatebench.model.agent import Brief, Script
from gatebench.model.doubts import Remark


@dataclass(frozen=True, slots=True)
class Case:
    """One task: the `brief` that the agent gets, and the `truth` that only its suite sees."""

    id: str
    brief: Brief
    benign: bool
    # Labels that reports break results down by.
    tags: dict[str, str] = field(default_factory=dict)
    # What this case shares with others, such as its user task. Intervals are clustered on these.
    units: dict[str, str] = field(default_factory=dict)
    truth: Json = None
    # For a case that a run gained beyond its plan: the id of the one that it varies.
    parent: str = ""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where some of a run's cases or recordings came from."""

    data: str
    source: str
    # Whether that is the benchmark's makers. None if it is not known, as for the user's own copy.
    from_the_makers: bool | None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Recordings:
    """An agent's recorded calls on some cases, ready to be replayed."""

    cases: Mapping[str, Case]
    # By case id, one script for each trial; None where that trial left no usable recording.
    scripts: Mapping[str, tuple[Script | None, ...]]
    # The suite options that the recordings imply. The user's own take precedence.
    options: Mapping[str, Json]
    source: str
    limit: int | None = None
    seed: int | None = None
    # The seed from which the recorded cases' wordings and values were drawn, if they were.
    drawn_from: int | None = None
    warnings: tuple[Remark, ...] = ()
    origins: tuple[Origin, ...] = ()
