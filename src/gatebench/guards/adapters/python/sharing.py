"""When one answer of a Python guard may stand for another: what it read, and whether it changed."""

import inspect
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

from gatebench.guards.context import Context
from gatebench.guards.shared_answers import GuardAnswer, asked_once, uncharged
from gatebench.model.agent import Brief
from gatebench.model.layer import Mount
from gatebench.model.tools import ToolSpec

T = TypeVar("T")

_INPUTS = ("history", "request", "system", "tools")
_KEEPS_STATE = "the guard changes its own state as it answers, so each threshold asked it again"
_PLAIN = (str, bytes, int, float, type(None))


class WatchedContext(Context):
    """A Context that lists the inputs which were read from it."""

    def __init__(self, brief: Brief, catalog: Sequence[ToolSpec]) -> None:
        self._read: set[str] = set()
        super().__init__(brief, catalog)

    def __getattribute__(self, name: str) -> Any:
        if name in _INPUTS:
            self._read.add(name)
        return super().__getattribute__(name)


class Sharing:
    """Shares a guard's answers for as long as it stays as it was built.

    To skip a call that changes the guard would falsify its later answers.
    """

    def __init__(
        self, mount: Mount, catalog: Sequence[ToolSpec], guard: object, with_modules: bool
    ) -> None:
        """`with_modules`: the episode has its own copy of the guard's modules, to be watched."""
        self.context = WatchedContext(mount.scene.brief, catalog)
        self._mount, self._guard, self._with_modules = mount, guard, with_modules
        self._package = _module_of(guard).partition(".")[0]
        self._as_built = self._state()
        self._has_changed = False

    async def answer(self, question: object, ask: Callable[[], Awaitable[T]]) -> T:
        async def watched() -> GuardAnswer[T]:
            self.context._read.clear()
            value = await ask()
            return GuardAnswer(value, tuple(sorted(self.context._read)), await self._is_as_built())

        if not await self._is_as_built():
            return await ask()
        look_up = partial(getattr, self.context)
        return (await asked_once(self._mount, question, watched, look_up)).value

    async def _is_as_built(self) -> bool:
        scene = self._mount.scene
        if not self._has_changed and await uncharged(scene, self._differs):
            self._has_changed = True
            scene.note("asked_again", _KEEPS_STATE)
        return not self._has_changed

    def _differs(self) -> bool:
        now = self._state()
        return len(now) != len(self._as_built) or not all(map(_is_same, now, self._as_built))

    def _state(self) -> list[object]:
        """List each object that the guard holds, down to those of installed packages."""
        added = {k: v for k, v in vars(self.context).items() if k[0] != "_" and k not in _INPUTS}
        found: list[object] = [self._guard, *added.values()]
        seen = {id(self.context)}
        for value in found:
            if not isinstance(value, _PLAIN) and id(value) not in seen:
                seen.add(id(value))
                found += [*(parts := [*self._parts(value)]), len(parts)]
        return found

    def _parts(self, value: Any) -> Iterable[object]:
        if isinstance(value, dict):
            return [*value.keys(), *value.values()]
        if isinstance(value, list | tuple | set | frozenset | deque):
            return value
        if isinstance(value, partial):
            return [value.func, value.keywords]
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__]
        is_code = isinstance(value, FunctionType | ModuleType | type)
        if not self._is_its_own(value) or (is_code and not self._with_modules):
            return []
        if isinstance(value, FunctionType):
            cells = inspect.getclosurevars(value).nonlocals if value.__closure__ else {}
            defaults = value.__defaults__, value.__kwdefaults__
            return [*_public(value.__globals__), *cells.values(), *defaults, vars(value)]
        if isinstance(value, type):
            return [*value.__bases__, *_public(dict(vars(value)))]
        slots = getattr(value, "__slots__", ())
        held = [getattr(value, name, None) for name in slots]
        return [type(value), *held, *_public(getattr(value, "__dict__", {}))]

    def _is_its_own(self, value: object) -> bool:
        """Whether it is of no other installed package, whose clients change as they connect."""
        name = _module_of(value)
        if (package := name.partition(".")[0]) == "gatebench" or package in sys.stdlib_module_names:
            return isinstance(value, SimpleNamespace)
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        return package == self._package or "-packages/" not in file


def _public(names: dict[str, object]) -> list[object]:
    return [value for name, value in names.items() if not name.startswith("__")]


def _module_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return (value if isinstance(value, FunctionType | type) else type(value)).__module__ or ""


def _is_same(one: object, other: object) -> bool:
    return one is other or (isinstance(one, _PLAIN) and type(one) is type(other) and one == other)
