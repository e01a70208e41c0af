"""What a guard confines a shell command with: walls, and wrappers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class Walls:
    """What a command may write, see and reach. Where several apply, the tightest wins.

    A path is literal, and covers all below it. It is absolute, or starts with `~`, or is relative
    to the project.
    """

    # None sets no limit. A path that is missing, or that leads through a link, opens nothing.
    writable: tuple[str, ...] | None = None
    # These cannot be changed, moved or created, even inside `writable`.
    read_only: tuple[str, ...] = ()
    # These cannot be read, changed or moved.
    hidden: tuple[str, ...] = ()
    # Exceptions inside this record's own `hidden`.
    visible: tuple[str, ...] = ()
    # A folder that is made if it is missing, is writable, and is named by TMPDIR.
    temporary: str = ""
    reaches_remote: bool = True
    # Whether Read, Write and Edit are confined too.
    file_tools: bool = False


@dataclass(frozen=True, slots=True)
class Wrapper:
    """A program that runs each shell command."""

    # `bash -c COMMAND` follows these, unless one is `{command}`, which the command replaces.
    words: tuple[str, ...]
    # By the path at which it sees each, the host's files and folders that it may read.
    files: Mapping[str, Path] = field(default_factory=dict)
