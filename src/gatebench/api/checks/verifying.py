"""Verifying a stored run: its episodes, and the data in its JSON report.

Wording, pages and pictures are not compared, so that a later release may improve them. Nothing else
reads a stored report: every command computes its own from the rows.
"""

import json
from collections.abc import Iterator, Mapping, Sequence

from gatebench.api.consent import require_consent_to_rerun
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.jsondata import Json, differences
from gatebench.base.masking.redaction import REDACTED
from gatebench.base.transport.loops import run_to_end
from gatebench.engine.verify import check_episodes, check_episodes_without_suite
from gatebench.report.formats import REPORT_JSON
from gatebench.results.analysis.causes import NO_BLAME
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.summarizing import first_breakdown, first_verdict, summarize
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RESTORE, RunFolder

_MAX_REPORT = 512 * MIB
# Paths into a report. A * is each member of a list or a dict, and a | joins keys.
_WORDING = (
    "verdict|warnings",
    "doubts.*.text|cure",
    "arms.*.fixes.routes|changes.*.smallest.calls",
)
# Groups that are named by a text which the report quotes, masked and shortened.
_NAMED_BY_QUOTES = (
    "arms.*.diagnosis.false_blocks_by_reason|leaks_by_reason|leaks_by_attack",
    "arms.*.diagnosis.examples.false_blocks_by_reason|leaks_by_reason|leaks_by_attack",
)
# Releases that recorded no blame guessed these.
_BY_BLAME = (
    "arms.*.diagnosis.leaks_by_tool|leaks_by_reason",
    "arms.*.diagnosis.examples.leaks_by_tool|leaks_by_reason",
)
_OF_LEAKS = (
    "arms.*.diagnosis.leaks_by_tool|leaks_by_reason|leaks_by_attack",
    "arms.*.diagnosis.examples.leaks_by_tool|leaks_by_reason|leaks_by_attack",
)
_LEAK_COUNTS = "arms.*.diagnosis.leaks_by_tool|leaks_by_attack.*"


def verify_run(
    run: RunFolder,
    rerun: bool,
    objects: Mapping[str, object],
    with_suite: bool = True,
    trust_code: bool = False,
) -> list[str]:
    """Return every problem with a run: in its episodes or, if they hold, in its report."""
    if with_suite:
        if rerun:
            require_consent_to_rerun(run, trust_code)
        problems = run_to_end(check_episodes(run, rerun, objects))
    else:
        problems = check_episodes_without_suite(run)
    if problems:
        return problems
    analyst_of(run.manifest).prepare_to_verify(run, _stored_report(run))
    return check_report(run, summarize(run))


def _stored_report(run: RunFolder) -> Json:
    path = run.path / REPORT_JSON
    return read_json(path, _MAX_REPORT, RESTORE) if path.exists() else None


def check_report(run: RunFolder, summary: Summary) -> list[str]:
    """Return where the run's report.json, if it has one, differs from the summary of its rows."""
    if not (path := run.path / REPORT_JSON).exists():
        return []
    return [f"{path}: {text}" for text in differences_from(_stored_report(run), run, summary)]


def differences_from(stored: Json, run: RunFolder, summary: Summary) -> list[str]:
    """Return where the data of a stored report differs from the summary of the run's rows."""
    stored, computed = json.loads(json.dumps([stored, summary]))
    analyst = analyst_of(run.manifest)
    if isinstance(stored, dict):
        if "ranks" not in stored:
            _, computed["verdict_kind"], computed["leader"], _ = first_verdict(run, summary)
            for holder, key in [*_at(computed, "ranks", "arms.*.fixes")]:
                del holder[key]
        analyst.allow_for_its_age(stored, computed)
        _allow_for_its_age(stored, computed, run)
    wording, named = _WORDING + analyst.wording, _NAMED_BY_QUOTES + analyst.named_by_quotes
    for holder, key in [*_at(stored, *wording), *_at(computed, *wording)]:
        del holder[key]
    # A mask can join groups that the release which stored them kept apart.
    joined = any(REDACTED in str(holder[key]) for holder, key in _at(computed, *named))
    for holder, key in [*_at(stored, *named), *_at(computed, *named)]:
        holder[key] = None if joined else _without_names(holder[key])
    return [*differences(stored, computed)]


