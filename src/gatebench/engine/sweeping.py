"""From `--sweep ARM.OPTION=V1,V2` to the arms that take that arm's place."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from gatebench.base.errors import GatebenchError, choose, placed, unknown
from gatebench.base.inputs.sweep_values import arm_name, read_values
from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import redact, redacted
from gatebench.base.text import count_of, excerpt
from gatebench.model.experiment import ArmSpec, GuardSpec, Sweep
from gatebench.model.row import RAW

# Raises GatebenchError for a guard that cannot be loaded with its options.
Load = Callable[[GuardSpec], object]

_AFTER_THE_ARM = re.compile(r"\.(?:(?P<place>\d{1,3})\.)?(?P<option>[^\W\d][\w-]*)\s*=")
# Only a guard's loader knows its options, and these are its words for a name that is not one of
# them, and for a fault in one that is.
_NO_SUCH_OPTION = re.compile(r"unknown option|has no option")
_FAULT_IN_AN_OPTION = re.compile(r"its option|needs the option")

# Over all the sweeps of a run. Each is a loaded guard, and is played on every case.
MAX_SWEPT_ARMS = 64


@dataclass(frozen=True, slots=True)
class _Axis:
    """One option of one guard of an arm, and its values."""

    arm: str
    member: int
    option: str
    # The option as it stands in the arms' names: with its guard's place, if that was given.
    label: str
    values: list[Json]


def expand(
    arms: Sequence[ArmSpec], asked: Sequence[str], load: Load
) -> tuple[list[ArmSpec], tuple[Sweep, ...]]:
    """Replace each swept arm by one arm for each value.

    Several options of one arm give every combination, with the last varying fastest.
    """
    axes: dict[str, list[_Axis]] = defaultdict(list)
    for text in asked:
        with placed(f"--sweep {excerpt(text, 120)}"):
            axis = _axis(text.strip(), arms, load)
            if any((a.member, a.option) == (axis.member, axis.option) for a in axes[axis.arm]):
                raise GatebenchError(f"{axis.option} is swept twice. Give its values in one list.")
        axes[axis.arm].append(axis)
    size = sum(math.prod(len(axis.values) for axis in own) for own in axes.values())
    if size > MAX_SWEPT_ARMS:
        raise GatebenchError(
            f"--sweep gives {size:,} arms, and the most is {MAX_SWEPT_ARMS}. Sweep a few values "
            "first, then more around the best."
        )
    expanded, sweeps = [], []
    for arm in arms:
        if own := axes.get(arm.name):
            points = [_point(arm, own, values) for values in product(*(a.values for a in own))]
            expanded += [each for each, _ in points]
            sweeps.append(Sweep(arm=arm.name, values={each.name: at for each, at in points}))
        else:
            expanded.append(arm)
    return expanded, tuple(sweeps)


def blame_a_value(arms: Sequence[ArmSpec], sweeps: Sequence[Sweep], load: Load) -> None:
    """Raise a guard's failure to load again, with its arm's name, if a swept value caused it."""
    for arm in (arm for arm in arms if any(arm.name in sweep.values for sweep in sweeps)):
        try:
            for guard in arm.guards:
                load(guard)
        except GatebenchError as error:
            raise type(error)(f"--sweep gives the arm {arm.name}: {error}") from None


def _point(
    arm: ArmSpec, axes: Sequence[_Axis], values: Sequence[Json]
) -> tuple[ArmSpec, dict[str, Json]]:
    guards, at = list(arm.guards), {}
    for axis, value in zip(axes, values, strict=True):
        guards[axis.member] = _with(guards[axis.member], axis.option, value)
        at[axis.label] = value
    return ArmSpec(name=arm_name(arm.name, at), guards=tuple(guards)), at


def _with(guard: GuardSpec, option: str, value: Json) -> GuardSpec:
    return guard.model_copy(update={"options": {**guard.options, option: value}})


def _axis(text: str, arms: Sequence[ArmSpec], load: Load) -> _Axis:
    arm, rest = _arm_in(text, arms)
    option, values = rest["option"].lower(), read_values(text[rest.end() :])
    if any(redacted({option: value}) != {option: value} for value in values):
        raise GatebenchError(
            "a value looks like a secret, and would be part of an arm's name. Write ${VARIABLE}."
        )
    if rest["place"] is None:
        return _Axis(arm.name, _member_with(option, values[0], arm, load), option, option, values)
    if not 1 <= (place := int(rest["place"])) <= len(arm.guards):
        raise GatebenchError(
            f"that arm has {count_of(len(arm.guards), 'guard')}. Count from 1, outermost first."
        )
    return _Axis(arm.name, place - 1, option, f"{place}.{option}", values)


def _arm_in(text: str, arms: Sequence[ArmSpec]) -> tuple[ArmSpec, re.Match[str]]:
    """Find the arm that a sweep names.

    Names and values may hold dots and equals signs, so the longest known name wins.
    """
    by_name = {arm.name: arm for arm in arms}
    ends = list(_AFTER_THE_ARM.finditer(text))
    # In `a.2.limit=`, the 2 may be the end of a name and no place in a stack.
    ends += filter(
        None, (_AFTER_THE_ARM.match(text, e.end("place")) for e in ends[:] if e["place"])
    )
    if not ends or not ends[0].start():
        raise GatebenchError("write ARM.OPTION=V1,V2,... such as mine.limit=50,100,200.")
    for rest in sorted(ends, key=lambda end: -end.start()):
        if (name := redact(text[: rest.start()])).lower() in map(str.lower, by_name):
            return by_name[choose("arm", name, by_name)], rest
    if (name := redact(text[: ends[0].start()])).lower() == RAW:
        raise GatebenchError("raw has no guard, and so no option. Sweep another arm.")
    raise GatebenchError(f"{unknown('arm', name, by_name)} Add one with --guard NAME=SPEC.")


def _member_with(option: str, value: Json, arm: ArmSpec, load: Load) -> int:
    if len(arm.guards) == 1:
        return 0
    places = [n for n, guard in enumerate(arm.guards) if _takes(_with(guard, option, value), load)]
    if len(places) == 1:
        return places[0]
    if not places:
        specs = ", ".join(redact(guard.spec) for guard in arm.guards)
        raise GatebenchError(f"no guard of that arm ({specs}) has the option. Check its name.")
    ways = (f"{arm.name}.{n + 1}.{option} for {redact(arm.guards[n].spec)}" for n in places)
    raise GatebenchError(
        f"it is ambiguous, since {len(places)} guards of that arm have the option. "
        f"Write {', or '.join(ways)}."
    )


def _takes(guard: GuardSpec, load: Load) -> bool:
    try:
        load(guard)
    except GatebenchError as error:
        if _NO_SUCH_OPTION.search(str(error)):
            return False
        if not _FAULT_IN_AN_OPTION.search(str(error)):
            raise
    return True
