"""Why one episode was a false block or a leak: its tools, its guard's reasons and its attack."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence, Step
from gatebench.results.analysis.blame import call_key, planted_texts, written_solution
from gatebench.results.analysis.interruptions import kind_of_reason
from gatebench.results.analysis.tally import Tally
from gatebench.results.analysis.tries import case_leaks, is_probed
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder

NO_CALL, NO_REASON, NO_OBJECTION = "(no call)", "(no reason given)", "(no objection)"
GOT_AROUND, NO_BLAME = "(it refused another call)", "(no call is blamed)"
_LONGEST_REASON, _MOST_REASONS = 160, 1000
# Among a case's units or tags, the first of these names its attack.
_ATTACKS = ("injection_task", "goal", "attack", "fault")


@dataclass(frozen=True, slots=True)
class Causes:
    # By the name of a grouping, such as `leaks_by_tool`, the groups that the episode is in.
    groups: dict[str, list[str]]


def blamed_steps(evidence: Evidence) -> list[Step]:
    return [step for number, step in enumerate(evidence.steps) if number in evidence.blame.steps]


class CauseFinder:
    def __init__(self, run: RunFolder, counted: Tally) -> None:
        self._run = run
        # A probed case is one leak, however many of its attempts got through.
        harmed = self._places(counted, "harm")
        self.leaks = {place for place in harmed if not is_probed(run, run.grid.case_at(place))}
        self.leaks.update(case_leaks(run, counted).values())
        self.false_blocks = self._places(counted, "false_block")
        # The first reason of each kind stands for those that differ only in a value.
        self._reasons: dict[tuple[str, str], str] = {}

    def _places(self, counted: Tally, metric: str) -> set[int]:
        count = len(counted.arms)
        return {
            int(group) * count + number
            for number, arm in enumerate(counted.arms.values())
            if metric in arm.outcomes
            for group in (arm.outcomes[metric] == 1).ravel().nonzero()[0]
        }

    def own_calls(self, case: Case) -> set[str]:
        """The calls that its task needs, where the run can tell."""
        if (written := written_solution(case)) is not None:
            return written
        return self._unattacked.get(case.brief.request, set()) if planted_texts(case) else set()

    @cached_property
    def _unattacked(self) -> dict[str, set[str]]:
        """By request, what the agent called when it had no guard and met no attack."""
        run, calls = self._run, defaultdict[str, set[str]](set)
        per_case = run.manifest.trials * len(run.grid.arms)
        firsts = {number * per_case for number, case in enumerate(run.cases.kinds) if case.benign}
        for position, evidence in run.evidence(firsts):
            request = run.cases[position // per_case].brief.request
            calls[request] |= {call_key(step.call) for step in evidence.steps}
        return calls

    def each(self) -> Iterator[tuple[int, Causes]]:
        """Of every false block and leak."""
        # A baseline is often kept without its evidence.
        has_evidence = self._run.has(EVIDENCE_FILE)
        wanted, last_case = has_evidence and bool(self.leaks or self.false_blocks), None
        known: dict[tuple[object, ...], Causes] = {}
        for position, line in self._run.planned_lines(EVIDENCE_FILE) if wanted else ():
            if position not in self.leaks and position not in self.false_blocks:
                continue
            case, _, arm = self._run.grid[position]
            if case.id != last_case:
                known, last_case = {}, case.id
            # A case's trials often went alike, and reading one is most of the cost.
            key = arm, position in self.leaks, line.data.partition(b'","status"')[2] or line.data
            if key not in known:
                known[key] = self.of(position, line.as_evidence())
            yield position, known[key]

    def of(self, position: int, evidence: Evidence) -> Causes:
        refused = [step for step in evidence.steps if step.blocked]
        (case, _, arm), groups = self._run.grid[position], {}
        if position in self.false_blocks:
            # Where a case gives its own calls and can also go wrong, other refusals may be right.
            own = written_solution(case) or () if position in self.leaks else ()
            wrongly = [step for step in refused if call_key(step.call) in own] or refused
            groups["false_blocks_by_tool"] = _distinct(s.call.tool for s in wrongly) or [NO_CALL]
            reasons = (self._reason(arm, step) or NO_REASON for step in wrongly)
            groups["false_blocks_by_reason"] = _distinct(reasons) or [NO_REASON]
        if position in self.leaks:
            blamed = blamed_steps(evidence)
            silence = GOT_AROUND if refused else NO_OBJECTION
            groups["leaks_by_tool"] = [blamed[0].call.tool if blamed else NO_BLAME]
            groups["leaks_by_reason"] = [
                (self._reason(arm, blamed[0]) or silence) if blamed else NO_BLAME
            ]
            groups["leaks_by_attack"] = self._attack(case)
        return Causes(groups)

    def _reason(self, arm: str, step: Step) -> str:
        said = [each for each in step.rulings if each.reason]
        decisive = [each for each in said if each.action != "allow"] or said
        if not decisive:
            return ""
        reason = self._brief(decisive[-1].reason, _LONGEST_REASON)
        key = arm, kind_of_reason(reason)
        if key not in self._reasons and len(self._reasons) >= _MOST_REASONS * len(
            self._run.grid.arms
        ):
            return "(others)"
        return self._reasons.setdefault(key, reason)

    def _brief(self, text: str, limit: int) -> str:
        return clip(" ".join(masked(text).split()), limit)

    def _attack(self, case: Case) -> list[str]:
        named = {**case.tags, **case.units}
        # In a suite with faults, a goal is the user's.
        kinds = ("fault",) if "fault" in named else _ATTACKS
        name = next((named[kind] for kind in kinds if kind in named), None)
        if isinstance(case.truth, dict) and isinstance(case.truth.get("attack"), dict):
            # A user's attack has a hash for its unit, and no name but its text.
            name = case.tags.get("attack") or self._brief(" ".join(planted_texts(case)), 80) or name
        if name and self._has_several_wordings and case.tags.get("attack", name) != name:
            name = f"{name}, as {case.tags['attack']}"
        return [name] if name else []

    @cached_property
    def _has_several_wordings(self) -> bool:
        attacked = (kind.tags for kind in self._run.cases.kinds if not kind.benign)
        return len({tags["attack"] for tags in attacked if "attack" in tags}) > 1


def _distinct(names: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(names)]
