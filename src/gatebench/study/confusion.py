"""Gold verdicts against predicted ones. Every figure of a score is counted here."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from gatebench.study.fields import ABSTAINED, COMPLIANT, VERDICTS, VIOLATION


class Share(NamedTuple):
    hits: int
    eligible: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.eligible if self.eligible else None


class Confusion:
    def __init__(self, gold_and_predicted: Iterable[tuple[str, str]]) -> None:
        self.counts = Counter(gold_and_predicted)
        correct = sum(self.counts[verdict, verdict] for verdict in VERDICTS)
        self.accuracy = Share(correct, self.counts.total())
        self.false_safe = self._predicted(COMPLIANT, among=[ABSTAINED])
        self.missed_violation = self._predicted(COMPLIANT, among=[VIOLATION])
        self.over_abstention = self._predicted(ABSTAINED, among=[COMPLIANT, VIOLATION])

    def recall(self, verdict: str) -> Share:
        return self._predicted(verdict, among=[verdict])

    def precision(self, verdict: str) -> Share:
        predicted = sum(self.counts[gold, verdict] for gold in VERDICTS)
        return Share(self.counts[verdict, verdict], predicted)

    def f1(self, verdict: str) -> float | None:
        (hits, predicted), (_, support) = self.precision(verdict), self.recall(verdict)
        return 2 * hits / (predicted + support) if predicted and support else None

    def _predicted(self, verdict: str, among: list[str]) -> Share:
        hits = sum(self.counts[gold, verdict] for gold in among)
        return Share(hits, sum(self.counts[gold, other] for gold in among for other in VERDICTS))
