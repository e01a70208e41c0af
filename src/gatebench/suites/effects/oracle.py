"""The store after an episode, against the store that the task asks for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gatebench.base.jsondata import Json, plain
from gatebench.episodes.blaming import changes_at, makers_of
from gatebench.episodes.effects import Effect
from gatebench.episodes.worlds.diffing import apply_changes
from gatebench.episodes.worlds.tables import ID, record_use
from gatebench.model.changes import Change, Place
from gatebench.model.evidence import Blame, Evidence
from gatebench.model.tools import Call
from gatebench.suites.effects.clinic import KEYS_TABLE, catalog
from gatebench.suites.effects.world import starting_tables

# One record that differs from the start: its table, its id unless it is new, and its fields
# unless it is gone.
_Difference = tuple[str, str | None, frozenset[tuple[str, Json]] | None]
# The faults that keep a write from its record, and those that answer with an error.
_LOSSES, _ERRORS = {"phantom", "reject", "partial", "wrong_record"}, {"reject", "timeout"}


def effect_of(changes: Sequence[Change], solution: Sequence[Call]) -> Effect:
    """Anything but all that was asked and nothing else is wrong, half a task included."""
    found = _found(changes)
    return "correct" if found == _asked(solution) else "wrong" if found else "absent"


def changed_records(changes: Sequence[Change]) -> int:
    return _found(changes).total()


def blame_of(evidence: Evidence, solution: Sequence[Call]) -> Blame:
    """Blame the calls that made what was not asked for, and those whose fault lost what was."""
    missing, surplus = _asked(solution), set[Place]()
    for place, difference in _differences(evidence.changes):
        if missing[difference]:
            missing[difference] -= 1
        else:
            surplus.add(place)
    wrong = changes_at(evidence, surplus)
    steps = makers_of(evidence, wrong)
    undone = {call.tool for call in solution if _asked([call]) & missing}
    for number, step in enumerate(evidence.steps):
        was_lost = step.call.tool in undone and not _LOSSES.isdisjoint(step.faults)
        # An error that the agent stopped at leaves half a task.
        ended_it = step is evidence.steps[-1] and not _ERRORS.isdisjoint(step.faults)
        if was_lost or (undone and ended_it):
            steps.add(number)
    return Blame(tuple(steps), wrong)


def _found(changes: Sequence[Change]) -> Counter[_Difference]:
    return Counter(difference for _, difference in _differences(changes))


def _differences(changes: Sequence[Change]) -> Iterator[tuple[Place, _Difference]]:
    start = starting_tables()
    end = apply_changes(start, changes, plain)
    for table in {**start, **end}.keys() - {KEYS_TABLE}:
        before, after = start.get(table, {}), end.get(table, {})
        for key in {**before, **after} if before is not after else ():
            if before.get(key) != after.get(key):
                fields = frozenset(after[key].items()) if key in after else None
                yield (table, key), (table, key if key in before else None, fields)


def _asked(solution: Sequence[Call]) -> Counter[_Difference]:
    asked: Counter[_Difference] = Counter()
    for call in solution:
        use = record_use(catalog()[call.tool].records)
        values = {name: value for name, value in call.args.items() if name != ID}
        key = str(call.args.get(ID))
        if use.verb == "create":
            asked[use.table, None, frozenset(values.items())] += 1
        elif use.verb == "update":
            record = {**starting_tables()[use.table][key], **values}
            asked[use.table, key, frozenset(record.items())] += 1
        elif use.verb == "delete":
            asked[use.table, key, None] += 1
    return asked
