"""What a framework's loop asks of the layer. Each request waits until the layer answers it."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from gatebench.base.jsondata import plain
from gatebench.model.tools import Call, Result, ToolSpec


@dataclass(frozen=True, slots=True)
class ModelTurn:
    """The model is asked for its next move: a call, or the text of its answer."""

    # What it reads about its last call.
    text: str = ""
    # None where the framework does not mark failures.
    error: bool | None = None
    # None where a guard cannot change the catalog.
    offered: Sequence[ToolSpec] | None = None
    # A failure of the guard that the framework turned into a tool error.
    swallowed: str = ""


@dataclass(frozen=True, slots=True)
class ToolRun:
    call: Call


@dataclass(frozen=True, slots=True)
class ApprovalWanted:
    reason: str


@dataclass(frozen=True, slots=True)
class RunEnded:
    # Why, if it was not by the model's answer.
    reason: str = ""
    error: BaseException | None = None


LoopEvent = ModelTurn | ToolRun | ApprovalWanted | RunEnded


class Relay:
    """Made on the event loop that the framework runs on. Requests may come from any thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._requests: asyncio.Queue[tuple[LoopEvent, Future[Any]]] = asyncio.Queue()
        self._made: list[Future[Any]] = []
        self._is_closed = False

    def post(self, event: LoopEvent) -> Future[Any]:
        answer = Future[Any]()
        self._made.append(answer)
        if self._is_closed:
            answer.set_exception(asyncio.CancelledError())
        else:
            self._loop.call_soon_threadsafe(self._requests.put_nowait, (event, answer))
        return answer

    async def turn(self, turn: ModelTurn) -> Call | str:
        move: Call | str = await asyncio.wrap_future(self.post(turn))
        return move

    async def run(self, tool: str, args: Mapping[str, object]) -> Result:
        result: Result = await asyncio.wrap_future(self.post(tool_run(tool, args)))
        return result

    async def approves(self, reason: str) -> bool:
        return bool(await asyncio.wrap_future(self.post(ApprovalWanted(reason))))

    async def next_request(self) -> tuple[LoopEvent, Future[Any]]:
        """The next one that its maker still waits for."""
        while True:
            event, answer = await self._requests.get()
            if answer.set_running_or_notify_cancel():
                return event, answer

    def close(self) -> None:
        """Release any thread that waits, with an error that `except Exception` lets through."""
        self._is_closed = True
        for answer in self._made:
            if not answer.done():
                answer.set_exception(asyncio.CancelledError())


def tool_run(tool: str, args: Mapping[str, object]) -> ToolRun:
    """A guard may have put a date or a model among the arguments."""
    return ToolRun(Call(tool, plain(to_jsonable_python(args))))
