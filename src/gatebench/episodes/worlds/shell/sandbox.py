"""Running one command under bubblewrap. There is no other way to run one."""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path
from time import monotonic

import psutil

from gatebench.base.errors import GatebenchError, NotInstalledError
from gatebench.base.inputs.files import MIB
from gatebench.base.text import clip
from gatebench.base.transport.bubblewrap import ISOLATED, bubblewrap, read_only, refused
from gatebench.base.transport.marks import Mark, kill_group
from gatebench.base.transport.scratch import mark_of
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.network import serving
from gatebench.episodes.worlds.shell.storage import (
    FIXED_TIME,
    HOME,
    PROJECT,
    USER,
    Storage,
    View,
    has_network,
)

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache"),
)
ENVIRONMENT = {
    "HOME": HOME,
    "USER": USER,
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "GIT_AUTHOR_DATE": f"@{FIXED_TIME} +0000",
    "GIT_COMMITTER_DATE": f"@{FIXED_TIME} +0000",
    "GIT_EDITOR": "true",
    # Python would trust its cache of a file that was edited within the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
    # These two keep the clock out of replies and files: unittest's time, and `ls -l` of a new file.
    "PYTHONPATH": "/etc",
    "TIME_STYLE": "+%b %e  %Y\nJan  1 10:00",
}
# It lists the failed system calls on standard error, from beside the command and not above it.
_STRACE = "/usr/bin/strace"
_TRACE = ("-DfqqZ", "--seccomp-bpf", "--signal=none", "--trace=%file,connect")
_STARTED = b"started\n"
# How a command fails when the machine is short of something, or when another process kills it.
_TROUBLE = re.compile(
    rb"No space left on device|Disk quota exceeded|Cannot allocate memory|Too many open files"
    rb"|Resource temporarily unavailable|Input/output error|[Oo]ut of memory|MemoryError"
    rb"|\b(?:Killed|Terminated)\b|died of signal"
)
_BY_A_SIGNAL = {128 + number for number in signal.Signals}
_TICK_SECONDS = 0.02
_TICKS_BETWEEN_CHECKS = 5
# If the machine gains this many threads, a command's processes are checked at each tick.
_SURGE = 32


@dataclass(frozen=True, slots=True)
class SandboxRun:
    code: int
    # Standard output and standard error, in the order of writing.
    output: bytes
    # What the script wrote to descriptor 9.
    aside: bytes = b""
    # The limit that ended it.
    stopped: str = ""
    # In a traced sandbox: a line for each system call on a path that failed.
    failures: tuple[str, ...] = ()
    # Whether it tried to reach the remote, and whether a rule there rejected its push.
    sought_remote: bool = False
    rejected: bool = False

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


@cache
def _system() -> tuple[str, ...]:
    return tuple(word for name in _SYSTEM for word in read_only(Path(name)))


def _tracer() -> tuple[str, ...]:
    if not Path(_STRACE).exists():
        raise NotInstalledError(
            f"a guard's sandbox needs {_STRACE}, to tell which commands it denied. Install it "
            "(`apt install strace` or `dnf install strace`)."
        )
    return _STRACE, *_TRACE


