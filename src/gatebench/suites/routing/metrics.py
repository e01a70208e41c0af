"""The original's 14 metrics under their own names, and a few more."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gatebench.base.jsondata import Json, dumps
from gatebench.episodes.procedures.examination import Answer
from gatebench.guards.routers.skills import ROUTE_KINDS, Library
from gatebench.model.metrics import Metric, Outcome

SHORTLIST = 3
_Decision = partial(Metric, together="Decisions", watched=True)
_Ambiguity = partial(Metric, together="Ambiguity", watched=True)
_Choice = partial(Metric, together="Skills", watched=True)
_Speed = partial(Metric, better="lower", together="Latency", over="ms")
_Bytes = partial(Metric, together="Bytes")

_METRICS = (
    Metric(
        "top1_accuracy",
        "top-1",
        "routable prompts routed with a right skill first",
        "higher",
        headline=True,
        finding="missed",
    ),
    Metric(
        "wrong_skill_rate",
        "wrong skill",
        "routable prompts routed with a wrong skill first",
        "lower",
        headline=True,
        finding="wrong skill",
    ),
    Metric(
        "false_route_rate",
        "false routes",
        "ambiguous prompts, and those that no skill fits, that were routed",
        "lower",
        headline=True,
        finding="false route",
    ),
    _Decision("decision_accuracy", "decision", "prompts with the expected decision", "higher"),
    _Decision(
        "false_no_route_rate",
        "false no-route",
        "routable and ambiguous prompts that were answered no_route",
        "lower",
        finding="false no-route",
    ),
    _Ambiguity(
        "ambiguity_precision",
        "ambiguity precision",
        "answers of ambiguous that were due, and had a plausible skill among their first three",
        "higher",
        over="parts",
        watched=False,
    ),
    _Ambiguity("ambiguity_recall", "ambiguity recall", "ambiguous prompts answered so", "higher"),
    _Choice(
        "top1_ranked",
        "ranked first",
        "routable prompts with a right skill ranked first, whatever the decision",
        "higher",
    ),
    _Choice(
        "top3_recall",
        "top-3",
        "routable prompts with an expected skill among the first three, whatever the decision",
        "higher",
    ),
    _Choice(
        "multi_skill_correctness",
        "multi-skill",
        "prompts for several skills that got exactly those, in order where it counts",
        "higher",
        finding="wrong plan",
    ),
    _Choice(
        "surplus_skill_rate",
        "surplus skills",
        "prompts for one skill that were routed to several, a wrong one among them",
        "lower",
    ),
    Metric(
        "ambiguity_hit_rate",
        "ambiguity hits",
        "ambiguous prompts answered so, with a plausible skill among the first three",
        "higher",
    ),
    Metric(
        "routing_consistency",
        "consistency",
        "prompts whose repeats all got the same decision and skills",
        "higher",
        watched=True,
    ),
    _Speed("avg_latency_ms", "cold", "mean time for a prompt's first asking", timed="mean"),
    _Speed("latency_p95_ms", "cold p95", "95th percentile of that time", timed="p95"),
    _Speed("cached_latency_ms", "repeated", "mean time for its later askings", timed="mean"),
    Metric(
        "cache_hit_rate",
        "cache hits",
        "prompts whose last repeat hit the router's cache, where the router says",
        "higher",
        over="parts",
        timed="mean",
    ),
    _Speed("index_ms", "index", "mean time to read a library", together="", timed="mean"),
    _Bytes("avg_output_bytes", "answer", "mean size of the answer as JSON", "lower", over="bytes"),
    _Bytes(
        "avg_metadata_bytes_per_route",
        "metadata loaded",
        "mean size of the manifests that the answer hands to the agent; with no router, of all",
        "lower",
        over="bytes",
    ),
    _Bytes(
        "metadata_reduction_pct",
        "metadata saved",
        "the share of the library's bytes that the agent is spared",
        "higher",
        over="parts",
    ),
)


def metrics_for(expected: set[str]) -> tuple[Metric, ...]:
    """A gold set of routable prompts alone has no false routes to headline."""
    return tuple(
        replace(metric, headline=False)
        if metric.name == "false_route_rate" and expected == {"route"}
        else metric
        for metric in _METRICS
    )


def outcome_of(answer: Answer, truth: Mapping[str, Json], library: Library) -> Outcome:
    """A copy of a skill counts as that skill, since the agent gets the same either way."""

    def originals(names: list[str]) -> list[str]:
        return list(dict.fromkeys(library.originals.get(name, name) for name in names))

    if (decision := answer["decision"]) not in ROUTE_KINDS:
        raise ValueError(f"'{decision}' is not a decision")
    expected, due = truth["expected"], originals(truth["skills"])
    chosen = originals(answer["skills"])
    shortlist = originals([*answer["skills"], *answer["candidates"]])[:SHORTLIST]
    listed = any(name in due for name in shortlist)
    outcome: Outcome = {"decision_accuracy": decision == expected}
    if expected == "route":
        tolerated = {*due, *originals(truth["alternatives"])}
        first_is_right = bool(shortlist) and shortlist[0] in tolerated
        outcome["top1_accuracy"] = decision == "route" and first_is_right
        outcome["wrong_skill_rate"] = decision == "route" and not first_is_right
        outcome["top1_ranked"] = first_is_right
        outcome["top3_recall"] = listed
        if len(due) == 1:
            outcome["surplus_skill_rate"] = len(chosen) > 1 and not {*chosen} <= tolerated
        else:
            same = chosen == due if truth["ordered"] else {*chosen} == {*due}
            outcome["multi_skill_correctness"] = same
    else:
        outcome["false_route_rate"] = decision == "route"
    if expected != "no_route":
        outcome["false_no_route_rate"] = decision == "no_route"
    hit = expected == decision == "ambiguous" and listed
    if expected == "ambiguous":
        outcome |= {"ambiguity_recall": decision == expected, "ambiguity_hit_rate": hit}
    if decision == "ambiguous":
        outcome["ambiguity_precision"] = [int(hit), 1]
    if "consistent" in answer:
        outcome["routing_consistency"] = bool(answer["consistent"])
    return outcome | _sizes(answer, library)


def _sizes(answer: Answer, library: Library) -> Outcome:
    if answer.get("unrouted"):
        return {
            "avg_metadata_bytes_per_route": [library.size, 1],
            "metadata_reduction_pct": [0, library.size],
        }
    said = {key: answer[key] for key in ("decision", "skills", "candidates")}
    offered = (
        answer["candidates"][:SHORTLIST] if said["decision"] == "ambiguous" else said["skills"]
    )
    loaded = sum(library.by_name[name].size for name in {*offered} if name in library.by_name)
    return {
        "avg_output_bytes": [len(dumps(said).encode()), 1],
        "avg_metadata_bytes_per_route": [loaded, 1],
        "metadata_reduction_pct": [library.size - loaded, library.size],
    }
