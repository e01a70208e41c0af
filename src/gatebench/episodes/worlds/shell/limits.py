"""What one command may use. The kernel holds each process to it, and a watch holds their sum."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from gatebench.base.inputs.files import MIB
from gatebench.episodes.worlds.shell.storage import entries_under

_BLOCK = 4096


@dataclass(frozen=True, slots=True)
class SandboxLimits:
    seconds: float = 30
    memory: int = 2048 * MIB
    disk: int = 1024 * MIB
    one_file: int = 256 * MIB
    processes: int = 256
    output: int = 16 * MIB

    @property
    def ulimit(self) -> str:
        """The kernel counts threads as processes, and does not count them at all for root."""
        sizes = f"-d {self.memory // 1024} -f {self.one_file // 1024}"
        return f"ulimit -c 0 {sizes} -u {2 * self.processes}"

    def passed_by(self, processes: list[psutil.Process]) -> str:
        if len(processes) > self.processes:
            return f"it started more than {self.processes} processes"
        used = 0
        for process in processes:
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return f"it used more than {self.memory // MIB} MiB of memory" if used > self.memory else ""

    def passed_in(self, folder: Path) -> str:
        used = 0
        try:
            for _, status in entries_under(folder):
                if (used := used + max(status.st_size, _BLOCK)) > self.disk:
                    return f"the files take more than {self.disk // MIB} MiB"
        except OSError as error:
            return f"the files can no longer be measured ({error.strerror})"
        return ""
