"""How many cores and how much memory this process may use, inside a container too."""

from contextlib import suppress
from pathlib import Path

import psutil

# A container's limit, under cgroups v2 and v1. With none, the first says "max".
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_cores() -> int:
    """Count the cores that CPU affinity, a container's quota and LOKY_MAX_CPU_COUNT leave."""
    import loky  # Only here, since a short run never asks.

    return int(loky.cpu_count())


def own_memory() -> int:
    return int(psutil.Process().memory_info().rss)


def spare_memory() -> int:
    """Return the bytes that more processes could take."""
    spare = int(psutil.virtual_memory().available)
    for file in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            spare = min(spare, int(Path(file).read_text()) - own_memory())
    return spare
