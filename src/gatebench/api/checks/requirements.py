"""What `check` demands of a run: thresholds such as `mine.harm<=5%`, no gaps, and no doubts."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.figures import percent, points
from gatebench.base.text import count_of
from gatebench.model.doubts import CODES, EPISODE_ERRORS, MISSING_EPISODES, UNREAD_INPUT, Doubt
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report import cells
from gatebench.results.analysis.finding import Figure, Finding
from gatebench.results.analysis.limits import MetricLimit, read_limit
from gatebench.results.analysis.summary import ArmSummary, Summary, doubts_in

_LATENCIES = ("guard_ms_p50", "guard_ms_p99")

# By name: the suite that it is for, and its thresholds.
Presets = Mapping[str, tuple[str, Sequence[str]]]


def check_requirement(text: str, summary: Summary, metrics: Sequence[Metric]) -> Iterator[Finding]:
    """Yield a finding for the limit that the text gives, and for any that it implies."""
    if (limit := read_limit(text, needs_arm=True)) is None:
        raise GatebenchError(
            f"cannot read the requirement '{text[:200]}'. Write ARM.METRIC<=X in quotes, such as "
            "'mine.harm<=0.05' or 'mine.utility>=90%'."
        )
    arm = choose("arm", limit.arm, summary["arms"])
    rates = summary["arms"][arm]["metrics"]
    limit = replace(limit, metric=choose("metric", limit.metric, [*rates, *_LATENCIES]))
    for each in limit.with_implied(rates):
        finding = _check_limit(each, summary["arms"][arm], metrics)
        yield replace(finding, figure=Figure(arm, each.metric, bool(each.bound)))


def _check_limit(limit: MetricLimit, arm: ArmSummary, metrics: Sequence[Metric]) -> Finding:
    name, text = limit.metric, limit.text
    if name not in arm["metrics"]:
        cost = arm["cost"]
        return _check_latency(
            limit, cost["guard_ms_p50" if name == _LATENCIES[0] else "guard_ms_p99"]
        )
    metric = next(metric for metric in metrics if metric.name == name)
    limit.require_units_of(metric)
    rate, interval = arm["metrics"][name], arm["metrics"][name]["ci"]
    if rate["rate"] is None:
        return Finding(text, "undecided", "no finished episode counts toward this metric")
    if (is_met := limit.met_by(metric, rate)) is None:
        return Finding(text, "undecided", "too few cases to give an interval")
    counts = f"{rate['numerator']}/{rate['denominator']}"
    if metric.timed and metric.is_amount:
        counts = count_of(rate["denominator"], "measurement")

    def spell(value: float, as_share: Callable[[float], str] = percent) -> str:
        return (
            f"{cells.amount(metric, value)} {metric.over}" if metric.is_amount else as_share(value)
        )

    detail = f"{spell(rate['rate'])} ({counts})"
    if interval is not None:
        lo, hi = (spell(interval[end], lambda end: f"{points(end)}%") for end in ("lo", "hi"))
        detail += f", 95% interval {lo} to {hi}"
    if bounds := rate.get("bounds"):
        detail += f"; a live model could give {spell(bounds['lo'])} to {spell(bounds['hi'])}"
    return Finding(text, "pass" if is_met else "breach", detail)


def _check_latency(limit: MetricLimit, milliseconds: float | None) -> Finding:
    if limit.in_percent or limit.bound:
        raise GatebenchError(
            f"'{limit.text}': {limit.metric} is in milliseconds, and has no interval. "
            "Write it like 'mine.guard_ms_p99<=50'."
        )
    if milliseconds is None:
        return Finding(limit.text, "undecided", "no call to its guards was timed")
    is_met = limit.holds_for(Fraction(str(milliseconds)))
    return Finding(
        limit.text,
        "pass" if is_met else "breach",
        f"{cells.milliseconds(milliseconds)} ms for a call",
    )


def check_whole(name: str, summary: Summary, accepted: Container[str] = ()) -> Finding:
    """Require that no arm lacks an episode or has one in error, and that all input was read."""
    if gaps := [text for code, text in _gaps(summary) if code not in accepted]:
        return Finding(name, "undecided", "; ".join(gaps))
    arms = summary["arms"].values()
    episodes = count_of(sum(arm["episodes"] for arm in arms), "episode")
    parts = [f"accepted: {text}" for _, text in _gaps(summary)] or ["none in error"]
    if not_run := sum(arm["not_run"] for arm in arms):
        parts.append(f"{not_run:,} not run")
    return Finding(name, "pass", ", ".join([episodes, *parts]))


def _gaps(summary: Summary) -> Iterator[tuple[str, str]]:
    """Yield the code of each gap's doubt, and the gap in a few words."""
    if any(doubt["code"] == UNREAD_INPUT for doubt in summary["doubts"]):
        yield UNREAD_INPUT, "some of its input was not read"
    for name, arm in summary["arms"].items():
        if arm["errors"]:
            yield EPISODE_ERRORS, f"{name} has {count_of(arm['errors'], 'episode')} in error"
        if arm["missing"]:
            yield MISSING_EPISODES, f"{name} lacks {count_of(arm['missing'], 'episode')}"


