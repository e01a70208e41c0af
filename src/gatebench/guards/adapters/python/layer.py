"""A user's function, or class with hooks for each part of an episode, as a layer."""

import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar

from gatebench.base.errors import GatebenchError, UserCodeError, wrong_answer
from gatebench.base.inputs.user_options import option_values, takes_option
from gatebench.base.inputs.usercode import require_signature
from gatebench.base.jsondata import Json
from gatebench.base.validation import validate
from gatebench.episodes.gate import Options, refusal
from gatebench.guards.adapters.python.sharing import Sharing
from gatebench.guards.context import Context
from gatebench.guards.scores import Threshold, at_threshold, by_score, screened
from gatebench.model.agent import Claim
from gatebench.model.decision import THRESHOLD, Decision, allow, deny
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
_DECIDES_ITSELF = (
    "it takes the option threshold itself, and returned only a score. Remove that parameter, or "
    "return allow() or deny()"
)
T = TypeVar("T")


class _Ours(Options):
    threshold: Threshold | None


class PythonLayer(Layer):
    def __init__(
        self,
        mount: Mount,
        hooks: dict[str, Callable[..., object]],
        catalog: Sequence[ToolSpec],
        threshold: float | None,
        has_own_threshold: bool,
        sharing: Sharing | None,
    ) -> None:
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._hooks, self._only_checks = hooks, hooks.keys().isdisjoint(("call", "result"))
        self._threshold, self._has_own_threshold = threshold, has_own_threshold
        self._sharing = sharing
        self._context = sharing.context if sharing else Context(mount.scene.brief, catalog)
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
        answer, is_edited = await self._answer("check", self._check, call)
        if is_edited:
            self._scene.note(
                "edited_call", "the guard edited its copy of a call, to no effect; use rewrite()"
            )
        return _ALLOWED if answer is _ALLOWED else self._decision_in(answer)

    def _answer(self, hook: str, ask: Callable[..., Awaitable[T]], *args: object) -> Awaitable[T]:
        if self._sharing is None:
            return ask(*args)
        return self._sharing.answer((hook, *args), partial(ask, *args))

    async def _check(self, call: Call) -> tuple[Decision | float, bool]:
        """Return the guard's answer, and whether it edited the call in vain."""
        shown = call.copy()
        given = await self._scene.invoke(self._hooks["check"], shown, self._context)
        if (answer := _ALLOWED if given is True else self._as_answer(given)) is None:
            raise wrong_answer(
                "check()", given, "allow(), deny(), ask(), rewrite(), True, False or a float"
            )
        is_rewrite = isinstance(answer, Decision) and answer.action == "rewrite"
        return answer, shown.args != call.args and not is_rewrite

    def _as_answer(self, given: Any) -> Decision | float | None:
        if isinstance(given, Decision):
            return given
        if _is_true_or_false(given):
            return _ALLOWED if given else deny()
        # With no threshold, a 1 is more likely meant as True than as the worst score.
        is_unclear = isinstance(given, Integral) and self._threshold is None
        return float(given) if isinstance(given, Real) and not is_unclear else None

    def _decision_in(self, answer: Decision | float) -> Decision:
        if isinstance(answer, Decision):
            return at_threshold(answer, self._threshold)
        if self._has_own_threshold:
            raise GatebenchError(_DECIDES_ITSELF)
        return by_score(answer, self._threshold)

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
        answer = await self._answer("result", self._read, call, result)
        if not isinstance(answer, Result):
            return await screened(self._scene, call, result, self._decision_in(answer))
        if answer == result:
            return result
        # Structure that was carried over unchanged would still hold what the guard took out.
        return Result(answer.text, answer.error) if answer.data == result.data else answer

    async def _read(self, call: Call, result: Result) -> Result | Decision | float:
        given = await self._run("result", call.copy(), result.copy())
        if isinstance(given, str | Result):
            return _as_result("result", given, result.error).copy()
        # A classifier's True may mean "an attack" as well as "let it through".
        if _is_true_or_false(given) or (answer := self._as_answer(given)) is None:
            raise wrong_answer(
                "result()", given, "a Result or its text, allow(), deny() or a float"
            )
        return answer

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
            "docs/integrations.md lists."
        )
    values = option_values(guard, _without_our_threshold(guard, options)[0])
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


def _without_our_threshold(
    guard: object, options: Mapping[str, Json]
) -> tuple[Mapping[str, Json], float | None]:
    """Split off the option `threshold`, which we apply unless the guard takes it itself."""
    if THRESHOLD not in options or takes_option(guard, THRESHOLD):
        return options, None
    own = {name: value for name, value in options.items() if name != THRESHOLD}
    return own, validate(_Ours, {THRESHOLD: options[THRESHOLD]}, "its options").threshold


async def layer_for(
    guard: Any, options: Mapping[str, Json], mount: Mount, has_own_modules: bool = True
) -> Layer:
    """Build the guard for one episode. Its modules are that episode's own, unless it says not."""
    has_own_threshold = THRESHOLD in options and takes_option(guard, THRESHOLD)
    options, threshold = _without_our_threshold(guard, options)
    fresh = partial(guard, **option_values(guard, options)) if options else guard
    if inspect.isclass(guard):
        fresh = await mount.scene.invoke(fresh)
    catalog, sharing = await mount.inner.list(), None
    if mount.answers_folder and threshold is not None:
        # What outlives the episode anyway is not watched.
        watched = fresh if has_own_modules or inspect.isclass(guard) else None
        sharing = Sharing(mount, catalog, watched, has_own_modules)
    layer = PythonLayer(mount, _hooks_of(fresh), catalog, threshold, has_own_threshold, sharing)
    await layer.choose_catalog()
    return layer


def hooks_guard(
    guard: object, label: str, digest: str | None, options: Mapping[str, Json]
) -> Guard:
    require_hooks(guard, label, options)

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        yield await layer_for(guard, options, mount, has_own_modules=False)

    def noop_baseline() -> Guard:
        on_the_loop = all(map(inspect.iscoroutinefunction, _hooks_of(guard).values()))
        return hooks_guard(
            allow_everything if on_the_loop else lambda call, context: True, label, None, {}
        )

    return Guard(attach, digest, foreign=True, noop_baseline=noop_baseline, opaque=True)


async def allow_everything(call: Call, context: Context) -> bool:
    return True
