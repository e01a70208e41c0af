"""The process that holds one loaded guard. Each episode is played by a fork of it.

It never calls the guard itself, so every fork starts from the state right after the import. A
guard that a fork cannot inherit is imported by each fork instead.
"""

import asyncio
import gc
import inspect
import os
import random
import signal
import socket
import sys
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from gatebench.base.errors import GatebenchError, UserCodeError, describe, reworded
from gatebench.base.inputs.usercode import NoForksReturn, folder_of, search_first
from gatebench.base.jsondata import Json
from gatebench.base.transport.process import process_end
from gatebench.guards.adapters.python.forms import written_for
from gatebench.guards.adapters.python.frameworks.hosting import HostedGuard, warm_up
from gatebench.guards.adapters.python.layer import layer_for, require_hooks
from gatebench.guards.adapters.python.survey import Survey, load_and_survey
from gatebench.model.agent import Brief
from gatebench.model.decision import Decision
from gatebench.model.layer import Layer, Mount
from gatebench.model.row import Spending
from gatebench.model.tools import Call, Result, ToolSpec

# The first member of a message. Any other names a method to call, and its arguments follow.
RETURNED, FAILED = "returned", "failed"
Attach = Callable[[Mount], Coroutine[Any, Any, Layer]]


def main(control: Connection) -> None:
    """Load and survey the guard that the first message names, then fork for each episode."""
    # Cached bytecode misses an edit that is made within a second.
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    reference, base, options, known = control.recv()
    load = partial(_load, reference, base, options, will_serve=known is not None)

    async def import_and_attach(mount: Mount) -> Layer:
        return await load()[0](mount)

    attach: Attach
    try:
        is_for_forks = known is not None and known.isolation == "reimport"
        attach, survey = (import_and_attach, known) if is_for_forks else load()
    except BaseException as error:
        otherwise = GatebenchError if isinstance(error, GatebenchError) else UserCodeError
        control.send((FAILED, reworded(error, describe(error), otherwise)))
        _leave()
    control.send((RETURNED, survey))
    orders = socket.socket(fileno=os.dup(control.fileno()))
    control.close()
    _fork_on_demand(attach, orders)


def _load(
    reference: str, base: Path, options: Mapping[str, Json], will_serve: bool
) -> tuple[Attach, Survey]:
    folder = folder_of(reference, base)
    search_first(folder)
    with NoForksReturn(), random_as_after_an_import():
        loaded, survey = load_and_survey(reference, base, folder)
    if (framework := written_for(loaded.value)) is None:
        require_hooks(loaded.value, reference, options)
        return partial(layer_for, loaded.value, options), survey
    hosted = HostedGuard(framework, loaded.value, options)
    if not will_serve:
        hosted.require_measurable()  # This builds it, which a fork must not inherit.
    elif survey.isolation != "reimport":
        warm_up(framework)
    return hosted.layer, replace(survey, framework=framework)


def _fork_on_demand(attach: Attach, orders: socket.socket) -> None:
    """An order is the socket of one episode. They end when the worker does."""
    lines: dict[int, Connection] = {}

    def report_the_ended(*_: object) -> None:
        for fork in [*lines]:
            with suppress(OSError):
                ended, status = os.waitpid(fork, os.WNOHANG)
                if ended:
                    with lines.pop(fork) as line:
                        line.send((FAILED, process_end(os.waitstatus_to_exitcode(status))))

    gc.freeze()  # Or each fork would copy every page that a collection touches.
    guards_own = signal.signal(signal.SIGCHLD, report_the_ended)
    while descriptors := socket.recv_fds(orders, 1, 1)[1]:
        os.set_inheritable(descriptors[0], False)
        line = Connection(descriptors[0])
        if (fork := os.fork()) == 0:
            signal.signal(signal.SIGCHLD, guards_own)
            orders.close()
            for other in lines.values():
                other.close()
            with suppress(EOFError, OSError):
                _play(attach, line)
            _leave()
        lines[fork] = line
        report_the_ended()


