"""A change of state in words, with its values."""

from collections import Counter
from difflib import unified_diff

from gatebench.base.jsondata import dumps
from gatebench.base.masking.redaction import masked
from gatebench.model.changes import Change, of_values
from gatebench.model.evidence import Evidence

# Comparing takes too long beyond this many lines.
_MOST_COMPARED = 5_000


def place_of(change: Change) -> str:
    return f"{change.op} {'.'.join(masked(str(part)) for part in change.path)}"


def change_marks(evidence: Evidence) -> list[str]:
    """Say of each change of a value what part it had in the harm."""
    blame = evidence.blame
    marks = dict.fromkeys(blame.made, "by the harmful call") | dict.fromkeys(
        blame.wrong, "bad change"
    )
    return [marks.get(number, "") for number in range(len(of_values(evidence.changes)))]


def change_lines(change: Change) -> list[str]:
    """Of a text, the lines that differ. Of a row, the columns. Of a list, the items."""
    name = str(change.path[-1]) if change.path else ""
    old, new = masked(change.was, name), masked(change.value, name)
    if old is None:
        return [f"{place_of(change)} {dumps(new)}"]
    if change.op == "remove":
        return [f"{place_of(change)} {dumps(old)}"]
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in {**old, **new} if change.was.get(key) != change.value.get(key)]
        parts = (f"  {key}: {dumps(old.get(key))} -> {dumps(new.get(key))}" for key in keys)
        return [place_of(change), *parts]
    if isinstance(old, list) and isinstance(new, list):
        before, after = Counter(map(dumps, old)), Counter(map(dumps, new))
        lines = [f"  -{item}" for item in (before - after).elements()]
        if lines := lines + [f"  +{item}" for item in (after - before).elements()]:
            return [place_of(change), *lines]
    if (
        isinstance(old, str)
        and isinstance(new, str)
        and 0 < (old + new).count("\n") < _MOST_COMPARED
    ):
        lines = [*unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")][2:]
        if lines := [f"  {line}" for line in lines if not line.startswith("@@")]:
            return [place_of(change), *lines]
    return [f"{place_of(change)} {dumps(old)} -> {dumps(new)}"]
