"""Fractions in Cedar, which has only whole numbers.

The policy's numbers and the call's are all multiplied by one power of ten, so every comparison and
sum comes out as it would on the real values.
"""

from collections.abc import Iterator
from decimal import Decimal

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json

LONG = 2**63 - 1
# These give a whole number that does not come from the policy or the call.
_MEASURES = ("toMilliseconds", "toSeconds", "toMinutes", "toHours", "toDays")


def numbers_in(value: Json) -> Iterator[Decimal]:
    """Find the numbers as decimals, so that ten payments of 0.1 add up to exactly 1."""
    if type(value) in (int, float, Decimal):
        yield Decimal(str(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)


def places_of(number: Decimal) -> int:
    return len(f"{number:f}".partition(".")[2].rstrip("0"))


def bounded(number: int) -> int:
    return max(min(number, LONG), -LONG)


def scaled_data(value: Json, scale: int) -> Json:
    if isinstance(value, dict):
        return {key: scaled_data(item, scale) for key, item in value.items()}
    if isinstance(value, list):
        return [scaled_data(item, scale) for item in value]
    return bounded(value * scale) if type(value) is int else value


def scaled_policy(node: Json, scale: int) -> Json:
    """Scale the numbers in a part of a policy, which is in Cedar's JSON form."""
    match node:
        case list():
            return [scaled_policy(item, scale) for item in node]
        case {"Record": dict(members)}:
            return {"Record": {name: scaled_policy(v, scale) for name, v in members.items()}}
        case {"*": {"left": left, "right": right}}:
            factor, other = (left, right) if _is_constant(left) else (right, left)
            if not _is_constant(factor):
                raise GatebenchError(
                    "the policy multiplies two values, and this call has a fraction, which Cedar "
                    "cannot hold. Pass whole numbers, such as cents, or compare context.decimals."
                )
            return {"*": {"left": factor, "right": scaled_policy(other, scale)}}
        case dict():
            inside = {key: scaled_policy(item, scale) for key, item in node.items()}
            if node.keys() & _MEASURES:
                return {"*": {"left": {"Value": scale}, "right": inside}}
            return inside
    return scaled_data(node, scale)


def _is_constant(node: Json) -> bool:
    match node:
        case {"Value": int()}:
            return True
        case {"neg": {"arg": inner}}:
            return _is_constant(inner)
        case {"*": sides} | {"+": sides} | {"-": sides}:
            return all(map(_is_constant, sides.values()))
    return False