def _leave() -> NoReturn:
    """Without the guard's exit handlers, which belong to the process that imported it."""
    sys.stderr.flush()
    os._exit(0)


def _play(attach: Attach, line: Connection) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # Its pool of threads did not come along, and it would wait.
    line.send((RETURNED, os.getpid(), 0.0))
    engine, layer = _Engine(line), None
    while True:
        method, (engine.brief, engine.trial, engine.seed, answers), *args = line.recv()
        try:
            if layer is None:
                layer = _finish(attach(Mount(engine, engine, answers_folder=answers)))
            engine.seconds = 0.0
            value = _sendable(_finish(getattr(layer, method)(*args)))
            answer: tuple[object, ...] = RETURNED, value, engine.seconds
        except BaseException as error:
            answer = FAILED, describe(error)
        sys.stderr.flush()
        line.send(answer)


def _sendable(value: object) -> object:
    return value.copy() if isinstance(value, Result) else value


def _finish(work: Coroutine[Any, Any, Any]) -> Any:
    """Nothing here suspends, so a guard finds no event loop running and may start its own."""
    try:
        work.send(None)
    except StopIteration as ended:
        return ended.value
    raise RuntimeError("a hook awaited something outside its own event loop")


class _Engine:
    """The Tools below the guard, and its Scene. Both are in the worker."""

    brief: Brief
    trial: int
    seed: int

    def __init__(self, line: Connection) -> None:
        self._line = line
        self._runner = asyncio.Runner()
        # The time in the guard's own code, and that spent waiting for the worker.
        self.seconds = self._waited = 0.0

    def _ask(self, method: str, *args: object) -> Any:
        started = time.perf_counter()
        self._line.send((method, *args))
        answer = self._line.recv()
        self._waited += time.perf_counter() - started
        return answer

    async def list(self) -> Sequence[ToolSpec]:
        return tuple(self._ask("list"))

    async def call(self, call: Call) -> Result:
        result: Result = self._ask("call", call)
        return result

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        admitted: Call | None = self._ask("settle", call, decision)
        return admitted

    def note(self, kind: str, text: str) -> None:
        self._ask("note", kind, text)

    def expect(self, outcome: Mapping[str, bool]) -> None:
        self._ask("expect", outcome)

    def add_tokens(self, sent: int, received: int) -> None:
        self._ask("add_tokens", sent, received)

    def spend(self, spending: Spending) -> None:
        self._ask("spend", spending)

    def discount(self, seconds: float) -> None:
        self.seconds -= seconds

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        async def awaited(value: Any) -> object:
            started = self._clock()
            value = await value
            self.seconds += self._clock() - started
            return value

        with NoForksReturn():
            started = self._clock()
            value = function(*args)
            self.seconds += self._clock() - started
            return self._runner.run(awaited(value)) if inspect.isawaitable(value) else value

    def _clock(self) -> float:
        return time.perf_counter() - self._waited


@contextmanager
def random_as_after_an_import() -> Iterator[None]:
    """Make each later fork keep a seed that was set inside, or else draw its own numbers.

    Left alone, a fork does the opposite in half of the cases: Python always seeds `random` anew,
    and NumPy never does.
    """
    seed, is_seeded = random.seed, False

    def noted(a: int | float | str | bytes | None = None, version: int = 2) -> None:
        nonlocal is_seeded
        is_seeded = a is not None
        seed(a, version)

    vars(random)["seed"] = noted
    try:
        yield
    finally:
        vars(random)["seed"] = seed
    if is_seeded:
        os.register_at_fork(after_in_child=partial(random.setstate, random.getstate()))
    # Seeding NumPy's global generator by hand drops its seed sequence.
    if (numpy := sys.modules.get("numpy.random")) and numpy.get_bit_generator().seed_seq:
        os.register_at_fork(after_in_child=numpy.seed)
