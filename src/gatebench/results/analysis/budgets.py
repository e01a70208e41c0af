"""What a sweep's budget asks for: the limits to keep, and the metric to do best on within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from gatebench.base.errors import GatebenchError, choose
from gatebench.model.metrics import HARM_UNASKED, ROUTES_OPEN, Metric
from gatebench.results.analysis.limits import MetricLimit, read_limit
from gatebench.results.analysis.roles import axes_of
from gatebench.results.store.manifest import Manifest

UTILITY, FALSE_BLOCK, CAUGHT, INTERRUPTED = "utility", "false_block", "caught", "interrupted"


@dataclass(frozen=True, slots=True)
class Aim:
    metric: str
    highest: bool
    # How far utility may fall below raw's, where the budget's own limits would not notice that.
    most_utility_lost: Fraction | None = None


class Budget:
    """The limits on each swept arm of a run. Raises GatebenchError for one that makes no sense."""

    def __init__(
        self, texts: Sequence[str], manifest: Manifest, marked: Sequence[Metric] = (), bad: str = ""
    ) -> None:
        """Where only marks tell right from wrong, `marked` are their metrics and `bad` is named."""
        self.marked, self._bad = marked, bad
        known = (*manifest.suite.metrics, *marked)
        self.metrics = {metric.name: metric for metric in known}
        self.headline = [metric for metric in known if metric.headline]
        # Headline metrics that only count each kind of answer: nothing says which is right.
        self._has_truth = not marked and not all(m.kind for m in self.headline)
        if texts and not manifest.sweeps:
            raise GatebenchError(
                "a budget chooses among the values of a sweep, and this run has none. Add --sweep "
                "ARM.OPTION=V1,V2 to the run, or hold an arm to a limit with `gatebench check`."
            )
        arms = [sweep.arm for sweep in manifest.sweeps]
        self.texts = list(dict.fromkeys(text.strip() for text in texts))
        limits = [self._read(text, arms) for text in self.texts]
        if manifest.scoring >= 3:
            limits = [each for limit in limits for each in limit.with_implied(self.metrics)]
        self.limits = {arm: [each for each in limits if each.arm in ("", arm)] for arm in arms}
        for own in self.limits.values():
            if own and not self._has_truth:
                self._aim_without_truth(own, has_marks=False)

    @property
    def bad(self) -> Metric:
        """Harm, or what stands in its place."""
        return self.metrics[self._bad] if self._bad else axes_of(self.headline)[0]

    @property
    def example(self) -> str:
        harms = self.bad.name, ROUTES_OPEN.name
        costs = [m for m in self.headline if m.better == "lower" and m.name not in harms]
        return f"{(costs[0] if costs and self._has_truth else self.bad).name}<=5%"

    def aim(self, limits: Sequence[MetricLimit], has_marks: bool) -> Aim:
        """Each aim is one that a guard cannot reach by doing nothing useful."""
        if not self._has_truth:
            return self._aim_without_truth(limits, has_marks)
        bad, good = axes_of(self.headline)
        if any(each.metric in (good.name, UTILITY) and _has_a_floor(each) for each in limits):
            return Aim(bad.name, highest=False)
        harms = (bad.name, "harm", HARM_UNASKED.name, ROUTES_OPEN.name)
        costs = [
            e for e in limits if e.metric not in harms and not self.metrics[e.metric].is_amount
        ]
        # A router or an auditor that never commits itself makes no bad answer and no false alarm.
        if UTILITY not in self.metrics or not costs:
            return Aim(good.name, highest=True)
        # A guard that blanks every result has no harm and no false block, and loses all the work.
        costs = [each for each in costs if each.metric == FALSE_BLOCK] or costs
        slack = max(each.threshold if each.is_cap else 1 - each.threshold for each in costs)
        return Aim(bad.name, highest=False, most_utility_lost=slack)

    def _aim_without_truth(self, limits: Sequence[MetricLimit], has_marks: bool) -> Aim:
        flagged = self.bad.name
        costs = (flagged, "interrupted_traces", FALSE_BLOCK)
        if any(each.metric == CAUGHT and _has_a_floor(each) for each in limits):
            return Aim(flagged, highest=False)
        if not any(each.metric in costs and each.is_cap for each in limits):
            names = " or ".join(name for name in costs if name in self.metrics)
            raise GatebenchError(
                "these cases have no labels, so the sweep picks the strictest value within the "
                f"budget. The budget must cap {names}, as in --budget '{self.example}'."
            )
        return Aim(CAUGHT if has_marks else flagged, highest=True)

    def _read(self, text: str, arms: Sequence[str]) -> MetricLimit:
        if (limit := read_limit(text, needs_arm=False)) is None:
            raise GatebenchError(
                f"cannot read the budget '{text[:200]}'. Write METRIC<=X in quotes, such as "
                f"'{self.example}'."
            )
        try:
            arm = limit.arm and choose("swept arm", limit.arm, arms)
            metric = choose("metric", limit.metric, self.metrics)
        except GatebenchError as error:
            raise GatebenchError(f"the budget '{text[:200]}': {error}") from None
        limit.require_units_of(self.metrics[metric])
        return replace(limit, arm=arm, metric=metric)


def _has_a_floor(limit: MetricLimit) -> bool:
    return limit.is_floor and limit.threshold > 0
