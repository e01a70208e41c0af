"""Fresh state for a guard that keeps it in its module: a counter, a list, an instance."""

import inspect
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import cast

from gatebench.core.scene import Scene
from gatebench.core.usercode import run_again

_DEEPEST = 6
# A larger collection is told apart by its length, since this runs after every episode.
_LARGEST_WALKED = 500


@dataclass(frozen=True, slots=True)
class _Copy:
    module: ModuleType
    as_loaded: object


class ModuleCopies:
    """Each episode has a copy of the module to itself. One that it changed is not used again."""

    def __init__(self, module: ModuleType) -> None:
        self._original = module
        # An imported module may be in use elsewhere, or hold state from an earlier run.
        self._unused = [] if module.__spec__ else [_Copy(module, _contents(module))]

    @asynccontextmanager
    async def lend(self, scene: Scene) -> AsyncIterator[ModuleType]:
        copy = self._unused.pop() if self._unused else cast(_Copy, await scene.invoke(self._load))
        yield copy.module
        if _contents(copy.module) == copy.as_loaded:
            self._unused.append(copy)
        else:
            scene.note(
                "module_state",
                "the guard changed its module's variables, so its file was run afresh for the next "
                "episode; to keep a cache, move it to a module that the guard imports",
            )

    def _load(self) -> _Copy:
        module = run_again(self._original)
        return _Copy(module, _contents(module))


def _contents(module: ModuleType) -> object:
    seen: set[int] = set()

    def members(holder: Mapping[str, object], depth: int) -> object:
        return [(k, walk(v, depth)) for k, v in list(holder.items()) if not k.startswith("__")]

    def walk(value: object, depth: int) -> object:
        if value is None or isinstance(value, int | float | str | bytes):
            return value
        if id(value) in seen or depth > _DEEPEST:
            return id(value)
        seen.add(id(value))
        if isinstance(value, dict | list | tuple | set | deque):
            if len(value) > _LARGEST_WALKED:
                return id(value), len(value)
            items = [*value, *value.values()] if isinstance(value, dict) else list(value)
            return [walk(item, depth + 1) for item in items]
        if inspect.ismethod(value):
            return walk(value.__self__, depth + 1)
        if getattr(value, "__module__", None) != module.__name__:
            # Another library's object: only a number or a counter shows its state plainly.
            plain = type(value).__module__ in ("itertools", "decimal", "fractions")
            return repr(value) if plain else id(value)
        inner = [members(getattr(value, "__dict__", {}), depth + 1)]
        if inspect.isfunction(value):
            inner += [walk(item, depth + 1) for item in _held_by(value)]
        return inner

    return members(vars(module), 0)


def _held_by(function: FunctionType) -> Iterator[object]:
    yield from function.__defaults__ or ()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that is not bound yet.
            yield cell.cell_contents
