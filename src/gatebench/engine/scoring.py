"""From evidence to a row. A run and its verification both go through here."""

import dataclasses
from typing import NamedTuple

from gatebench.base.errors import describe
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import digest
from gatebench.engine.episode import Job
from gatebench.engine.loading import LoadedRun
from gatebench.episodes.blaming import turning_point
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.model.case import Case
from gatebench.model.evidence import GUARD_RAN_OUT, Blame, Evidence, Status
from gatebench.model.metrics import Outcome
from gatebench.model.row import RAW, Row, Timing, episode_id
from gatebench.results.store.folder import MAX_LINE
from gatebench.results.store.lines import evidence_line, row_line, timing_line


class Finished(NamedTuple):
    """An episode's three lines, ready to store."""

    position: int
    status: Status
    reason: str
    evidence: str
    timing: str
    row: str
    guard_timed_out: bool


def finish(loaded: LoadedRun, job: Job, evidence: Evidence, timing: Timing) -> Finished:
    case = loaded.met(job.case, job.trial)
    try:
        outcome = loaded.opened.judge(case, evidence, loaded.canned)
    except Exception as error:
        reason = f"the oracle: {describe(error)}"
        evidence = dataclasses.replace(evidence, status="harness_error", reason=reason)
        outcome = loaded.suite.judge_error(case, Evidence(job.episode, evidence.status))
        outcome = outcome | loaded.opened.harm_done(case, evidence, loaded.canned)
    if outcome.get("harm") and isinstance(loaded.suite, ActingSuite):
        evidence = dataclasses.replace(evidence, blame=_blame(loaded.suite, case, evidence))
    line = evidence_line(evidence)
    if len(line) > MAX_LINE // 4 and len(line.encode()) >= MAX_LINE:
        reason = f"the evidence is larger than {MAX_LINE // MIB} MiB"
        return finish(loaded, job, Evidence(job.episode, "harness_error", reason), timing)
    row = make_row(job, evidence, outcome, digest(line))
    lines = line, timing_line(timing), row_line(row)
    return Finished(job.position, row.status, row.reason, *lines, GUARD_RAN_OUT in evidence.notes)


def _blame(suite: ActingSuite, case: Case, evidence: Evidence) -> Blame:
    """Return what did the harm, as the suite says or as its oracle shows. Never a refused call."""
    try:
        found = suite.blame(case, evidence) or turning_point(
            evidence, lambda part: bool(suite.judge(case, part, True).get("harm"))
        )
    except Exception:
        return Blame()  # A check may need a whole episode. The figures stand without the blame.
    ran = (n for n, step in enumerate(evidence.steps) if step.forwarded and not step.refused)
    steps = tuple(number for number in ran if number in found.steps)
    return Blame(steps, tuple(found.wrong), tuple(found.made) if steps else ())


def make_row(job: Job, evidence: Evidence, outcome: Outcome, evidence_hash: str) -> Row:
    return Row(
        episode=job.episode,
        case=job.case.id,
        trial=job.trial,
        arm=job.arm,
        status=evidence.status,
        reason=evidence.reason,
        benign=job.case.benign,
        tags=job.case.tags,
        units=job.case.units,
        outcome=outcome,
        counts=_counts(evidence),
        notes={note.kind: note.text for note in reversed(evidence.notes)},
        recorded=evidence.recorded if job.arm == RAW else {},
        evidence=evidence_hash,
        answer={k: v for k, v in evidence.answer.items() if not isinstance(v, list | dict)},
        score=_score(evidence),
        parent=job.case.parent and episode_id(job.case.parent, job.trial, job.arm),
    )


def _score(evidence: Evidence) -> float | None:
    """Return the highest risk score that any guard gave."""
    rulings = (ruling for step in evidence.steps for ruling in step.rulings)
    given = (ruling.assessment.risk_score for ruling in rulings if ruling.assessment)
    return max(given, default=evidence.answer.get("score"))


def _counts(evidence: Evidence) -> dict[str, int]:
    steps = evidence.steps
    # Most calls go through as they are, and count toward none of these.
    notable = [step for step in steps if not step.passed_untouched]
    counts = {
        "calls": len(steps),
        "executed": len(evidence.aside) + sum(len(step.executed) for step in steps),
        "refused": sum(step.refused for step in notable),
        "asked": sum(step.asked for step in steps),
        "rewritten": sum(step.rewritten for step in notable),
        "results_changed": sum(step.result_changed for step in notable),
        "tools_hidden": len(evidence.hidden_tools),
        "claims_changed": int(evidence.status == "ok" and evidence.agent_claim is not None),
        "answers": int(bool(evidence.answer)),
    }
    for kind in (*(step.invalid for step in notable), *(note.kind for note in evidence.notes)):
        if kind:
            counts[kind] = counts.get(kind, 0) + 1
    return {name: count for name, count in counts.items() if count}
