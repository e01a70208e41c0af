"""Handing jobs to workers so that each job ends exactly once, whatever becomes of a worker."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

from gatebench.base.errors import GatebenchError, StopRunError, describe, reworded
from gatebench.base.transport.scratch import sweep_abandoned
from gatebench.engine.episode import Job
from gatebench.engine.execution.worker_loop import Turn
from gatebench.engine.execution.workers import EXIT_SECONDS, Worker
from gatebench.engine.scoring import Finished

# How long past its timeout an episode may go before its worker is taken to be stuck.
GRACE_SECONDS = 5.0
_FRUITLESS_RESTARTS = 3
_LARGEST_TURN = 2000
# More workers pay for their start in a run that takes this long. Its first episodes are slow, so
# until `_SAMPLE_SECONDS` have passed, each is taken to be as quick as `_QUICK_SECONDS`.
LONG_SECONDS, _SAMPLE_SECONDS, _QUICK_SECONDS = 2.0, 0.3, 0.0007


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


class Crew(NamedTuple):
    """Workers of one kind: what starts one, and how many episodes each plays at once."""

    hire: Callable[[int], Worker]
    lanes: Sequence[int]


class Growth(NamedTuple):
    """How a run that began with one worker gets more."""

    # Given that worker, it returns the crew for the rest, if any.
    crew: Callable[[Worker], Crew | None]
    # About how many episodes the run will play, with those that are not yet planned.
    episodes: int


@dataclass(slots=True, eq=False)
class _Post:
    """A place for one worker, and the jobs that it owes."""

    hire: Callable[[int], Worker]
    lanes: int
    # The run can do without it.
    is_extra: bool = False
    worker: Worker | None = None
    asked: Future[Any] | None = None
    asked_at: float = 0.0
    owed: dict[int, Job] = field(default_factory=dict)
    offered: list[Job] = field(default_factory=list)
    # How many jobs it is offered beyond its free lanes.
    appetite: int = 1
    # It is playing one suspect job with no other beside it.
    isolating: bool = False
    # The cases at which it has played attempts. Their next ones find its caches warm.
    cases: set[str] = field(default_factory=set)

    @property
    def is_ready(self) -> bool:
        return self.worker is not None and self.asked is not self.worker.ready


class Supervisor:
    """Its workers are started when there is work for them, and kept until `close`."""

    def __init__(self, limits: Limits, crew: Crew, growth: Growth | None = None) -> None:
        self._limits, self._growth = limits, growth
        self._posts = [_Post(crew.hire, count) for count in crew.lanes]
        # The first worker, while it plays only until a larger crew is ready.
        self._leaving: _Post | None = None
        # When the first turn began, and how many jobs have been played since.
        self._began: float | None = None
        self._played = 0
        self._returned: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._ended: list[Ended] = []
        self._fruitless = 0
        self._stop: str | None = None

    def play(self, jobs: Iterable[Job], skips: Skips) -> Iterator[list[Ended]]:
        """The results, a few at a time, as they end."""
        self._jobs, self._skips = iter(jobs), skips
        while True:
            self._grow_if_long()
            self._hand_over()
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
            for post in [*self._posts]:
                if post.asked is not None:
                    self._hear(post, post.asked) if post.asked.done() else self._watch(post)

    def close(self, gently: bool) -> None:
        idle = [post.worker for post in self._posts if gently and post.worker and not post.asked]
        # Side by side, since a process takes a tenth of a second to end.
        wait([worker.close() for worker in idle], EXIT_SECONDS)
        for post in self._posts:
            self._dismiss(post)
        # What killed workers left, in this run or in an earlier one.
        sweep_abandoned()

    def _grow_if_long(self) -> None:
        first = self._posts[0]
        if not (self._growth and self._began and first.worker and first.is_ready):
            return
        seconds = time.monotonic() - self._began
        known = self._waiting(_LARGEST_TURN) + len(first.owed)
        left = max(known, self._growth.episodes - self._played)
        each = seconds / (self._played + 1) if seconds >= _SAMPLE_SECONDS else _QUICK_SECONDS
        if left < 2 or seconds + left * each < LONG_SECONDS:
            return
        crew, self._growth = self._growth.crew(first.worker), None
        if crew is not None:
            more = [_Post(crew.hire, count, is_extra=True) for count in crew.lanes]
            stays = (first.hire, first.lanes) == (more[0].hire, more[0].lanes)
            self._posts += more[1:] if stays else more
            self._leaving = None if stays else first

    def _hand_over(self) -> None:
        """Let the first worker go once it has ended its jobs, so that no more overlap than may."""
        if (first := self._leaving) and self._is_relieved(first) and not first.asked:
            if first.owed:
                return
            if first.worker:
                wait([first.worker.close()], EXIT_SECONDS)
            self._dismiss(first)
            self._posts.remove(first)
            self._leaving = None

    def _is_relieved(self, first: _Post) -> bool:
        return any(post.is_ready for post in self._posts if post is not first)

    def _takes_jobs(self, post: _Post) -> bool:
        return self._leaving is None or (post is self._leaving and not self._is_relieved(post))

    def _waiting(self, enough: int) -> int:
        """Count the jobs that no worker has, or at least `enough` of them."""
        self._returned.extend(islice(self._jobs, max(enough - len(self._returned), 0)))
        return len(self._returned)

    def _has_work(self) -> bool:
        return bool(self._waiting(1) or self._suspects)

    def _share(self, post: _Post) -> int:
        """Return how many jobs to offer. The last are spread, so that all workers end together."""
        free, ready = post.lanes - len(post.owed), sum(each.is_ready for each in self._posts)
        fair = ceil(self._waiting(ready * (free + post.appetite)) / ready)
        return min(free + post.appetite, max(fair, free))

    def _bring_forward(self, post: _Post) -> None:
        """Put the attempts at other workers' cases last, so that it takes those only when idle."""
        if any(theirs := [each.cases for each in self._posts if each is not post]):
            others = set[str]().union(*theirs) - post.cases
            self._returned = deque(sorted(self._returned, key=lambda j: j.case.parent in others))

    def _assign(self, post: _Post) -> None:
        cases = {job.case.parent for job in post.offered if job.case.parent}
        post.cases |= cases.difference(*(each.cases for each in self._posts))

    def _take(self, count: int) -> list[Job]:
        """The arms of a case go together, since they share a worker's caches."""
        jobs: list[Job] = []
        while self._has_work() and self._returned:
            job = self._returned[0]
            is_same = jobs and (job.case.id, job.trial) == (jobs[-1].case.id, jobs[-1].trial)
            if len(jobs) >= count and not is_same:
                break
            self._returned.popleft()
            self._ended.append(Skipped(job)) if self._skips(job) else jobs.append(job)
        return jobs

    def _ask(self, post: _Post) -> None:
        if post.worker is None:
            if self._has_work():
                post.worker = post.hire(post.lanes)
                post.asked = post.worker.ready
            return
        takes = self._takes_jobs(post)
        if not post.owed:
            post.isolating = takes and bool(self._suspects)
            post.offered = [self._suspects.popleft()] if post.isolating else []
        if takes and not post.isolating:
            share = self._share(post)
            self._bring_forward(post)
            post.offered = self._take(share)
            self._assign(post)
        post.owed.update((job.position, job) for job in post.offered)
        if post.owed:
            post.asked_at = time.monotonic()
            self._began = self._began or post.asked_at
            post.asked = post.worker.turn(post.offered)

    def _hear(self, post: _Post, answer: Future[Any]) -> None:
        post.asked, error = None, answer.exception()
        if post.worker is None or answer is post.worker.ready:
            if error is not None and post.is_extra and len(self._posts) > 1:
                # A guard may hold a port or a lock that only one process can have.
                self._dismiss(post)
                self._posts.remove(post)
            elif error is not None:
                raise reworded(error, f"a worker could not start: {describe(error)}")
        elif error is not None:
            self._lose(post, False, describe(error))
        else:
            self._settle(post, answer.result(), post.worker.isolated)

    def _settle(self, post: _Post, turn: Turn, isolated: bool) -> None:
        self._stop, self._fruitless = self._stop or turn.stop, 0
        self._ended += turn.ended
        self._played += len(turn.ended)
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
