"""The files of a folder of traces."""

import os
from pathlib import Path

from gatebench.store.folder import MANIFEST, ROWS


def files_under(folder: Path) -> list[Path]:
    """Through links too, but not what is hidden, nor the runs that were written there."""
    found, seen = [], set()
    for place, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(place).resolve()) in seen or {MANIFEST, ROWS} <= {*files}:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(place, name) for name in files if not name.startswith(".")]
    return sorted(found)
