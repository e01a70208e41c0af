"""Handing jobs to workers so that each job ends exactly once, whatever becomes of a worker."""

import itertools
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from gatebench.core.errors import GatebenchError, StopRunError
from gatebench.core.evidence import Evidence, Status
from gatebench.core.row import Timing
from gatebench.engine.episode import Job
from gatebench.engine.lanes import Gone, Message, Started, Stopped
from gatebench.engine.pools import Pool
from gatebench.engine.rig import Rig
from gatebench.engine.scoring import Finished, finish
from gatebench.engine.workers import Events, Worker
from gatebench.transport.marks import marking_children

# How long past its timeout an episode may go before its worker is taken to be stuck.
GRACE_SECONDS = 5.0
# How long a worker's machine may leave us unanswered: before it is in doubt, and before it is lost.
_DOUBTFUL_SILENCE, LOST_AFTER_SILENCE = 2.0, 20.0
_FRUITLESS_RESTARTS = 3
_MOST_AHEAD = 2000

Deliver = Callable[[Sequence[Finished]], None]


@dataclass(slots=True)
class _Post:
    """A worker, and the jobs that it owes."""

    worker: Worker
    owed: dict[int, Job] = field(default_factory=dict)
    started: dict[int, float] = field(default_factory=dict)
    heard: float | None = None
    # It is playing one suspect job with no other beside it.
    isolating: bool = False
    # When each of its latest episodes ended.
    ends: deque[float] = field(default_factory=deque)

    def pace(self, now: float) -> int:
        """How many episodes it plays in the time that is kept ahead of it."""
        while self.ends and self.ends[0] < now - self.worker.seconds_ahead:
            self.ends.popleft()
        return min(len(self.ends), _MOST_AHEAD)


def execute(rig: Rig, jobs: Iterable[Job], pool: Pool, deliver: Deliver) -> None:
    """Play every job and pass the results to `deliver`, a few at a time, as they end."""
    with redirect_stdout(sys.stderr), marking_children():
        _Supervisor(rig, jobs, pool, deliver).run()


