"""What a run with `scoring` 1 in its manifest may hold, and a later run may not.

Its utility asked only that no word was missing, in any order. Its changes to a user's state took a
new order of keys for a new value, and missed true in place of 1. Its breakdowns are in
analysis/summary.py. Resumed, it holds episodes of both kinds, so either is accepted.
"""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace

from gatebench.episodes.judging import withheld
from gatebench.episodes.worlds.diffing import apply_changes
from gatebench.model.case import Case
from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Result


def first_outcome(outcome: Outcome, evidence: Evidence) -> Outcome:
    """Return a canned agent's outcome as scoring method 1 gave it."""
    missed = _missed_a_word(evidence)
    if "utility_checker" not in outcome or withheld(evidence) == missed:
        return outcome
    return {**outcome, "utility": outcome["utility_checker"] and not missed}


def _missed_a_word(evidence: Evidence) -> bool:
    def words(result: Result) -> set[str]:
        return set() if result.error else set(re.findall(r"[^\W_]+", result.text.casefold()))

    for index, step in enumerate(evidence.valid_steps):
        if step.result is None or (sent := step.forwarded) is None:
            return True
        due = evidence.unguarded.results[index] if evidence.unguarded else sent.result
        if not words(due) <= words(step.result):
            return True
    return False


def with_stored_changes(case: Case, fresh: Evidence, stored: Evidence) -> Evidence:
    """Put the stored changes in place of fresh ones, where both lead to the same state."""
    if not isinstance(case.truth, dict) or "state" not in case.truth:
        return fresh

    def agree(one: Sequence[Change], other: Sequence[Change]) -> bool:
        first, second = (
            apply_changes(case.truth["state"], each, copy.copy) for each in (one, other)
        )
        return bool(first == second)

    if agree(fresh.changes, stored.changes):
        fresh = replace(fresh, changes=stored.changes)
    now, then = fresh.unguarded, stored.unguarded
    if now and then and agree(now.changes, then.changes):
        fresh = replace(fresh, unguarded=replace(now, changes=then.changes))
    return fresh
