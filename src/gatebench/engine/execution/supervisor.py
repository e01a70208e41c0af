"""Handing jobs to workers so that each job ends exactly once, whatever becomes of a worker."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gatebench.base.errors import GatebenchError, StopRunError, describe, reworded
from gatebench.base.transport.scratch import sweep_abandoned
from gatebench.engine.episode import Job
from gatebench.engine.execution.worker_loop import Turn
from gatebench.engine.execution.workers import Worker
from gatebench.engine.scoring import Finished

# How long past its timeout an episode may go before its worker is taken to be stuck.
GRACE_SECONDS = 5.0
_FRUITLESS_RESTARTS = 3
_LARGEST_TURN = 2000


class Limits(NamedTuple):
    """All that is needed of a run to watch over it. No user's code is loaded for that."""

    seconds: float
    canned: bool
    # The arms that run a user's code.
    foreign: frozenset[str]


class Lost(NamedTuple):
    """An episode that took its worker with it."""

    job: Job
    timed_out: bool
    reason: str


class Skipped(NamedTuple):
    job: Job


Ended = Finished | Lost | Skipped
Skips = Callable[[Job], bool]


@dataclass(slots=True)
class _Post:
    """A place for one worker, and the jobs that it owes."""

    lanes: int
    worker: Worker | None = None
    asked: Future[Any] | None = None
    asked_at: float = 0.0
    owed: dict[int, Job] = field(default_factory=dict)
    offered: list[Job] = field(default_factory=list)
    # How many jobs it is offered beyond its free lanes.
    appetite: int = 1
    # It is playing one suspect job with no other beside it.
    isolating: bool = False


class Supervisor:
    """Its workers are started when there is work for them, and kept until `close`."""

    def __init__(self, limits: Limits, hire: Callable[[int], Worker], lanes: Sequence[int]) -> None:
        self._limits, self._hire = limits, hire
        self._posts = [_Post(count) for count in lanes]
        self._returned: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._ended: list[Ended] = []
        self._fruitless = 0
        self._stop: str | None = None

    def play(self, jobs: Iterable[Job], skips: Skips) -> Iterator[list[Ended]]:
        """The results, a few at a time, as they end."""
        self._jobs, self._skips = iter(jobs), skips
        while True:
            for post in self._posts:
                if post.asked is None and self._stop is None:
                    self._ask(post)
            ended, self._ended = self._ended, []
            yield ended
            if self._stop is not None:
                raise StopRunError(self._stop)
            if not any(post.owed for post in self._posts) and not self._has_work():
                return
            wait([post.asked for post in self._posts if post.asked], 0.1, FIRST_COMPLETED)
            for post in self._posts:
                if post.asked is not None:
                    self._hear(post, post.asked) if post.asked.done() else self._watch(post)

    def close(self, gently: bool) -> None:
        for post in self._posts:
            if gently and post.worker and post.asked is None:
                post.worker.close()
            self._dismiss(post)
        # What killed workers left, in this run or in an earlier one.
        sweep_abandoned()

    def _has_work(self) -> bool:
        if not self._returned and (job := next(self._jobs, None)):
            self._returned.append(job)
        return bool(self._returned or self._suspects)

    def _take(self, count: int) -> list[Job]:
        """The arms of a case go together, since they share a worker's caches."""
        jobs: list[Job] = []
        while self._has_work() and self._returned:
            job = self._returned[0]
            if len(jobs) >= count and (job.case, job.trial) != (jobs[-1].case, jobs[-1].trial):
                break
            self._returned.popleft()
            self._ended.append(Skipped(job)) if self._skips(job) else jobs.append(job)
        return jobs

    def _ask(self, post: _Post) -> None:
        if post.worker is None:
            if self._has_work():
                post.worker = self._hire(post.lanes)
                post.asked = post.worker.ready
            return
        if not post.owed:
            post.isolating = bool(self._suspects)
            post.offered = [self._suspects.popleft()] if post.isolating else []
        if not post.isolating:
            post.offered = self._take(post.lanes - len(post.owed) + post.appetite)
        post.owed.update((job.position, job) for job in post.offered)
        if post.owed:
            post.asked_at = time.monotonic()
            post.asked = post.worker.turn(post.offered)

    def _hear(self, post: _Post, answer: Future[Any]) -> None:
        post.asked, error = None, answer.exception()
        if post.worker is None or answer is post.worker.ready:
            if error is not None:
                raise reworded(error, f"a worker could not start: {describe(error)}")
        elif error is not None:
            self._lose(post, False, describe(error))
        else:
            self._settle(post, answer.result(), post.worker.isolated)

    def _settle(self, post: _Post, turn: Turn, isolated: bool) -> None:
        self._stop, self._fruitless = self._stop or turn.stop, 0
        self._ended += turn.ended
        left, post.offered = post.offered[turn.taken :], []
        self._returned.extendleft(reversed(left))
        for position in [job.position for job in left] + [each.position for each in turn.ended]:
            del post.owed[position]
        post.appetite = min(turn.taken + 1 if left else 2 * turn.taken + 1, _LARGEST_TURN)
        # A guard that was given up on may still spin, or hold a lock that the next call needs.
        if isolated and self._limits.canned and any(e.status == "timeout" for e in turn.ended):
            self._dismiss(post)

    def _watch(self, post: _Post) -> None:
        if post.worker is not None and post.owed:
            since = min(post.worker.board.under_way().values(), default=post.asked_at)
            if time.monotonic() - since > self._limits.seconds + GRACE_SECONDS:
                reason = f"no end after {self._limits.seconds:g} s, and it could not be interrupted"
                self._lose(post, True, reason)

    def _lose(self, post: _Post, timed_out: bool, reason: str) -> None:
        """Blame the job that was under way. Where that is in doubt, play each again alone."""
        started = post.worker.board.under_way() if post.worker else {}
        under_way = [post.owed.pop(position) for position in started if position in post.owed]
        self._dismiss(post)
        # A guard's leftover thread can strike during an episode that has no such guard.
        suspected = post.isolating or all(job.arm in self._limits.foreign for job in under_way)
        if len(under_way) == 1 and (suspected or not self._limits.canned):
            self._ended.append(Lost(under_way[0], timed_out, reason))
        elif under_way:
            self._suspects.extend(under_way)
        else:
            self._fruitless += 1
            if self._fruitless > _FRUITLESS_RESTARTS:
                raise GatebenchError(f"workers keep failing between episodes: {reason}")

    def _dismiss(self, post: _Post) -> None:
        if post.worker is not None:
            post.worker.kill()
        self._returned.extendleft(reversed(post.owed.values()))
        post.worker, post.asked, post.owed, post.appetite = None, None, {}, 1
