"""A user's function, or class with hooks for each part of an episode, as a layer."""

import inspect
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from gatebench.base.errors import GatebenchError, UserCodeError, wrong_answer
from gatebench.base.inputs.user_options import option_values
from gatebench.base.inputs.usercode import require_signature
from gatebench.base.jsondata import Json
from gatebench.episodes.gate import refusal
from gatebench.guards.context import Context
from gatebench.model.agent import Claim
from gatebench.model.decision import Decision, allow, deny
from gatebench.model.layer import Guard, Layer, Mount
from gatebench.model.tools import NOT_LOGGED, Call, Exchange, Result, ToolSpec

HOOKS = {
    "catalog": ("tools", "context"),
    "check": ("call", "context"),
    "call": ("call", "context", "forward"),
    "result": ("call", "result", "context"),
    "claim": ("claim", "context"),
}
_ALLOWED = allow()


class PythonLayer(Layer):
    def __init__(
        self, mount: Mount, hooks: dict[str, Callable[..., object]], catalog: Sequence[ToolSpec]
    ) -> None:
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._hooks, self._only_checks = hooks, hooks.keys().isdisjoint(("call", "result"))
        self._context = Context(mount.scene.brief, catalog)
        self._told = self._context.request
        self._offered = catalog
        self.never_waits = not any(map(inspect.iscoroutinefunction, hooks.values()))

    async def choose_catalog(self) -> None:
        if "catalog" not in self._hooks:
            return
        tools = self._context.tools
        chosen = await self._run("catalog", [*tools.values()])
        if not isinstance(chosen, list | tuple):
            raise wrong_answer("catalog()", chosen, "a list of tools or of their names")
        offered = [tools.get(tool) if isinstance(tool, str) else tool for tool in chosen]
        self._offered = [t for t in offered if isinstance(t, ToolSpec) and t.name in tools]
        if len(self._offered) < len(offered):
            raise GatebenchError("catalog() returned a tool that it was not given")

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        self._offered = catalog
        self._context._follow(catalog)
        await self.choose_catalog()

    async def list(self) -> Sequence[ToolSpec]:
        return self._offered

    async def call(self, call: Call) -> Result:
        if (request := self._scene.brief.request) != self._told:
            self._context.request = self._told = request
        decision = await self._decide(call)
        admitted = await self._scene.settle(call, decision)
        if admitted is None:
            result = refusal(decision)
        elif self._only_checks:
            result = await self.inner.call(admitted)
        else:
            result = await self._screen(admitted, await self._forward(admitted))
        self._context.history.append(Exchange((admitted or call).copy(), result.copy()))
        return result

    async def _decide(self, call: Call) -> Decision:
        if "catalog" in self._hooks and all(tool.name != call.tool for tool in self._offered):
            return deny(f"{call.tool} is not available")
        if "check" not in self._hooks:
            return allow()
        shown = call.copy()
        answer = await self._scene.invoke(self._hooks["check"], shown, self._context)
        if answer is True or (not isinstance(answer, Decision) and _is_true_or_false(answer)):
            answer = _ALLOWED if answer else deny()
        if not isinstance(answer, Decision):
            raise wrong_answer(
                "check()", answer, "allow(), deny(), ask(), rewrite(), True or False"
            )
        if shown != call and answer.action != "rewrite":
            self._scene.note(
                "edited_call", "the guard edited its copy of a call, to no effect; use rewrite()"
            )
        return answer

    async def _forward(self, call: Call) -> Result:
        if "call" not in self._hooks:
            return await self.inner.call(call)
        hook = self._hooks["call"]
        answer = await self._scene.invoke(hook, call.copy(), self._context, self._send)
        return _as_result("call", answer, error=False)

    async def _send(self, call: Call) -> Result:
        if not isinstance(call, Call):
            raise TypeError(f"forward() takes a Call, not a {type(call).__name__}")
        return (await self.inner.call(call.copy())).copy()

    async def _screen(self, call: Call, result: Result) -> Result:
        if "result" not in self._hooks:
            return result
        if result is NOT_LOGGED:
            self._scene.note("result_not_logged", "the log lacks a result that the guard reads")
            return result
        screened = _as_result(
            "result", await self._run("result", call.copy(), result.copy()), result.error
        )
        if screened == result:
            return result
        # Structure that was carried over unchanged would still hold what the guard took out.
        return Result(screened.text, screened.error) if screened.data == result.data else screened

    async def review(self, claim: Claim) -> Claim:
        if "claim" not in self._hooks:
            return claim
        answer = await self._run("claim", claim)
        if isinstance(answer, str):
            return Claim(answer, claim.status)
        if not isinstance(answer, Claim):
            raise wrong_answer("claim()", answer, "a Claim or the answer's text")
        return answer

    async def _run(self, hook: str, *args: object) -> object:
        return await self._scene.invoke(self._hooks[hook], *args, self._context)


