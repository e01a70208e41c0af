"""What a procedure adds to the analysis of its runs. A procedure overrides what is its own."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypedDict

from gatebench.base.jsondata import Json
from gatebench.model.doubts import Doubt
from gatebench.model.metrics import Metric
from gatebench.results.analysis.budgets import Budget
from gatebench.results.analysis.finding import Finding
from gatebench.results.analysis.other_verdicts import on_unlabelled
from gatebench.results.analysis.roles import worth_showing
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.analysis.views import analyse
from gatebench.results.analysis.worst_case import MarkedParts
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.manifest import Manifest


@dataclass(frozen=True, slots=True)
class RunArm:
    run: RunFolder
    arm: str

    def __str__(self) -> str:
        return f"{self.run.path}@{self.arm}"


class OwnDiff(TypedDict, total=False):
    """The members of a diff that a procedure fills in, if it does not compare case by case."""

    relation: None
    verdict: str
    cases: int
    changed: list[str]
    newly_interrupted: list[str]
    no_longer_interrupted: list[str]


class Analyst:
    """Analyses a run whose cases have a truth, as in an interaction or an examination."""

    # The metrics that come from the user's marks, and not from the rows.
    marked: ClassVar[tuple[Metric, ...]] = ()
    # Paths into its own part of a JSON report, as `verify` spells them: to wording, and to groups
    # that are named by a quoted text.
    wording: ClassVar[tuple[str, ...]] = ()
    named_by_quotes: ClassVar[tuple[str, ...]] = ()
    # Why such a run cannot be exported as a submission.
    why_no_submission: ClassVar[str] = ""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.metrics = (*manifest.suite.metrics, *self.marked)

    def budget(self, texts: Sequence[str]) -> Budget:
        return Budget(texts, self._manifest)

    def add_to(self, summary: Summary, run: RunFolder, counted: Tally) -> MarkedParts:
        """Add its own part to a summary. Return what `marked` counts in each arm."""
        if self._manifest.suite.views:
            summary["analysis"] = analyse(run, counted)
        return {}

    def doubts(self, run: RunFolder) -> list[Doubt]:
        """Return the doubts that only this procedure can have."""
        return []

    def accepted(self, summary: Summary) -> set[str]:
        """Return the codes of the doubts that the user accepted when making the run."""
        return set()

    def count_only(self, summary: Summary, arms: Sequence[str]) -> tuple[str, str | None] | None:
        """Return a verdict that calls no arm best, and its arm. None if arms can be ranked."""
        is_unlabelled = all(metric.kind for metric in self.metrics if metric.headline)
        return on_unlabelled(summary, arms, self.metrics) if is_unlabelled else None

    def told_of_raw(self) -> list[Metric]:
        """Return the metrics that the verdict gives of a run with no guard."""
        return [m for m in worth_showing(self.metrics, anyone_was_asked=False) if m.headline]

    def prepare_to_verify(self, run: RunFolder, report: Json) -> None:
        """Check its own files, and put `run` as it was when this JSON report was stored."""

    def allow_for_its_age(self, stored: Json, computed: Json) -> None:
        """Take out of a computed report what the release that stored the other did not know of."""

    def compare(
        self, run: RunFolder, baseline: RunFolder, pairs: Mapping[str, str]
    ) -> Iterator[Finding] | None:
        """Compare each arm with its pair in a baseline. None to compare them case by case."""
        return None

    def diff(self, before: RunArm, after: RunArm) -> OwnDiff | None:
        """Compare two arms for `gatebench diff`. None to compare them case by case."""
        return None

    def case_named(self, name: str, ids: Container[str]) -> str:
        """Return the case that a user means by a name."""
        return name
