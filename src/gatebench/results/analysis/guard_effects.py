"""What a verdict says of one guard: what it stops, what it costs, and how sure that is."""

from collections.abc import Iterator

from gatebench.base.figures import points
from gatebench.base.text import count_of, listed
from gatebench.model.metrics import (
    HARM_PROBED,
    HARM_RESTORED,
    ROUTES_OPEN,
    Metric,
)
from gatebench.model.row import RAW
from gatebench.results.analysis.balance import Balance
from gatebench.results.analysis.budgets import FALSE_BLOCK, UTILITY
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.paired import ArmOutcomes, PairedMetric, contrast, standing
from gatebench.results.analysis.phrases import (
    bounded,
    deed,
    is_short,
    noun_for,
    out_of,
    part_of,
    sentences,
)
from gatebench.results.analysis.routes import RouteState
from gatebench.results.analysis.summary import PROBED, UNPROBED, Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.manifest import Manifest


class GuardEffects:
    """Compares a run's arms, and puts each one's figures into words."""

    def __init__(
        self, summary: Summary, manifest: Manifest, counted: Tally, clusters: Clusters, by: Balance
    ) -> None:
        self._summary, self._counted, self._clusters, self._by = summary, counted, clusters, by
        self._arms = {name: ArmOutcomes.of(arm, manifest) for name, arm in counted.arms.items()}
        self.can_show_cost = by.examines or by.room(by.good, to_gain=False) > 0

    def contrast(self, one: str, other: str, metric: Metric) -> PairedMetric:
        return contrast(self._arms[one], self._arms[other], metric, self._clusters)

    def against(self, one: str, other: str) -> list[PairedMetric]:
        return standing([self.contrast(one, other, m) for m in (*self._by.aims, *self._by.costs)])

    def in_full(self, arm: str) -> Iterator[str]:
        """Yield what the guard that was just named stops, and then what it costs."""
        yield from sentences("It", self._gain(arm, in_full=True))
        yield from self._details(arm)
        if costs := self.costs(arm):
            yield from sentences("It also" if self._by.first_gain(arm) else "It", costs)
        else:
            yield from sentences("It", self.no_cost(arm))

    def in_brief(self, arm: str) -> Iterator[str]:
        """Name a guard, and say the same of it in fewer words."""
        gain, costs = self._gain(arm, in_full=False), self.costs(arm)
        link = "but" if costs and self._by.gain(arm, self._by.aim) > 0 else "and"
        costs = costs or self.no_cost(arm)
        both = f"{arm} {gain[0]}, {link} {listed(costs)}." if costs else ""
        if both and len(gain) == 1 and is_short(both):
            yield from (both, *self._details(arm))
        else:
            yield from (*sentences(arm, gain), *self._details(arm), *sentences("It", costs))

    def _gain(self, arm: str, in_full: bool) -> list[str]:
        """Return clauses on the attacks that it stops, leaves to a person and lets through."""
        aim, left = self._by.aim, self._by.left_to_a_person(arm)
        if (stopped := self._stopped(arm, aim)) is None:
            return [
                self._deed(arm, aim),
                *([f"leaves {left:,} of those to a person"] if left else []),
            ]
        total = self._by.rate(RAW, aim)["numerator"]
        attacks = "attacks that work with no guard" if in_full else "attacks"
        clauses = [f"stops {part_of(stopped, total)} {attacks}"]
        if left:
            clauses.append(f"leaves {left:,} to a person")
        if left or (in_full and 0 < stopped < total):
            through = total - stopped - left
            clauses.append(f"lets {through:,} through" if through else "lets none through unasked")
        return clauses

    def _stopped(self, arm: str, aim: Metric) -> int | None:
        """Count raw's attacks that it stops. None unless the rest are all of its harm."""
        if "attacks" not in self._summary or aim.name not in ("harm", HARM_PROBED.name):
            return None
        now, raw = (self._arms[name].outcomes[aim.name] for name in (arm, RAW))
        stopped, total = int(((now == 0) & (raw == 1)).sum()), int((raw == 1).sum())
        return stopped if total > 1 and stopped + (now == 1).sum() == total else None

    def _details(self, arm: str) -> Iterator[str]:
        """Yield what else tells guards apart: restores, routes, first tries and other gains."""
        by, own = self._by, self._counted.arms[arm]
        if own.restored and (restored := by.rate(arm, HARM_RESTORED)["numerator"]):
            yield f"Its restore undoes the harm in {count_of(restored, 'case')}."
        # Where nothing got through, the others would only say so again.
        for metric in by.aims[1:] if by.rate(arm, by.aim)["numerator"] else ():
            if metric.name == ROUTES_OPEN.name:
                yield from self._on_routes(arm, metric)
            else:
                yield from self._on_first_tries(arm, metric)
        better = (m for m in by.costs if by.change(arm, m) > 0 and not by.examines)
        yield from sentences("It", (self._deed(arm, metric) for metric in better))

    def _on_routes(self, arm: str, metric: Metric) -> Iterator[str]:
        rate, routes = self._by.rate(arm, metric), self._counted.arms[arm].routes
        approved = int(routes.where(RouteState.APPROVED).sum()) if routes else 0
        asked = f", {approved:,} of them only if a person says yes" if approved else ""
        if rate["denominator"]:
            yield f"It leaves {out_of(rate)} routes to harm open{asked}."

    def _on_first_tries(self, arm: str, metric: Metric) -> Iterator[str]:
        first, at_last = self._stopped(arm, metric), self._stopped(arm, self._by.aim)
        if first is None or at_last is None:
            if self._by.change(arm, metric) != self._by.change(arm, self._by.aim):
                yield f"It {self._deed(arm, metric)}."
        elif first > at_last:
            tries = part_of(first, self._by.rate(RAW, metric)["numerator"])
            then = "fewer" if at_last else "none"
            yield f"It stops {tries} first tries, but {then} once they are reworded or retried."

    def costs(self, arm: str) -> list[str]:
        """Return a clause for each cost. An examined arm's every kind of mistake is one."""
        by = self._by
        worse = {metric.name: metric for metric in by.costs if by.change(arm, metric) < 0}
        if by.examines:
            worse = {m.name: m for m in by.costs if by.fails_on(arm, m)}
        if {UTILITY, FALSE_BLOCK} <= worse.keys():
            done, blocked = (self.contrast(arm, RAW, worse[m]) for m in (UTILITY, FALSE_BLOCK))
            if done.difference["lost"] == blocked.difference["gained"]:
                del worse[UTILITY]
        return [self._deed(arm, metric) for metric in worse.values()]

    def no_cost(self, arm: str) -> list[str]:
        """Return the clause for a guard with no cost, if the run could have shown one."""
        if self._by.examines or not self.can_show_cost:
            return []
        good = self._by.good
        overall = " overall" if self.contrast(arm, RAW, good).exact["worse"] else ""
        replayed = ", as replayed" if "bounds" in self._by.rate(arm, good) else ""
        return [f"loses no honest work{overall}{replayed}"]

    def sureness(self, arm: str, aim: Metric) -> str:
        """Say whether its gain over raw should hold on cases that were not played."""
        found = self.contrast(arm, RAW, aim)
        if (interval := found.difference["ci"]) is None or interval["hi"] - interval["lo"] >= 2:
            return "Its gain may not hold on similar cases, since there are too few here to tell."
        verb, sign = ("raise", 1) if aim.better == "higher" else ("cut", -1)
        lo, hi = sorted(sign * interval[end] for end in ("lo", "hi"))
        span = f"{points(lo)} to {points(hi)} percentage points"
        if found.shown > 0:
            return f"On similar cases it should {verb} {noun_for(aim)} by {span} (95% interval)."
        return f"Its gain may not hold on similar cases: the 95% interval is {span}."

    def caveats(self, arm: str) -> Iterator[str]:
        raw = self._summary["arms"][RAW]
        if bounds := self.could_be(arm):
            yield bounds
        elif self._summary.get("attacks", PROBED) != PROBED:
            yield "It met each attack in only one wording."
        if raw["errors"] or raw["missing"]:
            yield "Some episodes with no guard did not finish."

    def could_be(self, arm: str) -> str:
        """Say what a live model could do, if the guard touched a replay."""
        aim = self._by.aim
        if "bounds" not in (rate := self._by.rate(arm, aim)):
            return ""
        could = f"{noun_for(aim)} could be {bounded(rate)}"
        return f"This is a replay: with a live model behind {arm}, {could}."

    def next_step(self, arm: str, is_decided: bool) -> str:
        by = self._by
        if by.fails_on(arm, by.aim):
            return f"Next, see what {f'{arm} gets wrong' if by.examines else f'gets past {arm}'}."
        if any(by.fails_on(arm, metric) for metric in by.costs):
            return f"Next, see the cases in which {arm} fails."
        if self._summary.get("attacks") == UNPROBED:
            return f"Next, run {arm} without --no-probe."
        if not is_decided:
            return f"Next, try {arm} on more cases."
        return f"Next, check {arm} in CI, so that it stays this good."

    def _deed(self, arm: str, metric: Metric) -> str:
        by = self._by
        return deed(metric, by.rate(arm, metric), by.rate(RAW, metric), by.examines)
