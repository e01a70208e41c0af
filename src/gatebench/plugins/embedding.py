"""The sentence embedder of the router `hybrid`, for suites. Nothing here downloads it."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gatebench.base.errors import UnavailableError, needs_extra

__all__ = ["embedder", "embedder_version"]


def embedder_version() -> str | None:
    """Return the embedder's name and revision, or None if this machine cannot run it."""
    try:
        name, folder = _located()
    except UnavailableError:
        return None
    return f"{name}@{folder.name[:12]}"


@cache
def embedder() -> Callable[[str], NDArray[np.float32]]:
    """Load the embedder, as a function from a text to a vector of length 1."""
    _, folder = _located()
    from gatebench.sources.embedder import Embedder

    model = Embedder(folder)
    # One text at a time, so that no vector depends on a batch.
    return lru_cache(maxsize=10_000)(lambda text: model.embed([text])[0])


def _located() -> tuple[str, Path]:
    with needs_extra("routing", "the embedder"):
        from gatebench.sources.embedder import DEFAULT_MODEL, downloaded
    if (folder := downloaded(DEFAULT_MODEL)) is None:
        raise UnavailableError(
            f"the embedder {DEFAULT_MODEL} is not on this machine. "
            "`gatebench route hello --router hybrid` downloads it once."
        )
    return DEFAULT_MODEL, folder
