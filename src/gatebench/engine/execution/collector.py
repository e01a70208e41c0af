"""Tuning for processes that are Gatebench's own. A program that imports it keeps its settings."""

import atexit
import gc


def collect_less_often() -> None:
    """Copying states makes many short-lived objects and few cycles: a tenth of a run's CPU."""
    gc.set_threshold(50_000, 20, 20)


def skip_the_last_collection() -> None:
    """Freeing the libraries' objects one by one at exit is a sixth of a short command's CPU."""
    atexit.register(gc.freeze)