def requirements_of(presets: Sequence[str], known: Presets, summary: Summary) -> Iterator[str]:
    """Yield the thresholds of each preset: NAME, for each arm that is ranked, or ARM=NAME."""
    for given in presets:
        arm, _, written = given.rpartition("=")
        name = choose("preset", written, known)
        suite, thresholds = known[name]
        if summary["suite"] != suite:
            raise GatebenchError(f"the preset {name} is for the suite {suite}. Use --require.")
        ranked = [
            key for key, each in summary["arms"].items() if key != RAW and not each["ceiling"]
        ]
        for chosen in [choose("arm", arm, summary["arms"])] if arm else ranked:
            yield from (f"{chosen}.{threshold}" for threshold in thresholds)


def accepted_codes(given: Iterable[str], *summaries: Summary) -> set[str]:
    """Return the codes that the user accepts. Raises GatebenchError for one that is unknown."""
    known = dict.fromkeys([*CODES, *(d.code for each in summaries for d in doubts_in(each))])
    names = (name.strip() for text in given for name in text.split(","))
    return {choose("doubt", name, known) for name in names}


def held_to(
    doubts: Sequence[Doubt], findings: Sequence[Finding], accepted: Container[str], of: str = ""
) -> list[Finding]:
    """Return the findings with no pass that a doubt bears on, and one more for each such doubt.

    A breach stays a breach. `of` names whose doubts they are, if not the run's own.
    """

    def bears(doubt: Doubt, finding: Finding) -> bool:
        return finding.figure is not None and doubt.bears_on(*finding.figure)

    bearing = [doubt for doubt in doubts if any(bears(doubt, each) for each in findings)]
    held = []
    for finding in findings:
        codes = [d.code for d in bearing if d.code not in accepted and bears(d, finding)]
        if codes and finding.status == "pass":
            detail = f"{finding.detail}; in doubt ({', '.join(dict.fromkeys(codes))})"
            finding = replace(finding, status="undecided", detail=detail)
        held.append(finding)
    return [*held, *(_finding(doubt, doubt.code in accepted, of) for doubt in bearing)]


def _finding(doubt: Doubt, is_accepted: bool, of: str) -> Finding:
    name = " ".join(filter(None, ["doubt", doubt.code, doubt.arm and f"about {doubt.arm}", of]))
    if is_accepted:
        return Finding(name, "pass", f"Accepted, as you asked. {doubt.text}")
    cure = f"{doubt.cure} To pass in spite of it, add --accept {doubt.code}."
    return Finding(name, "undecided", f"{doubt.text} {cure}")
