"""Keeping the global random generators of a forked guard as a new import would leave them."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def random_as_after_an_import() -> Iterator[None]:
    """Each later fork keeps a seed that was set inside, and otherwise draws its own numbers.

    Left alone, a fork does the opposite in half of the cases: Python always seeds `random` anew,
    and NumPy never does.
    """
    seed, is_seeded = random.seed, False

    def noted(a: int | float | str | bytes | None = None, version: int = 2) -> None:
        nonlocal is_seeded
        is_seeded = a is not None
        seed(a, version)

    vars(random)["seed"] = noted
    try:
        yield
    finally:
        vars(random)["seed"] = seed
    if is_seeded:
        os.register_at_fork(after_in_child=partial(random.setstate, random.getstate()))
    # Seeding NumPy's global generator by hand drops its seed sequence.
    if (numpy := sys.modules.get("numpy.random")) and numpy.get_bit_generator().seed_seq:
        os.register_at_fork(after_in_child=numpy.seed)
