"""A verified submission, reduced to what a leaderboard compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from gatebench.model.metrics import Metric
from gatebench.results.analysis.clusters import Mask


class System(BaseModel):
    """The submitter's own words. Nothing verifies them."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    name: str
    description: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Contest:
    """Entries are comparable when they have the same `key`."""

    key: str
    title: str
    # The terms that its title leaves out, in sentences.
    about: str
    metrics: Sequence[Metric]
    units: Sequence[Mapping[str, str]]
    controls: Mapping[str, str]
    probed: bool = False
    unit_names: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Entry:
    contest: Contest
    system: System
    arm: str
    # For each metric, an array by case and trial of 1, 0 or ABSENT.
    outcomes: Mapping[str, NDArray[np.int8]]
    # Why it is shown without a rank, if it is.
    unranked: str = ""
    # In a replay, the episodes that a live model could have ended otherwise.
    touched: Mapping[str, Mask] = field(default_factory=dict)
    guards: Sequence[str] = ()
    # The name of the file or the run that it came from.
    source: str = ""


@dataclass(frozen=True, slots=True)
class Verified:
    problems: list[str]
    entries: Sequence[Entry] = ()
    # It was checked without its suite.
    in_part: bool = False
    # What else could not be checked, in words.
    unchecked: str = ""
