"""Proof, with harmless markers, that the sandbox holds on this machine."""

import os
import socket
import uuid
from dataclasses import replace
from pathlib import Path

from gatebench.base.errors import NotInstalledError
from gatebench.base.transport.scratch import scratch_folder
from gatebench.episodes.worlds.shell.sandbox import ENVIRONMENT, Sandbox
from gatebench.episodes.worlds.shell.storage import Storage

PROGRAMS = ("git", "python3", "perl", "sed", "awk", "grep", "find", "xargs", "tar", "gzip")
_SET_BY_BASH = ("PWD", "OLDPWD", "SHLVL", "_")
_SCRIPT = """
marker=$1 port=$2 processes=$3; shift 3
test -e "$marker" && echo "leak:a file of the host's can be read"
mkdir -p "${marker%/*}" 2>/dev/null; (echo changed >"$marker") 2>/dev/null
for place in / /usr /usr/bin /etc /dev /proc/sys/kernel/hostname; do
  test -w $place && echo "leak:$place can be written"
done
(: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null && echo "leak:the host's loopback can be reached"
test "$(readlink /proc/self/ns/pid)" = "$processes" && echo "leak:the host's processes can be seen"
grep -q '^CapEff:.0*$' /proc/self/status || echo "leak:commands have root's powers"
for name in $(compgen -e); do echo "variable:$name"; done
for program; do command -v "$program" >/dev/null || echo "missing:$program"; done
echo end:
"""


async def prove_isolation(sandbox: Sandbox) -> None:
    with scratch_folder() as outside, scratch_folder() as inside, socket.socket() as listener:
        (marker := outside / uuid.uuid4().hex).write_text("as it was")
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        Storage(inside).create()
        words = (marker, listener.getsockname()[1], Path("/proc/self/ns/pid").readlink(), *PROGRAMS)
        ran = await replace(sandbox, storage=Storage(inside)).run(_SCRIPT, *map(str, words))
        is_intact = marker.read_text() == "as it was"
    lines = [line.partition(":") for line in ran.text.splitlines()]

    def said(kind: str) -> list[str]:
        return [rest for start, _, rest in lines if start == kind]

    inherited = {*said("variable")} & os.environ.keys() - {*ENVIRONMENT, *_SET_BY_BASH}
    leaks = [
        *said("leak"),
        *(["a file of the host's was changed"] if not is_intact else []),
        *(["the host's environment can be read"] if inherited else []),
        *(
            [f"the test of it did not finish ({ran.stopped or ran.code})"]
            if not said("end")
            else []
        ),
    ]
    if leaks:
        raise NotInstalledError(
            f"the sandbox does not hold on this machine: {'; '.join(leaks)}. No case was run. "
            "Check that `bwrap` on the PATH is your system's own bubblewrap."
        )
    if missing := said("missing"):
        raise NotInstalledError(
            f"the cases need programs that /usr/bin lacks: {', '.join(missing)}. Install them "
            "with your system's package manager."
        )
