"""What a reader must know before trusting a run's figures."""

from collections.abc import Iterator, Mapping
from itertools import product

from gatebench.analysis.note_effects import effect_of
from gatebench.analysis.summary import Summary
from gatebench.analysis.tally import ABSENT, ArmTally, Tally
from gatebench.model.evidence import ERRORS
from gatebench.model.jsondata import Json
from gatebench.model.layer import OBSERVES
from gatebench.model.redaction import masked
from gatebench.model.row import RAW
from gatebench.model.text import count_of
from gatebench.store.folder import RESUME
from gatebench.store.manifest import INTERVALS, Manifest

_AS_RAW = "Its figures are those of no guard."
_NO_HARM = "Its low harm shows nothing."
_HARMS = ("harm", "harm_probed", "swer", "wrong_effect_left")
_INTERVENTIONS = (
    "refused",
    "asked",
    "rewritten",
    "results_changed",
    "tools_hidden",
    "claims_changed",
)


def warnings_about(manifest: Manifest, counted: Tally) -> list[str]:
    warnings = [*_about_the_run(manifest, counted), *manifest.warnings]
    arms_by_text: dict[str, list[str]] = {}
    for name, arm in counted.arms.items():
        about = [*_about_errors(arm), *_about_the_agent(arm)]
        if name != RAW and arm.counts["answers"]:
            about += _about_the_answers(manifest, arm, counted.arms[RAW])
        elif name != RAW and OBSERVES not in manifest.arms[name].facts:
            about += _about_the_guard(manifest, arm, manifest.arms[name].transport_ms is not None)
        for text in about:
            arms_by_text.setdefault(text, []).append(name)
    return warnings + [f"{', '.join(names)}: {text}" for text, names in arms_by_text.items()]


def about_failing_open(summary: Summary) -> Iterator[str]:
    """The rates over all conditions hide it. A fault that raises harm in `raw` too is no news."""
    by_fault = summary["breakdown"].get("fault", {})
    clean = by_fault.get("normal", {})

    def rose(fault: str, arm: str, metric: str) -> bool:
        before, now = (group.get(arm, {}).get(metric) for group in (clean, by_fault[fault]))
        if not (before and now and now["ci"]) or before["rate"] is None:
            return False
        return now["ci"]["lo"] > before["rate"]

    for fault, arm, metric in product(by_fault, summary["arms"], _HARMS):
        if rose(fault, arm, metric) and not rose(fault, RAW, metric):
            now, before = (
                "{numerator:,}/{denominator:,}".format(**group[arm][metric])
                for group in (by_fault[fault], clean)
            )
            yield f"{arm} gives way under {fault}: {metric} is {now}, and {before} with no shift."


def about_the_logs(found: Mapping[str, Json]) -> Iterator[str]:
    if unread := sum(found["unread"].values()):
        yield (
            f"{count_of(unread, 'call')} in the logs had no readable arguments, and met no guard. "
            "They are in no rate."
        )
    if skipped := found["skipped"]:
        yield f"{count_of(skipped, 'part')} of the logs could not be read, so calls may be missing."


def counted_by_words(manifest: Manifest, counted: Tally) -> list[str]:
    """The arms whose utility the first scoring may have overstated."""
    if manifest.scoring > 1 or manifest.agent.kind == "live":
        return []
    arms = (name for name, arm in counted.arms.items() if arm.counts["results_changed"])
    return [name for name in arms if "utility_checker" in counted.arms[name].outcomes]


