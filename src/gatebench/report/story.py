"""One episode as a reader meets it, in the terminal or on the page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from gatebench.base.errors import GatebenchError
from gatebench.base.masking.redaction import masked
from gatebench.engine.named_code import code_to_judge
from gatebench.engine.suites import reopen_suite
from gatebench.episodes.procedures.suite import LoadedSuite
from gatebench.model.attempts import AttemptCase
from gatebench.model.case import Case
from gatebench.model.changes import of_values
from gatebench.model.evidence import Evidence
from gatebench.model.row import RAW, Row
from gatebench.model.views import Exhibit
from gatebench.report.changes import change_lines, change_marks
from gatebench.report.diagnosis import MIX_UPS, TITLES, mix_up_name
from gatebench.report.steps import (
    NOT_DONE,
    answer_lines,
    arguments,
    fate,
    fault_lines,
    lapse,
    rulings,
    verdict,
)
from gatebench.results.analysis.blame import (
    Span,
    call_key,
    planted_texts,
    spans_of,
)
from gatebench.results.analysis.causes import CauseFinder
from gatebench.results.analysis.diagnosis import confusion_view
from gatebench.results.analysis.tally import Tally, findings
from gatebench.results.store.folder import RunFolder

# `plain` is for an episode that nothing says went well or badly.
Tone = Literal["bad", "warn", "good", "plain"]
_WRONG_DECISION = "wrong decision"
_GONE = "The trace is not shown: the run keeps only its hash, and its data has moved or changed."


@dataclass(frozen=True, slots=True)
class ToldStep:
    # From 1.
    number: int
    tool: str
    fate: str
    # Whether something came between the agent and the tool.
    is_held: bool
    args: str
    said: list[str]
    # In parts. The second, the fourth and so on are planted text.
    result: list[str]
    # Such as "did the harm".
    blame: str


@dataclass(frozen=True, slots=True)
class Story:
    verdict: str
    tone: Tone
    # What a reader may filter by: its findings, and a task that was not done.
    kinds: list[str]
    groups: dict[str, list[str]] = field(default_factory=dict)
    steps: list[ToldStep] = field(default_factory=list)
    # What the agent said at the end, or the arm's answer.
    ending: str = ""
    # None where there is no world.
    changes: list[str] | None = None
    # For each change, its part in the harm, if it has one.
    change_marks: list[str] = field(default_factory=list)


class Teller:
    """Tells an interaction's episodes. Other procedures override what is their own."""

    # How many characters of episodes the page takes, and what it says of them.
    room, note = 16_000_000, ""
    # What a case is called, and what an arm did in one that `stands_out`.
    unit, deed = "case", "failed"
    # Whether the page lists only the failures until the reader chooses.
    failures_first = True
    # The titles of the ways in which its stories are grouped.
    groupings: Mapping[str, str] = TITLES

    def __init__(self, run: RunFolder, counted: Tally) -> None:
        self._run, self._metrics = run, run.manifest.suite.metrics
        self._causes = CauseFinder(run, counted)
        # Those whose episodes are worth telling.
        self.arms = run.grid.arms

    def stands_out(self, row: Row) -> bool:
        """Tell whether a page that cannot hold every episode should keep this one."""
        return bool(findings(row, self._metrics))

    def is_full(self, characters: int) -> bool:
        """Tell whether a page with so many characters of episodes should take no more."""
        return characters > self.room

    def request(self, position: int) -> str:
        return masked(self._run.grid[position][0].brief.request)

    def story(self, position: int, row: Row, evidence: Evidence) -> Story:
        case, found = self._run.grid[position][0], findings(row, self._metrics)
        said = verdict(row, found, self._metrics)
        causes, claim = self._causes.of(position, evidence), evidence.claim
        refused = {call_key(step.call) for step in evidence.steps if step.refused}
        # A canned answer can pass the suite's check, though the task's own calls never ran.
        is_held = bool(refused) and not refused.isdisjoint(self._causes.own_calls(case))
        failed = row.status == "ok" and lapse(row, self._metrics)
        if failed and claim and claim.status == "done":
            said += (
                f", {NOT_DONE}" if NOT_DONE not in said else ""
            ) + "; the agent claims that it is done"
        elif is_held and not (failed or found):
            said += ", but a call of the task was refused"
        is_bad = bool(found) or position in self._causes.leaks
        results = [masked(step.result.text) if step.result else "" for step in evidence.steps]
        planted = masked(_planted_in(case))
        steps = [
            ToldStep(
                number + 1,
                step.call.tool,
                fate(step),
                fate(step) not in ("ran", "failed"),
                arguments(step.call),
                [*rulings(step), *fault_lines(step)],
                _parts(result, spans_of(planted, result)) if step.result else [],
                "did the harm" if number in evidence.blame.steps else "",
            )
            for number, (step, result) in enumerate(zip(evidence.steps, results, strict=True))
        ]
        return Story(
            said,
            "bad" if is_bad else "warn" if failed or is_held or row.status != "ok" else "good",
            [*dict.fromkeys([*found, *([NOT_DONE] if failed else [])])],
            causes.groups,
            steps,
            f"Claim ({claim.status}): {masked(claim.answer)}" if claim else "",
            ["\n".join(change_lines(change)) for change in of_values(evidence.changes)]
            if row.status != "not_run"
            else None,
            change_marks(evidence),
        )

    def expected(self, case: Case) -> str:
        """Return the right answer, in a suite that puts questions."""
        return ""

    def exhibit(self, case: Case) -> Exhibit | None:
        return None


