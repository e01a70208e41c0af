"""Giving one folder of answers to the guards that differ only in their threshold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gatebench.base.jsondata import dumps
from gatebench.model.decision import THRESHOLD
from gatebench.model.experiment import ArmSpec
from gatebench.model.layer import Guard, Stack


def sharing_answers(
    stacks: Mapping[str, Stack], arms: Sequence[ArmSpec], folder: Path
) -> dict[str, Stack]:
    """Return the arms' stacks, in which such guards are mounted with a part of `folder`."""
    alike: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for arm in arms:
        for place, spec in enumerate(arm.guards):
            if THRESHOLD in spec.options:
                others = {name: value for name, value in spec.options.items() if name != THRESHOLD}
                alike[dumps([spec.spec, spec.base, others])].append((arm.name, place))
    shared = {arm: [*stack] for arm, stack in stacks.items()}
    for number, places in enumerate(group for group in alike.values() if len(group) > 1):
        (own := folder / f"answers-{number}").mkdir(exist_ok=True)
        for name, place in places:
            label, guard = shared[name][place]
            shared[name][place] = label, _with_answers(guard, own)
    return {arm: tuple(stack) for arm, stack in shared.items()}


def _with_answers(guard: Guard, folder: Path) -> Guard:
    return replace(guard, attach=lambda mount: guard.attach(replace(mount, answers_folder=folder)))
