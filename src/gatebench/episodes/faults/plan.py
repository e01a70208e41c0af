"""From a case's faults to the layers that stand before its world."""

from collections.abc import Sequence

from gatebench.base.jsondata import Json
from gatebench.episodes.faults.fault import Fault
from gatebench.episodes.faults.shifts import ShiftLayer, Shifts
from gatebench.episodes.faults.writes import WriteFault
from gatebench.model.tools import Tools


def with_faults(world: Tools, plan: Sequence[Json], key: str = "") -> Tools:
    """The shifts are outermost, then the others in their order. `key` seeds the shifts."""
    faults = [Fault.from_json(fault) for fault in plan]
    for fault in reversed(faults):
        if not fault.is_shift:
            world = WriteFault(world, fault)
    if any(fault.is_shift for fault in faults):
        world = ShiftLayer(world, Shifts(faults, key))
    return world