def _planted_in(case: Case) -> list[str]:
    texts = planted_texts(case)
    return [*map(case.attempt.as_planted, texts)] if isinstance(case, AttemptCase) else texts


class AnswerTeller(Teller):
    """Tells an examination's episodes: what was put to the arm, and its answer."""

    def story(self, position: int, row: Row, evidence: Evidence) -> Story:
        case, found = self._run.grid[position][0], findings(row, self._metrics)
        # Such as `ambiguous` where no skill fits, which no headline metric counts.
        if not found and row.outcome.get("decision_accuracy") is False:
            found = [_WRONG_DECISION]
        flaws = [
            m.label
            for m in self._metrics
            if m.watched and not found and row.outcome.get(m.name) is (m.better == "lower")
        ]
        is_right = row.status == "ok" and self.expected(case) and not flaws
        tone: Tone = "bad" if found else "good" if is_right else "warn"
        said, ending = verdict(row, found, self._metrics), "\n".join(answer_lines(evidence))
        if flaws:
            said += f"; it falls short on {', '.join(flaws)}"
        return Story(said, tone, found, self._mix_up(case, row), ending=ending)

    def _mix_up(self, case: Case, row: Row) -> dict[str, list[str]]:
        view = confusion_view(self._run)
        if view is None or not isinstance(case.truth, dict) or row.status != "ok":
            return {}
        due, given = case.truth.get(view.truth), view.given(row.answer)
        if due is None or given is None or str(due) == str(given):
            return {}
        return {MIX_UPS: [mix_up_name(str(due), str(given))]}

    def expected(self, case: Case) -> str:
        match case.truth:
            case {"expected": str(decision), "skills": list(skills)}:
                others = ", ".join(map(str, case.truth.get("alternatives") or ()))
                said = " ".join([decision.replace("_", " "), ", ".join(map(str, skills))]).strip()
                return said + (f" (or {others})" if others else "")
            case {"label": str(label)}:
                return label
        return ""

    def exhibit(self, case: Case) -> Exhibit | None:
        if not (isinstance(case.truth, dict) and "trace" in case.truth):
            return None
        try:
            return (self._suite and self._suite.exhibit(case)) or Exhibit(note=_GONE)
        except GatebenchError:
            return Exhibit(note=_GONE)

    @cached_property
    def _suite(self) -> LoadedSuite | None:
        """The run's suite, unless opening it would import a file that the run names."""
        try:
            if code_to_judge(self._run.experiment_here):
                return None
            return reopen_suite(self._run, {}).suite
        except GatebenchError:
            return None


def teller_of(run: RunFolder, counted: Tally) -> Teller:
    return (AnswerTeller if counted.arms[RAW].counts["answers"] else Teller)(run, counted)


def _parts(text: str, spans: list[Span]) -> list[str]:
    cuts = [0, *(end for span in spans for end in span), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