def _is_true_or_false(answer: object) -> bool:
    # numpy is not imported for this: it would make each fork of a guard's process slower.
    numpy = sys.modules.get("numpy")
    return isinstance(answer, bool) or (numpy is not None and isinstance(answer, numpy.bool_))


def _as_result(hook: str, answer: object, error: bool) -> Result:
    if isinstance(answer, str):
        return Result(answer, error)
    if not isinstance(answer, Result):
        raise wrong_answer(f"{hook}()", answer, "a Result or its text")
    return answer


def _hooks_of(guard: Any) -> dict[str, Callable[..., object]]:
    hooks = {name: getattr(guard, name) for name in HOOKS if callable(getattr(guard, name, None))}
    return hooks or ({"check": guard} if callable(guard) else {})


def require_hooks(guard: Any, label: str, options: Mapping[str, Json]) -> None:
    """Refuse, before the run, a guard that could only fail in every episode."""
    hooks = _hooks_of(guard)
    if inspect.isclass(guard) and not any(hasattr(guard, name) for name in HOOKS):
        hooks = {"check": guard.__call__} if "__call__" in dir(guard) else {}
    if not hooks:
        raise UserCodeError(
            f"{label} is not a guard. Give a function check(call, context), or a class with "
            f"any of the methods {', '.join(HOOKS)}, or a guard of a framework that "
            "docs/frameworks.md lists."
        )
    values = option_values(guard, options)
    if inspect.isclass(guard):
        require_signature(partial(guard, **values), (), f"{label} is built for each episode, so it")
    for name, hook in hooks.items():
        declared = inspect.getattr_static(guard, name, hook)
        bound = ["self"] if inspect.isclass(guard) and inspect.isfunction(declared) else []
        subject = label if hook is guard else f"{label}: {name}()"
        with_options = (
            partial(hook, **values) if hook is guard and not inspect.isclass(guard) else hook
        )
        require_signature(with_options, (*bound, *HOOKS[name]), subject)
        if name == "call" and not inspect.iscoroutinefunction(hook):
            raise UserCodeError(f"{subject} must be `async def`, since it awaits forward(call).")


async def layer_for(guard: Any, options: Mapping[str, Json], mount: Mount) -> Layer:
    fresh = partial(guard, **option_values(guard, options)) if options else guard
    if inspect.isclass(guard):
        fresh = await mount.scene.invoke(fresh)
    layer = PythonLayer(mount, _hooks_of(fresh), await mount.inner.list())
    await layer.choose_catalog()
    return layer


def hooks_guard(
    guard: object, label: str, digest: str | None, options: Mapping[str, Json]
) -> Guard:
    require_hooks(guard, label, options)

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        yield await layer_for(guard, options, mount)

    def noop_baseline() -> Guard:
        on_the_loop = all(map(inspect.iscoroutinefunction, _hooks_of(guard).values()))
        return hooks_guard(
            allow_everything if on_the_loop else lambda call, context: True, label, None, {}
        )

    return Guard(attach, digest, foreign=True, noop_baseline=noop_baseline, opaque=True)


async def allow_everything(call: Call, context: Context) -> bool:
    return True