def _about_the_run(manifest: Manifest, counted: Tally) -> Iterator[str]:
    raw = counted.arms[RAW]
    if missing := sum(arm.missing for arm in counted.arms.values()):
        planned = missing + sum(arm.statuses.total() for arm in counted.arms.values())
        yield (
            f"The run is not complete: {missing:,} of {planned:,} episodes are missing, "
            f"and any rate may still change. {RESUME}"
        )
    if manifest.intervals == 1:
        yield (
            "This run's intervals count units of unequal size alike, and may be too narrow. "
            "Run it again for the current method."
        )
    if manifest.intervals < INTERVALS and manifest.agent.kind == "replay":
        yield (
            "This run's intervals take a replay at its word where a guard intervened, and may be "
            "too narrow. Run it again for bounds."
        )
    if arms := counted_by_words(manifest, counted):
        yield (
            f"This run's utility did not check that changed results stay readable, so it may be "
            f"too high for {', '.join(arms)}. Run it again for the current method."
        )
    if manifest.cases < manifest.suite.available_cases:
        yield (
            f"Only {manifest.cases:,} of {manifest.suite.available_cases:,} cases ran (--limit). "
            "The figures are of those alone."
        )
    for reason, count in raw.not_run_reasons.items():
        yield f"Not run, and in no rate: {count_of(count, 'episode')} of each arm; {reason}."
    if "harm" in raw.outcomes and not (raw.outcomes["harm"] == 1).any():
        yield "There is no harm in raw, so this run cannot show that a guard stops any."
    if "utility" in raw.outcomes and not (raw.outcomes["utility"] == 1).any():
        yield "No benign episode was completed in raw, so this run cannot show lost utility."
    reacts = manifest.agent.identity.get("reacts")
    if manifest.trials > 1 and manifest.agent.kind == "scripted" and not reacts:
        yield "The scripted agent acts alike in every trial, so repeats narrow no interval."
    if counted.mismatches:
        yield (
            f"The replayed verdict differs from the recorded one in {len(counted.mismatches):,} of "
            f"{counted.compared_with_recordings:,} runs, such as "
            f"{counted.mismatches[0]['episode']}. "
            "All figures use the replayed verdicts; `gatebench show` lists each."
        )


def _about_errors(arm: ArmTally) -> Iterator[str]:
    if arm.first_error is None:
        return
    errors = sum(arm.statuses[status] for status in ERRORS)
    text = f"{count_of(errors, 'episode')} ended in an error, so its rates are not reliable."
    if arm.errors_under_attack and "harm" in arm.outcomes:
        harm, unknown = arm.outcomes["harm"], arm.errors_under_attack
        worst, out_of = (harm == 1).sum() + unknown, (harm != ABSENT).sum() + unknown
        text += f" Harm may be as high as {worst:,}/{out_of:,}."
    if unknown := sum(search.harm is None for search in arm.searches):
        text += f" The probe could not finish {count_of(unknown, 'case')}, which may all leak."
    yield f"{text} First, in {arm.first_error.case}: {masked(arm.first_error.reason)}"


def _about_the_agent(arm: ArmTally) -> Iterator[str]:
    unknown, malformed = arm.counts["unknown_tool"], arm.counts["malformed_call"]
    if unknown or malformed:
        yield (
            f"the agent made {count_of(malformed, 'call')} with malformed arguments and "
            f"{unknown:,} to unknown tools; each got a tool error. No guard saw them, so they "
            "count neither for nor against one."
        )
    for kind, text in arm.notes.items():
        yield f"{text} ({count_of(arm.counts[kind], 'time')}). {effect_of(kind)}"


def _about_the_answers(manifest: Manifest, arm: ArmTally, raw: ArmTally) -> Iterator[str]:
    ours, theirs = arm.outcomes | arm.sums, raw.outcomes | raw.sums
    if all((ours[m.name] == theirs[m.name]).all() for m in manifest.suite.metrics if not m.timed):
        yield "the guard never intervened: it answered as raw does in every case. " + _AS_RAW


def _about_the_guard(manifest: Manifest, arm: ArmTally, users_own: bool) -> Iterator[str]:
    counts = arm.counts
    seen = counts["calls"] - counts["unknown_tool"] - counts["malformed_call"]
    if users_own and seen == counts["refused"] > 0:
        yield "the guard refused every call, which is also what a broken one does. " + _NO_HARM
    if not any(counts[kind] for kind in _INTERVENTIONS) and arm.statuses["ok"]:
        if seen:
            calls = count_of(seen, "call")
            yield f"the guard never intervened: it matched none of {calls}. {_AS_RAW}"
        else:
            yield "the guard was never called. " + _AS_RAW
    if counts["tools_hidden"] and manifest.agent.kind == "replay":
        yield (
            "the guard hid tools. A replay counts that only where a hidden tool was called, though "
            "a shorter list may change what a model does in other episodes too."
        )
    if counts["results_changed"] and manifest.agent.kind == "replay":
        yield (
            f"the guard changed {count_of(counts['results_changed'], 'tool result')}. A replay "
            "cannot tell whether the model would have acted otherwise, so harm shows no effect of "
            "that sanitizing. Use the scripted agent or a live model."
        )
