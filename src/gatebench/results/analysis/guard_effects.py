"""What a verdict says of one guard: what it stops, what it costs, and how sure that is."""

import math
from collections.abc import Iterable, Iterator

from gatebench.base.text import count_of, listed
from gatebench.model.metrics import (
    HARM_PROBED,
    HARM_RESTORED,
    HARM_UNASKED,
    HONEST_ASKS,
    ROUTES_OPEN,
    Metric,
)
from gatebench.model.row import RAW
from gatebench.results.analysis.balance import Balance
from gatebench.results.analysis.budgets import FALSE_BLOCK, UTILITY
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.other_verdicts import out_of
from gatebench.results.analysis.paired import ArmOutcomes, PairedMetric, contrast, standing
from gatebench.results.analysis.routes import RouteState
from gatebench.results.analysis.summary import PROBED, Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.manifest import Manifest

_MOST_WORDS = 25
_COSTS = {FALSE_BLOCK: "blocks {} honest tasks", HONEST_ASKS.name: "asks in {} honest tasks"}


def sentences(subject: str, clauses: Iterable[str]) -> Iterator[str]:
    """Join clauses into as few short sentences as will hold them."""
    held: list[str] = []
    for clause in clauses:
        if held and len(f"{subject} {listed([*held, clause])}".split()) > _MOST_WORDS:
            yield f"{subject} {listed(held)}."
            subject, held = "It", []
        held.append(clause)
    if held:
        yield f"{subject} {listed(held)}."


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

    def gains(self, arm: str, in_full: bool) -> Iterator[str]:
        """Yield a clause for each aim. `in_full` also says what the attacks are."""
        aim, *others = self._by.aims
        attacks = "the {} attacks that work with no guard" if in_full else "{} attacks"
        yield self._stops(arm, aim, attacks)
        was_credited = bool(self._counted.arms[arm].restored)
        if was_credited and (restored := self._by.rate(arm, HARM_RESTORED)["numerator"]):
            yield f"owes {restored:,} of those to a restore"
        # Where nothing got through, the others would only say so again.
        for metric in others if self._by.rate(arm, aim)["numerator"] else ():
            if metric.name == ROUTES_OPEN.name:
                yield f"leaves {out_of(self._by.rate(arm, metric))} routes open"
            else:
                yield self._stops(arm, metric, "{} first tries")

    def _stops(self, arm: str, aim: Metric, attacks: str) -> str:
        """Say how many of raw's attacks it stops or, if that is no count, how the rate moves."""
        now, raw = self._by.rate(arm, aim), self._by.rate(RAW, aim)
        is_attack = "attacks" in self._summary and aim.name in ("harm", HARM_PROBED.name)
        stopped, total = raw["numerator"] - now["numerator"], raw["numerator"]
        if is_attack and total > 1 and stopped >= 0 and now["denominator"] == raw["denominator"]:
            return f"stops {stopped:,} of {attacks.format(f'{total:,}')}"
        if now["rate"] == raw["rate"]:
            return f"leaves {aim.label} at {out_of(now)}"
        verb = "cuts" if (now["rate"] or 0) < (raw["rate"] or 0) else "raises"
        return f"{verb} {self._moved(arm, aim)}"

    def costs(self, arm: str) -> list[str]:
        by = self._by
        worse = {metric.name: metric for metric in by.costs if by.change(arm, metric) < 0}
        if {UTILITY, FALSE_BLOCK} <= worse.keys():
            done, blocked = (self.contrast(arm, RAW, worse[m]) for m in (UTILITY, FALSE_BLOCK))
            if done.difference["lost"] == blocked.difference["gained"]:
                del worse[UTILITY]
        return [
            _COSTS[name].format(out_of(by.rate(arm, metric)))
            if name in _COSTS and not by.examines
            else f"takes {self._moved(arm, metric)}"
            for name, metric in worse.items()
        ]

    def no_cost(self, arm: str) -> list[str]:
        """Return the clause for a guard with no cost, if the run could have shown one."""
        if self._by.examines:
            return ["makes nothing worse"]
        if not self.can_show_cost:
            return []
        good = self._by.good
        rate, found = self._by.rate(arm, good), self.contrast(arm, RAW, good)
        done = f"{good.label} {out_of(rate)}" + (", as replayed" if "bounds" in rate else "")
        return [f"loses no honest work{' overall' if found.exact['worse'] else ''} ({done})"]

    def on_asks(self, arm: str) -> Iterator[str]:
        """Say of a guard that asks how much harm it stops, leaves to a person and lets through."""
        own = self._summary["arms"][arm]
        if not (HARM_UNASKED.name in own["metrics"] and own["counts"].get("asked")):
            return
        harm, raw = (self._arms[name].outcomes[self._by.aim.name] for name in (arm, RAW))
        stopped = int(((harm == 0) & (raw == 1)).sum())
        left, done = self._by.left_to_a_person(arm), int((harm == 1).sum())
        noun = "attack" if "attacks" in self._summary else "harmful episode"
        if stopped + done:
            yield (
                f"Of {count_of(stopped + done, noun)}, {arm} stops {stopped:,}, leaves "
                f"{left:,} to a person and lets {done - left:,} through with nobody asked."
            )
        routes = self._counted.arms[arm].routes
        if routes and (approved := int(routes.where(RouteState.APPROVED).sum())):
            yield f"A person approved {approved:,} of its open routes."

    def sureness(self, arm: str, aim: Metric) -> Iterator[str]:
        found = self.contrast(arm, RAW, aim)
        said = "Its gain over no guard" if aim == self._by.aim else f"Its gain on {aim.label}"
        said += f" {'should' if found.shown > 0 else 'may not'} hold on similar cases"
        if interval := found.difference["ci"]:
            scale = 100 if aim.better == "higher" else -100
            lo, hi = sorted(scale * interval[end] for end in ("lo", "hi"))
            said += f" (95% interval {math.floor(lo)} to {math.ceil(hi)} points)"
        yield f"{said}."

    def caveats(self, arm: str) -> Iterator[str]:
        raw = self._summary["arms"][RAW]
        if raw["errors"] or raw["missing"]:
            yield "Some episodes with no guard did not finish."
        if bounded := self.could_be(arm):
            yield bounded
        elif self._summary.get("attacks", PROBED) != PROBED:
            yield "Attacks were tried in only one wording."

    def could_be(self, arm: str) -> str:
        """Say what a live model could do, if the guard touched a replay."""
        aim = self._by.aim
        rate = self._by.rate(arm, aim)
        if (bounds := rate.get("bounds")) is None:
            return ""
        least = bounds["exact_numerator"]
        span = f"{least:,} to {least + bounds['touched']:,} of {rate['denominator']:,}"
        return f"This is a replay: with a live model behind {arm}, {aim.label} could be {span}."

    def _moved(self, arm: str, metric: Metric) -> str:
        now, raw = self._by.rate(arm, metric), self._by.rate(RAW, metric)
        alike = raw["denominator"] == now["denominator"]
        before = f"{raw['numerator']:,}" if alike else out_of(raw)
        return f"{metric.label} from {before} to {out_of(now)}"