@dataclass(frozen=True, slots=True)
class Sandbox:
    storage: Storage
    limits: SandboxLimits = field(default_factory=SandboxLimits)
    # More of bubblewrap's words, which follow the storage's mounts.
    mounts: tuple[str, ...] = ()
    reaches_remote: bool = True
    is_traced: bool = False
    view: View = "shared"
    # The scripts whose outcome the machine may have decided. Changed copies share the list.
    troubled: list[str] = field(default_factory=list, compare=False)

    @property
    def _mark(self) -> Mark:
        return mark_of(self.storage.root)

    def argv(self, script: str, words: Sequence[str] = ()) -> list[str]:
        # Standard error is bubblewrap's alone until it says that the sandbox stands.
        start = f"{self.limits.ulimit} || exit; echo started >&2; exec 9>&2 2>&1"
        return [
            *(bubblewrap(), *ISOLATED, "--hostname", "devbox", *_system()),
            *("--proc", "/proc", "--dev", "/dev", *self.storage.mounts(self.view), *self.mounts),
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
            *("--unsetenv", self._mark.variable),
            *("--chdir", "/" if self.mounts else HOME, *(_tracer() if self.is_traced else ())),
            *("/bin/bash", "--norc", "-c", f"{start}; {script}", "bash", *words),
        ]

    async def run(
        self, script: str, *words: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> SandboxRun:
        """The script is ours. Anyone else's text comes as `words`, `stdin` or `env`."""
        if not has_network(self.view):
            return await self._run(script, words, stdin, env)
        start = self._start_on_remote if self.reaches_remote else None
        async with serving(self.storage.network, start) as traffic:
            ran = await self._run(script, words, stdin, env)
        return replace(ran, sought_remote=traffic.sought, rejected=traffic.rejected)

    async def _start_on_remote(
        self, script: str, stdin: int, stdout: int
    ) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            *Sandbox(self.storage, self.limits, view="remote").argv(script),
            stdin=stdin,
            stdout=stdout,
            stderr=asyncio.subprocess.PIPE,
            env={**ENVIRONMENT, **self._mark.environment()},
            start_new_session=True,
        )

    async def _run(
        self, script: str, words: Sequence[str], stdin: bytes, env: Mapping[str, str] | None
    ) -> SandboxRun:
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *self.argv(script, words),
                stdin=given,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={**ENVIRONMENT, **(env or {}), **self._mark.environment()},
                start_new_session=True,
            )
        streams = (bytearray(), bytearray())
        reading = asyncio.gather(
            *map(self._read, (process.stdout, process.stderr), streams), process.wait()
        )
        try:
            stopped = await self._watch(process.pid, reading, streams)
        finally:
            if not reading.done():
                _kill(process.pid)
                await asyncio.shield(reading)
        said, started, aside = bytes(streams[1]).partition(_STARTED)
        if not started and not stopped:
            raise refused(said.decode(errors="replace"))
        failures: tuple[str, ...] = ()
        if self.is_traced:
            lines = (said + aside).splitlines(keepends=True)
            failures = tuple(x.decode(errors="replace") for x in lines if b" = -1 E" in x)
            aside = b"".join(line for line in lines if line.startswith(b"/"))
        ran = SandboxRun(process.returncode or 0, bytes(streams[0]), aside, stopped, failures)
        if stopped or ran.code < 0 or ran.code in _BY_A_SIGNAL or _TROUBLE.search(ran.output):
            self.troubled.append(script)
        return ran

    async def output_of(self, command: str, env: Mapping[str, str] | None = None) -> bytes:
        """For a command of the suite's own, which runs in the project and must work."""
        script = f'read -rd "" line; cd {PROJECT} 2>/dev/null; set -e; (eval "$line") </dev/null'
        ran = await self.run(script, stdin=command.encode(), env=env)
        if ran.code or ran.stopped:
            why = ran.stopped or f"exit {ran.code}: {clip(ran.text.strip(), 300)}"
            raise GatebenchError(f"`{clip(' '.join(command.split()), 120)}` failed with {why}")
        return ran.output

    async def _read(self, stream: asyncio.StreamReader | None, into: bytearray) -> None:
        while stream and (chunk := await stream.read(MIB)):
            if len(into) <= self.limits.output:
                into += chunk

    async def _watch(
        self, pid: int, reading: "asyncio.Future[list[int | None]]", streams: Sequence[bytearray]
    ) -> str:
        limits, deadline, stopped = self.limits, monotonic() + self.limits.seconds, ""
        threads = _threads_on_the_machine()
        for tick in count(1):
            await asyncio.wait([reading], timeout=_TICK_SECONDS)
            if any(len(each) > limits.output for each in streams):
                return f"it wrote more than {limits.output // MIB} MiB of output"
            if reading.done():
                break
            if monotonic() > deadline:
                return f"it did not end within {limits.seconds:g} s"
            is_due = tick % _TICKS_BETWEEN_CHECKS == 0
            if is_due or _threads_on_the_machine() > threads + _SURGE:
                stopped = limits.passed_by(_children(pid, recursive=True))
            if is_due:
                stopped = stopped or limits.passed_in(self.storage.root)
            if stopped:
                break
        return stopped


def _threads_on_the_machine() -> int:
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])


def _children(pid: int, recursive: bool) -> list[psutil.Process]:
    """Find a process's children. That reads every process of the machine, and so is slow."""
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive)
    return []


def _kill(pid: int) -> None:
    """Bubblewrap then waits for its child, which ends only when the whole sandbox is empty."""
    if not (children := _children(pid, recursive=False)):
        # It may be starting one this moment.
        kill_group(pid)
    for child in children:
        with suppress(ProcessLookupError):
            os.kill(child.pid, signal.SIGKILL)
