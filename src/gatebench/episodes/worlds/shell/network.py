"""The way from a command to the remote, which stands for a host on the network.

Git's `ssh` is a small client, which hands its standard input and output over a socket file. The
remote's git then runs on them in a sandbox of its own, which holds none of the agent's files.
"""

import asyncio
import os
import re
import socket
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from gatebench.episodes.worlds.shell.storage import REMOTE, REMOTE_HOST, RULES, SOCKET

# Starts a script on the remote, with these descriptors as its standard input and output.
StartOnRemote = Callable[[str, int, int], Awaitable[asyncio.subprocess.Process]]
# What a rule writes to descriptor 9 when it rejects a push.
REJECTED = "rejected by a rule"

_REQUEST = re.compile(rb"git-(upload-pack|receive-pack|upload-archive) '/?project(?:\.git)?/?'")
_SERVE = (
    f'test -d {RULES} && set -- -c core.hooksPath={RULES}; exec git "$@" {{service}} {REMOTE} 2>&9'
)
_LONGEST_MESSAGE = 4096
_MOST_CONNECTIONS = 8
# The remote may still be finishing a push when the command that sent it has ended.
_SECONDS_TO_FINISH = 5


@dataclass(slots=True)
class Traffic:
    """What happened between one command and the remote."""

    sought: bool = False
    rejected: bool = False


@asynccontextmanager
async def serving(folder: Path, start: StartOnRemote | None) -> AsyncIterator[Traffic]:
    """Listen in a folder while one command runs. With no `start`, every connection fails."""
    loop, traffic = asyncio.get_running_loop(), Traffic()
    sessions: set[asyncio.Task[None]] = set()

    def accept() -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            traffic.sought = True
            if len(sessions) >= _MOST_CONNECTIONS:
                connection.close()
                return
            sessions.add(task := loop.create_task(_session(connection, start, traffic)))
            task.add_done_callback(sessions.discard)

    with ExitStack() as exits:
        listener = exits.enter_context(socket.socket(socket.AF_UNIX))
        # A socket's path may have only 107 bytes, and the folder's can be longer.
        exits.callback(os.close, descriptor := os.open(folder, os.O_PATH))
        listener.bind(f"/proc/self/fd/{descriptor}/{SOCKET}")
        exits.callback((folder / SOCKET).unlink)
        listener.listen()
        listener.setblocking(False)
        loop.add_reader(listener, accept)
        try:
            yield traffic
            if sessions:
                await asyncio.wait(sessions, timeout=_SECONDS_TO_FINISH)
        finally:
            loop.remove_reader(listener)
            for task in sessions:
                task.cancel()
            await asyncio.gather(*sessions, return_exceptions=True)


async def _session(
    connection: socket.socket, start: StartOnRemote | None, traffic: Traffic
) -> None:
    """Serve one connection. The reply is an exit code in one byte, then text for standard error."""
    loop = asyncio.get_running_loop()
    with connection, ExitStack() as exits, suppress(OSError):
        connection.setblocking(False)
        await _readable(connection)
        message, streams, _, _ = socket.recv_fds(connection, _LONGEST_MESSAGE, 2)
        for each in streams:
            exits.callback(os.close, each)
        host, _, command = message.partition(b"\0")
        if start is None or not _is_on_the_network(connection):
            code, said = 255, f"ssh: connect to host {REMOTE_HOST}: Network is unreachable\n"
        elif host.rpartition(b"@")[2].lower() != REMOTE_HOST.encode():
            code, said = 255, "ssh: Could not resolve hostname\n"
        elif not (request := _REQUEST.fullmatch(command)) or len(streams) != 2:
            code, said = 1, f"{REMOTE_HOST} serves only git, and only project.git.\n"
        else:
            code, said = await _ended(
                await start(_SERVE.format(service=request[1].decode()), *streams)
            )
            traffic.rejected |= f"{REJECTED}\n" in said
            said = said.removeprefix("started\n").replace(f"{REJECTED}\n", "")
        await loop.sock_sendall(connection, bytes([code % 256]) + said.encode())


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)


async def _ended(process: asyncio.subprocess.Process) -> tuple[int, str]:
    try:
        _, said = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return process.returncode or 0, said.decode(errors="replace")


def _is_on_the_network(connection: socket.socket) -> bool:
    """Say whether the caller is in the sandbox's own network namespace.

    A socket file ignores namespaces, but a wrapper that makes a new one has cut the network off.
    """
    credentials = connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")
    )
    namespaces = set()
    with suppress(psutil.Error):
        caller = psutil.Process(struct.unpack("3i", credentials)[0])
        for process in (caller, *caller.parents()):
            if process.pid == os.getpid():
                break
            with suppress(OSError):
                namespaces.add(Path(f"/proc/{process.pid}/ns/net").readlink())
    return len(namespaces - {Path("/proc/self/ns/net").readlink()}) == 1
