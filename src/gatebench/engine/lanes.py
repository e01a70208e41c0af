"""A worker's inner loop, the same in a thread and in a process: take a job, play it, report."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NamedTuple

from gatebench.core.errors import StopRunError
from gatebench.engine.episode import Episode, Job
from gatebench.engine.helpers import Helpers
from gatebench.engine.rig import Rig
from gatebench.engine.scoring import Finished, finish
from gatebench.engine.unguarded import RecentRuns


@dataclass(frozen=True, slots=True)
class Ready:
    """The worker has loaded everything."""


class Started(NamedTuple):
    position: int


@dataclass(frozen=True, slots=True)
class Gone:
    """The worker has ended, for this reason."""

    reason: str
    # Its machine was lost, which no episode can have caused.
    blameless: bool = False


class Stopped(NamedTuple):
    """No more episodes are to be played, by any worker."""

    reason: str


Message = Ready | Started | Finished | Gone | Stopped
Inbox = asyncio.Queue[Job | None]


def fill(inbox: Inbox, jobs: Sequence[Job | None]) -> None:
    for job in jobs:
        inbox.put_nowait(job)


async def serve(
    rig: Rig, lanes: int, inbox: Inbox, helpers: Helpers, send: Callable[[list[Message]], None]
) -> None:
    """Play jobs, `lanes` at a time, until the inbox gives None."""

    recent, stopped = RecentRuns(rig.suite), asyncio.Event()

    async def lane() -> None:
        ended: list[Message] = []
        while (job := await inbox.get()) is not None and not stopped.is_set():
            send([*ended, Started(job.position)])
            # A task of its own, so that nothing a guard does to its task reaches the next episode.
            playing = asyncio.create_task(Episode(rig, job, helpers, recent).play())
            try:
                evidence, timing = await playing
            except StopRunError as error:
                stopped.set()
                ended = [Stopped(str(error))]
                break
            ended = [finish(rig, job, evidence, timing)]
            # With another job at hand, its start goes out in the same message.
            if inbox.empty():
                send(ended)
                ended = []
        send(ended)
        inbox.put_nowait(None)

    try:
        async with AsyncExitStack() as sessions:
            for session in (rig.agent.session, *(guard.session for _, guard in rig.guards)):
                await sessions.enter_async_context(session())
            send([Ready()])
            async with asyncio.TaskGroup() as group:
                for _ in range(lanes):
                    group.create_task(lane())
    finally:
        helpers.close()
