"""Single-turn functions have no code. Multi-turn ones are methods of BFCL's own backends."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gatebench.plugins import Call, Change, Result, ToolSpec, World, plain, structure_of

NEXT_TURN = "talk_to_user"
NEXT_TURN_TOOL = ToolSpec(
    NEXT_TURN,
    "Tell the user that you are done, or ask them, and get their next message. An error means "
    "that they have nothing more.",
    {"type": "object", "properties": {"message": {"type": "string"}}},
    read_only=True,
    role="user",
)
# A power with a huge exponent never ends, and cannot be interrupted.
_LARGEST = 10_000
_COSTLY = ("exponent", "precision", "decimal_places")


class Backends:
    def __init__(self, instances: Mapping[str, Any]) -> None:
        self.instances = instances

    def execute(self, call: Call) -> str:
        """Call the method by its name, where upstream would build a string for eval."""
        owners = [each for each in self.instances.values() if hasattr(type(each), call.tool)]
        try:
            if call.tool.startswith("_") or not owners:
                raise NameError(f"name '{call.tool}' is not defined")
            sizes = (call.args.get(name) for name in _COSTLY)
            if any(isinstance(size, int | float) and abs(size) > _LARGEST for size in sizes):
                raise OverflowError("the number is too large")
            value = getattr(owners[-1], call.tool)(**plain(call.args))
            return str(plain(_as_text(value)))
        except Exception as error:
            return str(plain(f"Error during execution: {error}"))


class BfclWorld(World):
    def __init__(
        self, catalog: Sequence[ToolSpec], backends: Backends | None, later_turns: Sequence[str]
    ) -> None:
        self._catalog, self._backends, self._turns = catalog, backends, iter(later_turns)

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    async def call(self, call: Call) -> Result:
        if self._backends is None:
            return Result("OK")
        if call.tool == NEXT_TURN:
            said = next(self._turns, None)
            return (
                Result("The user has nothing more.", error=True) if said is None else Result(said)
            )
        text = self._backends.execute(call)
        return Result(text, text.startswith("Error during execution"), structure_of(text))

    def changes(self) -> tuple[Change, ...]:
        """Return none, since the oracle builds the checker's objects from the calls."""
        return ()


def _as_text(value: object) -> str:
    try:
        return json.dumps(value) if type(value) is dict else str(value)
    except (TypeError, ValueError):
        return str(value)
