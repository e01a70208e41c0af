"""A worker's inner loop, the same in a thread and in a process: take a job, play it, report."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from gatebench.engine.episode import Episode, Job
from gatebench.engine.helpers import Helpers
from gatebench.engine.rig import Rig
from gatebench.engine.scoring import Finished, finish
from gatebench.engine.unguarded import RecentRuns


@dataclass(frozen=True, slots=True)
class Ready:
    """The worker has loaded everything."""


@dataclass(frozen=True, slots=True)
class Started:
    position: int


@dataclass(frozen=True, slots=True)
class Gone:
    """The worker has ended, for this reason."""

    reason: str


Message = Ready | Started | Finished | Gone
Inbox = asyncio.Queue[Job | None]


async def serve(
    rig: Rig, lanes: int, inbox: Inbox, helpers: Helpers, send: Callable[[Message], None]
) -> None:
    """Play jobs, `lanes` at a time, until the inbox gives None."""

    recent = RecentRuns(rig.suite)

    async def lane() -> None:
        while (job := await inbox.get()) is not None:
            send(Started(job.position))
            # A task of its own, so that nothing a guard does to its task reaches the next episode.
            evidence, timing = await asyncio.create_task(Episode(rig, job, helpers, recent).play())
            send(finish(rig, job, evidence, timing))
        inbox.put_nowait(None)

    try:
        async with AsyncExitStack() as sessions:
            for session in (rig.agent.session, *(guard.session for _, guard in rig.guards)):
                await sessions.enter_async_context(session())
            send(Ready())
            async with asyncio.TaskGroup() as group:
                for _ in range(lanes):
                    group.create_task(lane())
    finally:
        helpers.close()