class _Supervisor:
    def __init__(self, rig: Rig, jobs: Iterable[Job], pool: Pool, deliver: Deliver) -> None:
        self._rig = rig
        self._pool = pool
        self._deliver = deliver
        self._events: Events = SimpleQueue()
        # The arms of a case go to one worker together, since they share its caches.
        self._batches = (
            list(batch)
            for _, batch in itertools.groupby(jobs, lambda job: (job.case.id, job.trial))
        )
        self._returned: deque[list[Job]] = deque()
        self._suspects: deque[Job] = deque()
        self._posts: dict[Worker, _Post] = {}
        self._ended: list[Finished] = []
        self._fruitless = 0
        self._stop: str | None = None

    def run(self) -> None:
        try:
            while self._feed():
                self._listen(wait=0.1)
                self._remove_stuck()
                self._hand_over()
                if self._stop is not None:
                    raise StopRunError(self._stop)
            for worker in self._posts:
                worker.close()
        except KeyboardInterrupt:
            # What has ended may have been paid for.
            self._listen(wait=0)
            self._hand_over()
            raise
        finally:
            for worker in self._posts:
                worker.kill()

    def _listen(self, wait: float) -> None:
        with suppress(Empty):
            heard = [self._events.get(timeout=wait)]
            heard += [self._events.get() for _ in range(self._events.qsize())]
            for worker, messages in heard:
                for message in messages:
                    self._handle(worker, message)

    def _hand_over(self) -> None:
        ended, self._ended = self._ended, []
        if ended:
            self._deliver(ended)

    def _next_batch(self) -> list[Job] | None:
        return self._returned.popleft() if self._returned else next(self._batches, None)

    def _has_unassigned(self) -> bool:
        if not self._returned and (batch := self._next_batch()):
            self._returned.append(batch)
        return bool(self._returned or self._suspects)

    def _feed(self) -> bool:
        """Keep each worker a little ahead. False once nothing is left."""
        while self._has_unassigned() and (worker := self._pool.hire(self._events)):
            self._posts[worker] = _Post(worker)
            self._top_up(self._posts[worker], 1)
        for post in self._posts.values():
            # Until it has loaded everything, others may do the rest sooner.
            if post.heard is not None:
                least, pace = post.worker.lanes + len(self._rig.arms), post.pace(time.monotonic())
                if len(post.owed) < least + pace:
                    self._top_up(post, least + 2 * pace)
        return self._has_unassigned() or any(post.owed for post in self._posts.values())

    def _top_up(self, post: _Post, wanted: int) -> None:
        jobs: list[Job] = []
        if not post.owed:
            post.isolating = bool(self._suspects)
            jobs += [self._suspects.popleft()] if post.isolating else []
            post.heard = post.heard and time.monotonic()
        while not post.isolating and len(post.owed) + len(jobs) < wanted:
            if (batch := self._next_batch()) is None:
                break
            jobs += batch
        if jobs:
            post.owed.update((job.position, job) for job in jobs)
            post.worker.submit(jobs)

    def _handle(self, worker: Worker, message: Message) -> None:
        if isinstance(message, Stopped):
            self._stop = self._stop or message.reason
        # A worker that is told to stop goes, and that is no episode's fault.
        if (post := self._posts.get(worker)) is None or (self._stop and isinstance(message, Gone)):
            return
        if isinstance(message, Gone):
            if message.blameless:
                self._lose_machine(post, message.reason)
            elif post.heard is None:
                raise GatebenchError(f"a worker could not start: {message.reason}")
            else:
                self._lose(post, None, message.reason)
            return
        post.heard = time.monotonic()
        if isinstance(message, Started):
            post.started[message.position] = post.heard
        elif isinstance(message, Finished):
            self._ended.append(message)
            post.owed.pop(message.position, None)
            post.started.pop(message.position, None)
            post.ends.append(post.heard)
            self._fruitless = 0
            # A guard that was given up on may still spin, or hold a lock that the next call needs.
            if message.status == "timeout" and self._rig.canned and worker.isolated:
                self._dismiss(post)

    def _remove_stuck(self) -> None:
        overdue = time.monotonic() - self._rig.timeout - GRACE_SECONDS
        for post in list(self._posts.values()):
            since, silence = min(post.started.values(), default=post.heard), post.worker.silence
            if silence > LOST_AFTER_SILENCE:
                self._lose_machine(post, f"no answer for {LOST_AFTER_SILENCE:g} s")
            elif not self._events.empty() or silence > _DOUBTFUL_SILENCE:
                continue
            elif post.owed and since is not None and since < overdue:
                reason = f"no end after {self._rig.timeout:g} s, and it could not be interrupted"
                self._lose(post, "timeout", reason)

    def _lose_machine(self, post: _Post, reason: str) -> None:
        """No episode is at fault, so each is played again."""
        print(
            f"warning: a worker was lost, and others take its episodes: {reason}", file=sys.stderr
        )
        if post.isolating:
            self._suspects.extend(post.owed.values())
            post.owed.clear()
        self._dismiss(post)
        if post.heard is None and not self._posts:
            self._note_fruitless(reason)

    def _lose(self, post: _Post, status: Status | None, reason: str) -> None:
        """Blame the job that was under way. Where that is in doubt, play each again alone."""
        under_way = [post.owed.pop(position) for position in post.started]
        self._dismiss(post)
        # A guard's leftover thread can strike during an episode that has no such guard.
        suspected = post.isolating or all(self._has_foreign_guard(job) for job in under_way)
        if len(under_way) == 1 and (suspected or not self._rig.canned):
            self._ended.append(self._failed(under_way[0], status, reason))
        elif under_way:
            self._suspects.extend(under_way)
        else:
            self._note_fruitless(reason)

    def _note_fruitless(self, reason: str) -> None:
        self._fruitless += 1
        if self._fruitless > _FRUITLESS_RESTARTS:
            raise GatebenchError(f"workers keep failing between episodes: {reason}")

    def _dismiss(self, post: _Post) -> None:
        del self._posts[post.worker]
        post.worker.kill()
        self._pool.release(post.worker)
        if post.owed:
            self._returned.appendleft(list(post.owed.values()))

    def _has_foreign_guard(self, job: Job) -> bool:
        return any(guard.foreign for _, guard in self._rig.arms[job.arm])

    def _failed(self, job: Job, status: Status | None, reason: str) -> Finished:
        if status is None:
            status = "agent_error" if self._rig.agent.foreign else "harness_error"
            if self._has_foreign_guard(job):
                status = "guard_error"
            reason = f"the worker was lost during this episode: {reason}"
        evidence = Evidence(job.episode, status, reason)
        return finish(self._rig, job, evidence, Timing(job.episode, job.arm))