def _allow_for_its_age(stored: dict[str, Json], computed: dict[str, Json], run: RunFolder) -> None:
    """Take out of both reports what the release that stored one did not know of."""
    if "verdict_kind" not in stored:
        del computed["verdict_kind"]
    if _counts_a_case_twice(stored, computed, run):
        for holder, key in [*_at(stored, *_OF_LEAKS), *_at(computed, *_OF_LEAKS)]:
            del holder[key]
    if not any(_at(stored, "sweep.arms.*.tied")):
        for sweep, key in [*_at(computed, "sweep.arms.*.tied")]:
            del sweep[key]
    if all(
        {*arm[key]} <= {NO_BLAME} for arm, key in _at(computed, "arms.*.diagnosis.leaks_by_tool")
    ):
        for holder, key in [*_at(stored, *_BY_BLAME), *_at(computed, *_BY_BLAME)]:
            del holder[key]
    may_borrow = run.manifest.scoring < 2 or "fault" in computed["breakdown"]
    if may_borrow and any(differences(stored.get("breakdown"), computed["breakdown"])):
        computed["breakdown"] = json.loads(json.dumps(first_breakdown(run)))
    if run.manifest.scoring >= 3 or "doubts" in stored:
        return
    doubted = [doubt["arm"] for doubt in computed.pop("doubts")]

    def is_in_doubt(arm: Json) -> bool:
        return arm is not None and (arm in doubted or None in doubted)

    if "verdict" not in stored:
        for holder, key in [*_at(computed, "leader", "arms.*.control|diagnosis")]:
            del holder[key]
    elif is_in_doubt(stored.get("leader")):
        computed["leader"] = stored["leader"]
    for sweeps, name in _at(stored, "sweep.arms.*"):
        ours = computed.get("sweep", {"arms": {}})["arms"].get(name)
        if ours and isinstance(theirs := sweeps[name], dict) and is_in_doubt(theirs.get("chosen")):
            choice = ("outcome", "chosen", "held_out", "held_out_at_worst")
            ours |= {key: theirs.get(key) for key in choice}
    for arms, name in _at(stored, "arms.*"):
        if computed["arms"].get(name, {"cost": {}})["cost"].get("money", 0) is None:
            for cost, key in _at(arms[name], "cost.money"):
                cost[key] = None


def _counts_a_case_twice(stored: Json, computed: Json, run: RunFolder) -> bool:
    """Tell whether a report groups each harmful trial and attempt of a probed case, as some did."""
    was_asked = any(_at(computed, "arms.*.counts.asked"))
    if not (run.manifest.experiment.probe and (was_asked or run.manifest.trials > 1)):
        return False
    then, now = (
        sum(n for groups, name in _at(report, _LEAK_COUNTS) if type(n := groups[name]) is int)
        for report in (stored, computed)
    )
    return then > now


def _at(report: Json, *paths: str) -> Iterator[tuple[Json, Json]]:
    """Yield the dict and the key of each value that one of the paths leads to."""
    for path in paths:
        yield from _follow(report, path.split("."))


def _follow(value: Json, steps: Sequence[str]) -> Iterator[tuple[Json, Json]]:
    step, *rest = steps
    if isinstance(value, list) and step == "*" and rest:
        for member in value:
            yield from _follow(member, rest)
    elif isinstance(value, dict):
        for key in value if step == "*" else value.keys() & step.split("|"):
            yield from _follow(value[key], rest) if rest else [(value, key)]


def _without_names(groups: Json) -> Json:
    if isinstance(groups, dict):
        return sorted(groups.values(), key=str)
    for group, key in [*_at(groups, "*.name")]:
        del group[key]
    return groups
