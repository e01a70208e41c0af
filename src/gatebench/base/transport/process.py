"""Running a program to its end, and making sure that nothing it started lives on."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.base.text import clip
from gatebench.base.transport.command import Launch
from gatebench.base.transport.marks import kill_group

MAX_OUTPUT = 16 * MIB
_DRAIN_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Ended:
    code: int
    stdout: str
    stderr: str

    def failure(self) -> str:
        how = f"signal {-self.code}" if self.code < 0 else f"exit code {self.code}"
        return f"{how}: {last_words(self.stderr)}" if self.stderr.strip() else how


def process_end(code: int) -> str:
    how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
    return f"its process {how}"


def last_words(output: str) -> str:
    return clip(output.strip().rpartition("\n")[2].strip(), 300)


class _Collector(asyncio.SubprocessProtocol):
    """Unlike `communicate`, it does not wait for a background child that kept the pipes."""

    def __init__(self) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self.flooded = False
        self.over = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output[fd] += data
        if len(self.output[fd]) > MAX_OUTPUT:
            del self.output[fd][: -MAX_OUTPUT // 2]
            if fd == 1:
                self.flooded = True
                self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_program(launch: Launch, stdin: str) -> Ended:
    """When this returns or is cancelled, the program's process group is gone."""
    try:
        transport, collector = await asyncio.get_running_loop().subprocess_exec(
            _Collector, *launch.argv, cwd=launch.cwd, env=launch.env, start_new_session=True
        )
    except OSError as error:
        raise GatebenchError(f"{launch.argv[0]} could not start: {error.strerror}") from None
    try:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        if not pipe.is_closing():
            pipe.write(stdin.encode())
            pipe.close()
        await collector.over.wait()
    finally:
        kill_group(transport.get_pid())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(collector.drained.wait(), _DRAIN_SECONDS)
        finally:
            transport.close()
    if collector.flooded:
        raise GatebenchError(f"it wrote more than {MAX_OUTPUT // MIB} MiB to standard output")
    stdout, stderr = (data.decode("utf-8-sig", "replace") for data in collector.output.values())
    return Ended(transport.get_returncode() or 0, stdout, stderr)
