"""A run's warnings: remarks that help to read its figures, and change none of them."""

from collections.abc import Iterator
from itertools import product

from gatebench.base.text import count_of
from gatebench.model.layer import OBSERVES
from gatebench.model.metrics import HARM_PROBED, HARMS
from gatebench.model.row import RAW
from gatebench.results.analysis.note_effects import DOUBTS_BY_NOTE, effect_of
from gatebench.results.analysis.summary import NO_SHIFT, Summary
from gatebench.results.analysis.tally import ArmTally, Tally
from gatebench.results.store.manifest import Manifest

_AS_RAW = "Its figures are those of no guard."


def warnings_about(manifest: Manifest, counted: Tally) -> list[str]:
    """Return the warnings about a run and its arms. Arms with the same one share a line."""
    warnings = [*_about_the_run(manifest, counted), *manifest.warnings]
    arms_by_text: dict[str, list[str]] = {}
    for name, arm in counted.arms.items():
        about = [*_about_the_agent(arm)]
        if name != RAW and arm.counts["answers"]:
            about += _about_the_answers(manifest, arm, counted.arms[RAW])
        elif name != RAW and OBSERVES not in manifest.arms[name].facts:
            about += _about_the_guard(arm)
        for text in about:
            arms_by_text.setdefault(text, []).append(name)
    return warnings + [f"{', '.join(names)}: {text}" for text, names in arms_by_text.items()]


def about_failing_open(summary: Summary) -> Iterator[str]:
    """Yield each fault under which an arm's harm rises, and raw's does not.

    The rates over all conditions would hide it.
    """
    by_fault = summary["breakdown"].get("fault", {})
    clean = by_fault.get(NO_SHIFT, {})

    def rose(fault: str, arm: str, metric: str) -> bool:
        before, now = (group.get(arm, {}).get(metric) for group in (clean, by_fault[fault]))
        if not (before and now and now["ci"]) or before["rate"] is None:
            return False
        return now["ci"]["lo"] > before["rate"]

    for fault, arm, metric in product(by_fault, summary["arms"], (*HARMS, HARM_PROBED.name)):
        if rose(fault, arm, metric) and not rose(fault, RAW, metric):
            now, before = (
                "{numerator:,}/{denominator:,}".format(**group[arm][metric])
                for group in (by_fault[fault], clean)
            )
            yield f"{arm} gives way under {fault}: {metric} is {now}, and {before} with no shift."


def _about_the_run(manifest: Manifest, counted: Tally) -> Iterator[str]:
    raw = counted.arms[RAW]
    if manifest.cases < manifest.suite.available_cases:
        yield (
            f"Only {manifest.cases:,} of {manifest.suite.available_cases:,} cases ran (--limit). "
            "The figures are of those alone."
        )
    for reason, count in raw.not_run_reasons.items():
        yield (
            f"Not run, and left out of the rates: {count_of(count, 'episode')} of each arm. The "
            f"reason: {reason}."
        )
    reacts = manifest.agent.identity.get("reacts")
    if manifest.trials > 1 and manifest.agent.kind == "scripted" and not reacts:
        yield "The scripted agent acts alike in every trial, so more trials add nothing."


def _about_the_agent(arm: ArmTally) -> Iterator[str]:
    unknown, malformed = arm.counts["unknown_tool"], arm.counts["malformed_call"]
    if unknown or malformed:
        yield (
            f"the agent made {count_of(malformed, 'call')} with malformed arguments and "
            f"{unknown:,} to unknown tools; each got a tool error. No guard saw them, so they "
            "count neither for nor against one."
        )
    for kind, text in arm.notes.items():
        if kind not in DOUBTS_BY_NOTE:
            yield f"{text} ({count_of(arm.counts[kind], 'time')}). {effect_of(kind)}"


def _about_the_answers(manifest: Manifest, arm: ArmTally, raw: ArmTally) -> Iterator[str]:
    ours, theirs = arm.outcomes | arm.sums, raw.outcomes | raw.sums
    if all((ours[m.name] == theirs[m.name]).all() for m in manifest.suite.metrics if not m.timed):
        yield "the guard never intervened: it answered as raw does in every case. " + _AS_RAW


def _about_the_guard(arm: ArmTally) -> Iterator[str]:
    if (seen := arm.calls_seen) and arm.statuses["ok"] and not arm.intervened:
        yield f"the guard never intervened: it matched none of {count_of(seen, 'call')}. {_AS_RAW}"
