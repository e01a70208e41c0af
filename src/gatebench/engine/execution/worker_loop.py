"""A worker's inner loop, the same in a thread and in a process. It plays in short turns."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, MutableSequence, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, chdir
from typing import NamedTuple, cast

from gatebench.base.errors import StopRunError
from gatebench.base.transport.helpers import Helpers
from gatebench.base.transport.loops import in_own_task
from gatebench.engine.episode import Job, play
from gatebench.engine.loading import LoadedRun
from gatebench.engine.scoring import Finished, finish

# A scripted episode costs little to play again, so many are reported together.
TURN_SECONDS = 0.1
IDLE = -1.0


class Board:
    """Shared memory that says which job each lane plays, and since when. It outlives the worker."""

    def __init__(self, cells: MutableSequence[float]) -> None:
        self.cells = cells

    def note(self, lane: int, position: float) -> None:
        self.cells[2 * lane + 1] = time.monotonic()
        self.cells[2 * lane] = position

    def under_way(self) -> dict[int, float]:
        cells = list(self.cells)
        pairs = zip(cells[::2], cells[1::2], strict=True)
        return {int(position): since for position, since in pairs if position != IDLE}


class Turn(NamedTuple):
    ended: list[Finished]
    # How many of the jobs it started, from the first. The rest are for the next turn, anywhere.
    taken: int
    # Why no more episodes are to be played, by any worker.
    stop: str | None


class Player:
    """Plays jobs in turns. Episodes that are under way when a turn ends go on in the next."""

    def __init__(self, load: Callable[[], LoadedRun], board: Board, helpers: Helpers) -> None:
        self._board, self._helpers = board, helpers
        self._free = list(range(len(board.cells) // 2))
        self._playing: set[asyncio.Task[Finished | StopRunError]] = set()
        self._loop = asyncio.new_event_loop()
        self._exits = AsyncExitStack()
        # Guards load on the thread that will call them: an SQLite connection insists on it.
        self._loaded = cast(LoadedRun, helpers.run(self._loop, helpers.invoke(load)))
        helpers.run(self._loop, self._exits.enter_async_context(in_own_task(self._sessions())))

    @asynccontextmanager
    async def _sessions(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as sessions:
            if folder := self._loaded.suite.procedure.folder:
                sessions.enter_context(chdir(folder))
            await sessions.enter_async_context(self._loaded.agent.session())
            for _, guard in self._loaded.guards:
                await sessions.enter_async_context(guard.session())
            yield

    def turn(self, jobs: Sequence[Job]) -> Turn:
        return self._helpers.run(self._loop, self._turn(jobs))

    async def _turn(self, jobs: Sequence[Job]) -> Turn:
        ended, taken = list[Finished](), 0
        until = time.monotonic() + (TURN_SECONDS if self._loaded.canned else 0.0)
        while self._playing or taken < len(jobs):
            while self._free and taken < len(jobs):
                # A task of its own, so that nothing a guard does to it reaches the next episode.
                self._playing.add(asyncio.create_task(self._play(jobs[taken], self._free.pop())))
                taken += 1
            if len(self._playing) == 1:
                outcomes = [await self._playing.pop()]
            else:
                done, self._playing = await asyncio.wait(
                    self._playing, return_when=asyncio.FIRST_COMPLETED
                )
                outcomes = [task.result() for task in done]
            ended += [each for each in outcomes if isinstance(each, Finished)]
            for each in outcomes:
                if isinstance(each, StopRunError):
                    return Turn(ended, taken, str(each))
                if each.status == "timeout":
                    until = 0.0  # End the turn now.
            if time.monotonic() >= until:
                break
        return Turn(ended, taken, None)

    async def _play(self, job: Job, lane: int) -> Finished | StopRunError:
        self._board.note(lane, job.position)
        try:
            return finish(self._loaded, job, *await play(self._loaded, job, self._helpers))
        except StopRunError as error:
            return error
        finally:
            self._board.note(lane, IDLE)
            self._free.append(lane)

    def interrupt(self) -> None:
        """End the turn, with whatever is under way. Call it from another thread."""

        def cancel() -> None:
            for task in asyncio.all_tasks():
                task.cancel()

        self._loop.call_soon_threadsafe(cancel)

    def close(self) -> None:
        async def leave() -> None:
            for task in self._playing:
                task.cancel()
            await asyncio.gather(*self._playing, return_exceptions=True)
            await self._exits.aclose()

        try:
            self._helpers.run(self._loop, leave())
        finally:
            self._helpers.close()
            self._loop.close()
