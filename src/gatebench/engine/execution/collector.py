"""Tuning for processes that are Gatebench's own. A program that imports it keeps its settings."""

import atexit
import gc
import os


def collect_less_often() -> None:
    """Copying states makes many short-lived objects and few cycles: a tenth of a run's CPU."""
    gc.set_threshold(50_000, 20, 20)


def skip_the_last_collection() -> None:
    """Freeing the libraries' objects one by one at exit is a sixth of a short command's CPU."""
    atexit.register(gc.freeze)


def let_idle_threads_sleep() -> None:
    """Have OpenBLAS's idle threads spin for 2**20 cycles, not 2**28. Call before importing numpy.

    numpy and SciPy each start a thread for each core, which would spin through a short command.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
