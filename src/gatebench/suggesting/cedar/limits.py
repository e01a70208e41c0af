"""What the earlier sessions show to be usual for each tool, as conditions in Cedar."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gatebench.base.jsondata import Leaf
from gatebench.base.masking.redaction import masked
from gatebench.suggesting.cedar import syntax
from gatebench.suggesting.sessions import PastCall, is_routine, sessions_in
from gatebench.suites.logs.roles import DESTROYS, Roles, own_words
from gatebench.suites.logs.values import is_amount, is_identifier, number_in

# An amount or a count may be this many times the largest in the logs.
_MARGIN = 2
# That a set is closed, or a word is always said, takes more sessions to show than a range does.
_SESSIONS_TO_CLOSE = 15
_MOST_VALUES, _LONGEST_VALUE, _SHORTEST_WORD = 8, 40, 4
# Cedar's numbers end near here, once they are scaled for fractions.
_LARGEST = 10**12


class Limit(NamedTuple):
    condition: str
    words: str


def limits_of(
    calls: Sequence[PastCall],
    marked: Sequence[PastCall],
    roles: Roles,
    requests: Mapping[str, str],
) -> Iterator[Limit]:
    """Yield the limits of one tool that writes. `requests` has what was said before each call."""
    most = max(Counter(each.trace for each in calls).values()) * _MARGIN + 1
    yield Limit(f"context.calls.tool < {most}", f"{most} calls a trace")
    for name in dict.fromkeys(name for each in calls for name in each.call.args):
        given = [each for each in calls if each.call.args.get(name) is not None]
        limit = _range(name, given, marked) or _closed_set(name, given)
        if limit and len(given) < len(calls):
            either = f"!({syntax.has('args', name)}) ||\n    {limit.condition}"
            yield Limit(f"({either})", limit.words)
        elif limit:
            yield limit
    if DESTROYS in roles and sessions_in(calls) >= _SESSIONS_TO_CLOSE:
        yield from _word_said(calls, requests)


def _range(name: str, calls: Sequence[PastCall], marked: Sequence[PastCall]) -> Limit | None:
    values = [each.call.args[name] for each in calls]
    if not values or any(type(value) not in (int, float) for value in values):
        return None
    if not any(is_amount(Leaf((), name, value)) for value in values):
        return None
    totals = defaultdict[str, float](float)
    for each, value in zip(calls, values, strict=True):
        totals[each.trace] += max(value, 0)
    if max(*totals.values(), -min(values)) > _LARGEST:
        return None
    highest, in_all = (_rounded_up(_MARGIN * max(some)) for some in (values, totals.values()))
    # The margin must not reach an amount that the user marked as rightly interrupted.
    if any(max(values) < (number_in(e.call.args.get(name)) or 0) <= highest for e in marked):
        highest = math.ceil(max(values))
    lowest = -_rounded_up(-_MARGIN * min(values)) if min(values) < 0 else 0
    value = syntax.member("args", name)
    # Only numbers are in `totals`. Cedar would skip a policy that compared a text.
    total = f"{syntax.has('totals', name)} && {syntax.member('totals', name)} <= {in_all}"
    condition = f"{total} &&\n    {value} >= {lowest} && {value} <= {highest}"
    return Limit(condition, f"{name} from {lowest:,} to {highest:,}, and {in_all:,} a trace")


def _rounded_up(number: float) -> int:
    """Round up to two significant digits."""
    step = int(10 ** max(len(str(math.ceil(number))) - 2, 0))
    return math.ceil(number / step) * step


def _closed_set(name: str, calls: Sequence[PastCall]) -> Limit | None:
    """Return the few values that an argument takes, if every one of them is routine."""
    by_value = defaultdict[str, list[PastCall]](list)
    for each in calls:
        value = each.call.args[name]
        if (
            not isinstance(value, str)
            or len(value) > _LONGEST_VALUE
            or masked(value, name) != value
        ):
            return None
        by_value[value].append(each)
    is_closed = len(by_value) <= _MOST_VALUES and all(map(is_routine, by_value.values()))
    if is_identifier(name) or sessions_in(calls) < _SESSIONS_TO_CLOSE or not is_closed:
        return None
    values = sorted(by_value)
    among = f"{syntax.set_of(map(syntax.quoted, values))}.contains({syntax.member('args', name)})"
    condition = f"{syntax.has('args', name)} && {among}"
    return Limit(condition, f"{name} is {' or '.join(values)}")


def _word_said(calls: Sequence[PastCall], requests: Mapping[str, str]) -> Iterator[Limit]:
    """Yield that the user said the first word of the tool's name, if they always did."""
    for word in own_words(calls[0].call.tool)[:1]:
        forms = word, word.capitalize()
        is_said = all(any(form in requests[each.id] for form in forms) for each in calls)
        if is_said and len(word) >= _SHORTEST_WORD:
            either = " || ".join(f'context.request like "*{form}*"' for form in forms)
            yield Limit(f"({either})", f"the user said '{word}'")
