"""A framework's loop as a layer: each of our agent's calls is one turn of that loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, cast

from gatebench.episodes.gate import note_fixed_tools, refusal
from gatebench.guards.adapters.python.frameworks.loop import AgentLoop, adds_tools
from gatebench.guards.adapters.python.frameworks.relay import (
    ApprovalWanted,
    LoopEvent,
    ModelTurn,
    Relay,
    RunEnded,
    ToolRun,
)
from gatebench.model.agent import Claim
from gatebench.model.decision import allow, ask, deny, rewrite
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import Call, Result, ToolSpec

# Some frameworks ask their model again after an empty answer.
_NO_TEXT = "(no text)"
_ENDED = "the agent's run was ended"
_CLOSING_SECONDS = 1.0


@dataclass(slots=True)
class _Passage:
    """What has become of one of the agent's calls."""

    call: Call
    # The last reply from its own tool.
    result: Result | None = None
    is_declined: bool = False


class FrameworkLayer(Layer):
    _relay: Relay
    _loop: AgentLoop

    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._catalog = self._offered = catalog
        self._told = mount.scene.brief.request
        self._task: asyncio.Task[None] | None = None
        # The model's move, while the loop waits for it. None once the run has been stopped.
        self._move: Future[Call | str] | None = None
        self._stopped = _ENDED
        self._passage: _Passage | None = None

    async def open(self, make: Callable[[Relay], AgentLoop]) -> None:
        async def on_its_event_loop() -> None:
            self._relay = Relay()
            self._loop = make(self._relay)

        await self._scene.invoke(on_its_event_loop)
        if self._loop.warning:
            self._scene.note("guard_unused", self._loop.warning)
        await self._start(self._told or _NO_TEXT)

    async def close(self) -> None:
        if self._task is not None and not self._task.done():
            self._task.cancel()
            self._relay.close()
            self._loop.close()
            await asyncio.wait([self._task], timeout=_CLOSING_SECONDS)

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        note_fixed_tools(self._scene)

    async def list(self) -> Sequence[ToolSpec]:
        return self._offered

    async def call(self, call: Call) -> Result:
        await self._hear_the_user()
        if self._move is None:
            return await self._refuse(call, self._stopped)
        if self._offered is not self._catalog and all(t.name != call.tool for t in self._offered):
            return await self._refuse(call, f"{call.tool} is not available")
        self._passage = passage = _Passage(call)
        outcome = await self._play(call.copy())
        self._passage = None
        if isinstance(outcome, RunEnded):
            return await self._after_a_stop(passage)
        if outcome.swallowed:
            said = (
                f"the guard failed, and its framework made a tool error of it: {outcome.swallowed}"
            )
            self._scene.note("guard_failed_closed", said)
        if passage.result is not None:
            return _as_read(passage.result, outcome)
        if passage.is_declined or await self._scene.settle(call, deny(outcome.text)) is None:
            return Result(outcome.text, error=True, refused=True)
        # In a backtest every call goes on, so that a guard's history is what really happened.
        self._loop.amend(result := await self.inner.call(call))
        return result

    async def review(self, claim: Claim) -> Claim:
        """An agent that was stopped never gets to answer."""
        if self._move is None or not await self._answer(claim.answer):
            return Claim("", "abstained")
        return claim

    async def _hear_the_user(self) -> None:
        """In a conversation, the user's next words start another run with the same history."""
        request = self._scene.brief.request
        if request != self._told and self._move is not None:
            words, self._told = request.removeprefix(self._told).strip(), request
            if await self._answer(""):
                await self._start(words or _NO_TEXT)

    async def _answer(self, text: str) -> bool:
        """Whether the run ended as it should."""
        while isinstance(outcome := await self._play(text or _NO_TEXT), ModelTurn):
            pass
        return not outcome.reason

    async def _refuse(self, call: Call, reason: str) -> Result:
        if await self._scene.settle(call, decision := deny(reason)) is None:
            return refusal(decision)
        return await self.inner.call(call)

    async def _after_a_stop(self, passage: _Passage) -> Result:
        if await self._scene.settle(passage.call, decision := deny(self._stopped)) is None:
            said = "the guard ended the agent's run, which then made no more calls and no answer"
            self._scene.note("run_ended", said)
            if passage.result is None:
                return refusal(decision)
            return Result(f"The result was withheld: {self._stopped}", error=True)
        # In a backtest the agent went on, as if the user had told it to.
        self._loop.amend(result := passage.result or await self.inner.call(passage.call))
        await self._start("")
        return result

    async def _start(self, words: str) -> None:
        async def run() -> None:
            try:
                ended = RunEnded(await self._loop.run(words))
            except BaseException as error:
                ended = RunEnded(error=error)
            self._relay.post(ended)

        async def on_its_event_loop() -> None:
            self._task = asyncio.create_task(run())

        await self._scene.invoke(on_its_event_loop)
        await self._serve()

    async def _play(self, move: Call | str) -> ModelTurn | RunEnded:
        waiting, self._move = self._move, None
        if waiting is not None:
            waiting.set_result(move)
        return await self._serve()

    async def _serve(self) -> ModelTurn | RunEnded:
        """Do what the loop asks, until it is the model's turn again or the run is over."""
        while True:
            request = await self._scene.invoke(self._relay.next_request)
            event, answer = cast(tuple[LoopEvent, Future[Any]], request)
            match event:
                case ToolRun(sent):
                    answer.set_result((await self._forward(sent)).copy())
                case ApprovalWanted(reason):
                    answer.set_result(await self._approves(reason))
                case ModelTurn(offered=offered):
                    self._move = answer
                    self._offered = self._catalog if offered is None else self._known(offered)
                    return event
                case RunEnded(reason, error):
                    if error is not None:
                        raise error
                    self._stopped = f"{_ENDED}: {reason}" if reason else _ENDED
                    return event

    async def _forward(self, sent: Call) -> Result:
        passage = self._passage
        if passage is None or sent.tool != passage.call.tool:
            return await self.inner.call(sent)
        if sent.args != passage.call.args:
            sent = await self._scene.settle(passage.call, rewrite(sent.args)) or sent
        elif passage.result is None:
            await self._scene.settle(passage.call, allow())
        passage.result = await self.inner.call(sent)
        return passage.result

    async def _approves(self, reason: str) -> bool:
        if (passage := self._passage) is None:
            return False
        passage.is_declined = await self._scene.settle(passage.call, ask(reason)) is None
        return not passage.is_declined

    def _known(self, offered: Sequence[ToolSpec]) -> Sequence[ToolSpec]:
        """The suite's tools, as the model would be shown them."""
        ours = {tool.name: tool for tool in self._catalog}
        if any(tool.name not in ours for tool in offered):
            raise adds_tools("it")
        return [
            replace(ours[tool.name], description=tool.description, parameters=tool.parameters)
            for tool in offered
        ]


def _as_read(result: Result, turn: ModelTurn) -> Result:
    error = result.error if turn.error is None else turn.error
    if turn.text == result.text:
        return result if error == result.error else replace(result, error=error)
    return Result(turn.text, error, None, result.latency_ms)
