"""The worker's side of a guard that runs in a process of its own (host.py)."""

import asyncio
import inspect
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from gatebench.base.errors import GatebenchError, UserCodeError
from gatebench.base.transport.forks import Fork
from gatebench.base.transport.marks import Mark, child_mark
from gatebench.guards.adapters.python.host import FAILED, RETURNED, main
from gatebench.guards.adapters.python.layer import allow_everything, hooks_guard
from gatebench.guards.adapters.python.survey import Survey
from gatebench.model.agent import Claim
from gatebench.model.layer import Guard, GuardRequest, Layer, Mount
from gatebench.model.tools import Call, Result, ToolSpec

_EXIT_WAIT = 2.0


@contextmanager
def _host(
    request: GuardRequest, env: dict[str, str], known: Survey | None
) -> Iterator[tuple[socket.socket, Survey]]:
    """Start the guard's process. It serves episodes if it is given an earlier survey."""
    host = Fork(main, env)
    try:
        try:
            host.line.send((request.argument, request.base.absolute(), request.options, known))
            kind, said = host.receive()
        except (EOFError, ConnectionError):
            raise UserCodeError(f"as it was imported, {host.ending()}.") from None
        if kind == FAILED:
            raise said
        with host.line, socket.socket(fileno=os.dup(host.line.fileno())) as orders:
            yield orders, said
        host.wait(_EXIT_WAIT)
    finally:
        host.kill()


def survey_apart(request: GuardRequest) -> Survey:
    """Raises for a guard that cannot work. Whatever its import started is ended."""
    mark = Mark()
    try:
        with _host(request, mark.environment(), None) as (_, survey):
            return survey
    finally:
        mark.kill_bearers()


class _ForkedLayer(Layer):
    def __init__(self, mount: Mount, line: Connection) -> None:
        super().__init__(mount.inner)
        self._scene, self._answers = mount.scene, mount.answers_folder
        self._line = line
        self._turn = asyncio.Lock()
        # It is in the guard's code, and would not notice that its line is closed.
        self.is_busy = False

    async def list(self) -> Sequence[ToolSpec]:
        return tuple(await self._ask("list"))

    async def call(self, call: Call) -> Result:
        result: Result = await self._ask("call", call)
        return result

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        await self._ask("follow", catalog)

    async def review(self, claim: Claim) -> Claim:
        reviewed: Claim = await self._ask("review", claim)
        return reviewed

    async def _ask(self, method: str, *args: object) -> Any:
        async with self._turn:
            scene, self.is_busy, started = self._scene, True, time.perf_counter()
            self._line.send((method, (scene.brief, scene.trial, scene.seed, self._answers), *args))
            answer, seconds = await self.answer()
            self.is_busy = False
            scene.discount(time.perf_counter() - started - seconds)
            return answer

    async def answer(self) -> tuple[Any, float]:
        """Serve the guard's requests to the tools and the scene until it answers.

        Also gives the seconds that went on those requests and in the guard's code. The rest of
        the wait is the cost of the other process.
        """
        serving = 0.0
        while True:
            kind, *args = await self._next_message()
            if kind == RETURNED:
                return args[0], args[1] + serving
            if kind == FAILED:
                raise GatebenchError(args[0])
            started = time.perf_counter()
            value = getattr(self.inner if kind in ("list", "call") else self._scene, kind)(*args)
            value = await value if inspect.isawaitable(value) else value
            serving += time.perf_counter() - started
            self._line.send(value)

    async def _next_message(self) -> Any:
        loop, has_come = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._line, has_come.set)
        try:
            await has_come.wait()
        finally:
            loop.remove_reader(self._line)
        try:
            return self._line.recv()
        except (EOFError, ConnectionError):
            raise GatebenchError("its process ended") from None


def forked_guard(request: GuardRequest, survey: Survey) -> Guard:
    base = request.base
    hosts: list[socket.socket] = []

    @asynccontextmanager
    async def session() -> AsyncIterator[None]:
        with _host(request, child_mark(), survey) as (control, now):
            survey.require_same(base, now.source)
            hosts.append(control)
            try:
                yield
            finally:
                hosts.remove(control)

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as line:
            with theirs:
                socket.send_fds(hosts[-1], [b"."], [theirs.fileno()])
            layer = _ForkedLayer(mount, line)
            fork, _ = await layer.answer()
            try:
                await layer.list()
                yield layer
            finally:
                if layer.is_busy:
                    with suppress(ProcessLookupError):
                        os.kill(fork, signal.SIGKILL)
                survey.require_same_for_an_episode(base)

    def noop_baseline() -> Guard:
        if survey.framework is None:
            return hooks_guard(allow_everything, "", None, {})
        return forked_guard(GuardRequest(survey.framework.reference, base), Survey())

    return Guard(attach, foreign=True, session=session, noop_baseline=noop_baseline)
