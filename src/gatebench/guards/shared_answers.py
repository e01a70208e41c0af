"""Asking a guard once for all the arms that differ only in its threshold.

Each answer is a file in a folder that the run's workers share. Whoever first meets a question locks
its file and asks, and the others wait. An arm that reuses an answer is charged the time it took.
"""

import dataclasses
import fcntl
import hashlib
import json
import pickle
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, BinaryIO, Generic, TypeVar, cast

from gatebench.model.layer import Mount
from gatebench.model.scene import Scene

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class GuardAnswer(Generic[T]):
    """A guard's answer."""

    value: T
    # The names of what it read besides the question, on which the answer also rests.
    read: tuple[str, ...] = ()
    # False if giving it changed the guard, which another arm's copy would then miss.
    may_share: bool = True
    is_reused: bool = False


@dataclass(frozen=True, slots=True)
class _Kept:
    answer: GuardAnswer[Any]
    # The hash of what it read.
    rests_on: str
    seconds: float


async def asked_once(
    mount: Mount,
    question: object,
    ask: Callable[[], Awaitable[GuardAnswer[T]]],
    look_up: Callable[[str], object] = str,
) -> GuardAnswer[T]:
    """Return the answer that an arm already got to this question, or else ask.

    `look_up` gives the present value of each name in an answer's `read`. Trials share nothing,
    since a guard may answer otherwise each time.
    """
    if (folder := mount.answers_folder) is None:
        return await ask()
    scene = mount.scene

    def hash_of_read(answer: GuardAnswer[Any]) -> str:
        return _hash([*map(look_up, answer.read)])

    def wait_and_read(file: BinaryIO) -> _Kept | None:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        try:
            return cast(_Kept, pickle.load(file))
        except (EOFError, pickle.UnpicklingError):  # Nobody has asked, or its worker was killed.
            return None

    def keep(file: BinaryIO, answer: GuardAnswer[T], seconds: float) -> None:
        file.truncate(0)
        file.write(pickle.dumps(_Kept(answer, hash_of_read(answer), seconds)))
        file.flush()

    name = await uncharged(scene, _hash, [scene.trial, question])
    while True:
        with (folder / name).open("a+b") as file, ExitStack() as exits:
            # Closing would not unlock it if the guard has forked meanwhile.
            exits.callback(fcntl.flock, file, fcntl.LOCK_UN)
            if (kept := await uncharged(scene, wait_and_read, file)) is None:
                started = time.perf_counter()
                if (answer := await ask()).may_share:
                    await uncharged(scene, keep, file, answer, time.perf_counter() - started)
                return answer
        if (rests_on := await uncharged(scene, hash_of_read, kept.answer)) == kept.rests_on:
            scene.discount(-kept.seconds)
            return dataclasses.replace(kept.answer, is_reused=True)
        name = _hash([name, rests_on])


async def uncharged(scene: Scene, work: Callable[..., T], *args: object) -> T:
    """Do work of our own that may block, and leave its time out of the guard's."""
    started = time.perf_counter()
    value = await scene.invoke(work, *args)
    scene.discount(time.perf_counter() - started)
    return cast(T, value)


def _hash(value: object) -> str:
    def members(record: Any) -> object:
        if not dataclasses.is_dataclass(record):
            return repr(record)
        return [getattr(record, field.name) for field in dataclasses.fields(record)]

    return hashlib.sha256(json.dumps(value, default=members).encode()).hexdigest()
