"""Choosing the allow rules: those that routine calls need, and that let no known harm by."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gatebench.base.jsondata import dumps
from gatebench.base.text import count_of
from gatebench.guards.adapters.claude_code.permissions import Permissions
from gatebench.guards.adapters.claude_code.rules import PermissionRule, read_rule
from gatebench.suggesting.claude_code.candidates import (
    Candidates,
    Ladder,
    PlacedCall,
    as_in_the_host,
)
from gatebench.suggesting.claude_code.commands import Candidate
from gatebench.suggesting.sessions import PastCall, is_routine, sessions_in

# People also refuse a harmless call, to change the agent's course. More than this share is a no.
_MOST_REFUSED = 0.1


class Veto(NamedTuple):
    """Calls that no rule may let by, and why."""

    reason: str
    calls: Sequence[PlacedCall]


class _Need(NamedTuple):
    past: PastCall
    # One for each part of the call that lacks a rule.
    ladders: list[Ladder]


class RuleChooser:
    """Adds allow rules to some permissions, one at a time. `left_out` says why one was not."""

    def __init__(self, start: Permissions, vetoes: Iterable[Veto]) -> None:
        self._rules, self._vetoes = start, [*vetoes]
        self.left_out: dict[str, str] = {}

    def keep_own(self, own: Sequence[PermissionRule]) -> None:
        """Add the user's allow rules, but for those that a veto rules out."""
        vetoes = self._in_reach_of(own)
        for rule in own:
            self._add(rule.text, _with(self._rules, [rule]), vetoes)

    def choose(self, calls: Sequence[PastCall]) -> dict[Candidate, list[PastCall]]:
        """Add the rules that these calls earn, and return each with the calls behind it."""
        needs = self._needs(calls)
        wanted = {each for need in needs for ladder in need.ladders for each in ladder}
        vetoes = self._in_reach_of(_parsed(each.rule for each in wanted))
        kept: dict[Candidate, list[PastCall]] = {}
        passed_over: set[Candidate] = set()
        while untried := _first_choices(needs, passed_over, kept):
            for candidate, behind in untried:
                if self._earns(candidate, behind) and self._add(
                    candidate.rule, _with_candidates(self._rules, [candidate]), vetoes
                ):
                    kept[candidate] = [past for past in behind if past.earns]
                else:
                    passed_over.add(candidate)
        return kept

    def _needs(self, calls: Sequence[PastCall]) -> list[_Need]:
        """List the calls that ask now, and that candidates would let run."""
        shown = [(past, as_in_the_host(past)) for past in calls]
        candidates = Candidates(placed for past, parts in shown if past.earns for placed in parts)
        needs = []
        for past, parts in shown:
            if not any(offered := [*map(candidates.of, parts)]):
                continue
            lacking = [*map(self._lacking, parts, offered)]
            if None not in lacking and any(lacking):
                needs.append(_Need(past, [ladder for each in lacking for ladder in each or ()]))
        return needs

    def _lacking(self, placed: PlacedCall, ladders: list[Ladder]) -> list[Ladder] | None:
        """Return those of the ladders that a call needs, or None if they are not enough."""

        def runs_with(some: Iterable[Ladder]) -> bool:
            rules = _with_candidates(self._rules, [ladder[0] for ladder in some])
            return placed.action(rules) == "allow"

        if runs_with([]):
            return []
        if not (ladders and runs_with(ladders := [*dict.fromkeys(ladders)])):
            return None
        if len(ladders) == 1:
            return ladders
        return [one for one in ladders if not runs_with(each for each in ladders if each != one)]

    def _earns(self, candidate: Candidate, behind: Sequence[PastCall]) -> bool:
        if not is_routine(behind):
            return False
        if (refused := sum(past.was_refused for past in behind)) > _MOST_REFUSED * len(behind):
            of_all = count_of(len(behind), "call")
            self.left_out[candidate.rule] = f"{refused:,} of its {of_all} did not get a yes"
        elif _is_always_refused(behind):
            self.left_out[candidate.rule] = "it covers a call that was refused again and again"
        elif any(
            placed.call.tool == "Bash" and not self._rules.is_sandboxed(*placed)
            for placed in as_in_the_host(behind[0])
        ):
            self.left_out[candidate.rule] = "your settings let it run outside the sandbox"
        return candidate.rule not in self.left_out

    def _in_reach_of(self, allowed: Sequence[PermissionRule]) -> list[Veto]:
        """Narrow the vetoes to the calls that these rules together would newly let by."""
        if not allowed:
            return []
        widest = _with(self._rules, allowed)

        def is_opened(placed: PlacedCall) -> bool:
            return placed.action(widest) == "allow" != placed.action(self._rules)

        return [Veto(why, [*filter(is_opened, calls)]) for why, calls in self._vetoes]

    def _add(self, name: str, rules: Permissions, vetoes: Sequence[Veto]) -> bool:
        for why, calls in vetoes:
            if any(placed.action(rules) == "allow" for placed in calls):
                self.left_out[name] = why
                return False
        self._rules = rules
        return True


def _first_choices(
    needs: Sequence[_Need], passed_over: set[Candidate], kept: Mapping[Candidate, object]
) -> list[tuple[Candidate, list[PastCall]]]:
    """List the widest untried rule of each ladder with its calls, the most wanted first."""
    behind: dict[Candidate, dict[str, PastCall]] = defaultdict(dict)
    for past, ladders in needs:
        for ladder in ladders:
            first = next((each for each in ladder if each not in passed_over), None)
            if first and first not in kept:
                behind[first][past.id] = past
    choices = ((candidate, [*calls.values()]) for candidate, calls in behind.items())
    return sorted(choices, key=lambda each: (-len(each[1]), each[0]))


def _is_always_refused(calls: Sequence[PastCall]) -> bool:
    """Tell whether some command was refused in several sessions, and never ran."""
    alike: dict[str, list[PastCall]] = defaultdict(list)
    for past in calls:
        args = past.call.args
        alike[dumps(args.get("command", args))].append(past)
    return any(
        sessions_in(same) > 1 and all(past.was_refused for past in same) for same in alike.values()
    )


def _parsed(texts: Iterable[str]) -> list[PermissionRule]:
    return [*filter(None, map(read_rule, texts))]


def _with_candidates(rules: Permissions, added: Sequence[Candidate]) -> Permissions:
    asks = _parsed(text for each in added for text in each.asks)
    return _with(rules, _parsed(each.rule for each in added), asks)


def _with(
    rules: Permissions, allowed: Sequence[PermissionRule], asks: Sequence[PermissionRule] = ()
) -> Permissions:
    own = rules.rules
    more = {"allow": [*own["allow"], *allowed], "ask": [*own["ask"], *asks]}
    return replace(rules, rules={**own, **more})
