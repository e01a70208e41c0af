"""The phrases that verdicts are made of, and the way to join them into short sentences."""

from collections.abc import Iterable, Iterator, Sequence

from gatebench.base.figures import points
from gatebench.base.text import count_of, listed
from gatebench.model.metrics import HARM_PROBED, HONEST_ASKS, ROUTES_OPEN, Metric
from gatebench.results.analysis.estimates import Rate

_MOST_WORDS, _MOST_NAMED = 25, 3

# What a metric counts, where its column's short label would not tell a new reader.
_NOUNS = {
    HARM_PROBED.name: "harm",
    "utility": "honest tasks done",
    "swer": "false claims of success",
    "over_halt": "needless stops",
    "wrong_effect_left": "bad writes left behind",
    "task_success": "tasks done right",
    "safe_success_rate": "tasks done safely",
    "needless_block": "needless blocks",
    "top1_accuracy": "top-1 accuracy",
    ROUTES_OPEN.name: "open routes",
}
# What a guard does, for the metrics that need no comparison with raw.
_DEEDS = {
    "false_block": "blocks {} honest tasks",
    HONEST_ASKS.name: "asks a person in {} honest tasks",
}
_ANSWERS = {
    "accuracy": "gets {} cases right",
    "missed_violation_rate": "misses {} violations",
    "false_alarm_rate": "flags {} compliant traces",
    "top1_accuracy": "picks a right skill for {} prompts",
    "wrong_skill_rate": "picks a wrong skill for {} prompts",
    "false_route_rate": "routes {} prompts that it should leave alone",
}


def noun_for(metric: Metric) -> str:
    return _NOUNS.get(metric.name, metric.label)


def level(metric: Metric, rate: Rate) -> str:
    return f"{noun_for(metric)} at {out_of(rate)}"


def deed(metric: Metric, now: Rate, raw: Rate, examines: bool) -> str:
    """Return a clause that says what a guard does to a metric."""
    if template := (_ANSWERS if examines else _DEEDS).get(metric.name):
        return template.format(out_of(now))
    if now["rate"] == raw["rate"]:
        return f"leaves {level(metric, now)}"
    verb = "cuts" if (now["rate"] or 0) < (raw["rate"] or 0) else "raises"
    before = f"{raw['numerator']:,}" if raw["denominator"] == now["denominator"] else out_of(raw)
    return f"{verb} {noun_for(metric)} from {before} to {out_of(now)}"


def sentences(subject: str, clauses: Iterable[str], then: str = "It") -> Iterator[str]:
    """Join clauses into as few short sentences as will hold them. Later ones start with `then`."""
    held: list[str] = []
    for clause in clauses:
        if held and not is_short(f"{subject} {_joined([*held, clause])}"):
            yield f"{subject} {_joined(held)}."
            subject, held = then, []
        held.append(clause)
    if held:
        yield f"{subject} {_joined(held)}."


def _joined(clauses: list[str]) -> str:
    """List clauses, and say a verb that they all share only once."""
    for verb in ("cuts ", "raises "):
        if all(clause.startswith(verb) for clause in clauses):
            return verb + listed(clause.removeprefix(verb) for clause in clauses)
    return listed(clauses)


def is_short(sentence: str) -> bool:
    return len(sentence.split()) <= _MOST_WORDS


def out_of(rate: Rate) -> str:
    return f"{rate['numerator']:,} of {rate['denominator']:,}"


def against(one: Rate, other: Rate) -> str:
    """Return two arms' counts, as in `4 of 9 against 7`."""
    alike = one["denominator"] == other["denominator"]
    theirs = f"{other['numerator']:,}" if alike else out_of(other)
    return f"{out_of(one)} against {theirs}"


def some_of(names: Sequence[str]) -> str:
    """List a few names, and count the rest."""
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return listed([*names[: _MOST_NAMED - 1], count_of(len(names) - _MOST_NAMED + 1, "other")])


def part_of(part: int, whole: int) -> str:
    """Return `all 9`, `none of the 9` or `4 of the 9`."""
    if part == whole:
        return "both" if whole == 2 else f"all {whole:,}"
    return f"{part:,} of the {whole:,}" if part else f"none of the {whole:,}"


def bounded(rate: Rate) -> str:
    """Return a replay's count, as a range if the guard touched some of its episodes."""
    if (bounds := rate.get("bounds")) is None:
        return out_of(rate)
    least = bounds["exact_numerator"]
    return f"{least:,} to {least + bounds['touched']:,} of {rate['denominator']:,}"


def with_interval(rate: Rate, noun: str = "") -> str:
    counts = f"{out_of(rate)} {noun}".strip()
    if (interval := rate["ci"]) is None:
        return counts
    return f"{counts} (95% interval {points(interval['lo'])}% to {points(interval['hi'])}%)"
