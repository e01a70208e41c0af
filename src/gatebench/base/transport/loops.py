"""Event-loop plumbing that several packages need."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also from where a loop is already running, as in a notebook."""
    return outside_any_loop(lambda: asyncio.run(coroutine))


def outside_any_loop(function: Callable[[], T]) -> T:
    if not _inside_event_loop():
        return function()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(copy_context().run, function).result()


def _inside_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


@asynccontextmanager
async def in_own_task(context: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
    """Hold a context open in another task, so that a task group inside it cannot cancel ours."""
    entered: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    release = asyncio.Event()

    async def hold() -> None:
        async with context as value:
            entered.set_result(value)
            await release.wait()

    holder = asyncio.create_task(hold())
    try:
        either: list[asyncio.Future[Any]] = [entered, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not entered.done():
            await holder
        yield entered.result()
    finally:
        release.set()
        if not entered.done():
            holder.cancel()
        # A failure after entry has already shown in the calls that it broke.
        await asyncio.gather(holder, return_exceptions=True)
