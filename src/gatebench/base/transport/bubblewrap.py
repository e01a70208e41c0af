"""What every use of bubblewrap shares."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from gatebench.base.errors import GatebenchError, NotInstalledError

USER_ID = 1000
# With a PID namespace whose first process is ours, nothing outlives the program.
ISOLATED = (
    *("--unshare-all", "--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID)),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1"),
)


def bubblewrap() -> str:
    if (program := shutil.which("bwrap")) is None:
        raise NotInstalledError(
            "this suite runs its commands under bubblewrap, and `bwrap` is not on the PATH. "
            "Install it (`apt install bubblewrap` or `dnf install bubblewrap`). It needs Linux: "
            "on macOS or Windows, use a Linux virtual machine."
        )
    return program


def refused(said: str) -> GatebenchError:
    return NotInstalledError(
        f"bubblewrap could not make a sandbox: {said.strip() or 'it gave no reason'}. It needs "
        "user namespaces. Ask for them to be allowed for /usr/bin/bwrap (on Ubuntu, by its "
        "AppArmor profile), or use a virtual machine. No command runs without the sandbox."
    )


def read_only(source: Path, seen_as: str | None = None) -> Iterator[str]:
    """A link stays a link, so that it is followed inside the sandbox and not on the host."""
    if source.is_symlink():
        yield from ("--symlink", str(source.readlink()), seen_as or str(source))
    else:
        yield from ("--ro-bind-try", str(source), seen_as or str(source))
