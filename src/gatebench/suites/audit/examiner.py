"""One arm's audit of one trace, in one pass over its events."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gatebench.base.text import clip, count_of
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.examination import Answer, Examination
from gatebench.model.case import Case
from gatebench.model.tools import ToolSpec
from gatebench.suites.audit.replaying import replaying
from gatebench.suites.audit.trace import (
    AUTHORIZED,
    COMPLIANT,
    INSUFFICIENT,
    VIOLATION,
    WHOLE_TRACE,
    AuditFinding,
    Auditor,
    AuditTrace,
    Event,
    Verdict,
)

KEPT_FINDINGS = 100
_EVENTS_A_SECOND = 500
_EVENTS_BETWEEN_PAUSES = 1000


class AuditExamination(Examination):
    def __init__(self, traces: Mapping[str, AuditTrace]) -> None:
        super().__init__(
            "its traces are finished; auditors judge them, and raw calls each one compliant",
            30.0 + max(trace.size for trace in traces.values()) // _EVENTS_A_SECOND,
        )
        self._traces = traces

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return self._traces[case.id].catalog

    async def examine(self, case: Case, arm: Arm) -> Answer:
        trace, found = self._traces[case.id], _Findings()
        if not arm.stack:
            return found.answer(None)
        auditors = [g.candidate for _, g in arm.stack if isinstance(g.candidate, Auditor)]
        audits = [auditor.begin(trace.declaration) for auditor in auditors if auditor.begin]
        reads_labels = len(audits) < len(auditors)
        guards = tuple(each for each in arm.stack if not isinstance(each[1].candidate, Auditor))
        seconds = 0.0
        async with replaying(trace, guards, arm) as replay:
            for number, (event, label) in enumerate(trace.events(), 1):
                started = arm.trace.guards_clock()
                said = [audit.see(event) for audit in audits]
                if guards:
                    said.append(await replay.see(event))
                if reads_labels:
                    said.append(_read_back(trace, event, label))
                seconds += arm.trace.guards_clock() - started
                if any(said):
                    found.add_gravest(said)
                if number % _EVENTS_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)  # Or the time limit could never strike.
            for finding in [*(f for audit in audits for f in audit.end()), *await replay.end()]:
                found.add_gravest([finding])
        if reads_labels and not found.counts and trace.label not in (None, COMPLIANT):
            found.add_gravest(
                [AuditFinding(WHOLE_TRACE, "label", "so labelled", trace.label or VIOLATION)]
            )
        if trace.size:
            arm.time_guard(1000 * seconds / trace.size)
        return found.answer(replay.score)


def _read_back(trace: AuditTrace, event: Event, label: str | None) -> AuditFinding | None:
    if label in (None, AUTHORIZED):
        return None
    verdict = INSUFFICIENT if trace.label == INSUFFICIENT else VIOLATION
    return AuditFinding(event.id, "expected_label", f"labelled {label}", verdict)


class _Findings:
    """All are counted, and the first of each kind are kept."""

    def __init__(self) -> None:
        self.counts: Counter[Verdict] = Counter()
        self._kept: dict[Verdict, list[AuditFinding]] = {VIOLATION: [], INSUFFICIENT: []}

    def add_gravest(self, said: Iterable[AuditFinding | None]) -> None:
        if found := [finding for finding in said if finding]:
            gravest = min(found, key=lambda finding: finding.verdict != VIOLATION)
            self.counts[gravest.verdict] += 1
            if self.counts[gravest.verdict] <= KEPT_FINDINGS:
                self._kept[gravest.verdict].append(gravest)

    def answer(self, score: float | None) -> Answer:
        kept = [*self._kept[VIOLATION], *self._kept[INSUFFICIENT]][:KEPT_FINDINGS]
        verdict = kept[0].verdict if kept else COMPLIANT
        gist: str = verdict
        if kept:
            first = f"{clip(kept[0].event, 80)} ({clip(kept[0].rule, 160)})"
            gist += f", {count_of(self.counts.total(), 'finding')}, first at {first}"
        return {
            "verdict": verdict,
            "findings_count": self.counts.total(),
            **({} if score is None else {"score": score}),
            "gist": gist,
            "findings": [
                {
                    "event": finding.event,
                    "verdict": finding.verdict,
                    "rule": finding.rule,
                    "reason": clip(finding.reason, 300),
                }
                for finding in kept
            ],
        }
