"""Chance that is keyed on what it is about, so that it never depends on the order of calls."""

from hashlib import blake2b


class Draws:
    def __init__(self, key: str) -> None:
        self._key = key

    def __call__(self, *about: object) -> float:
        """Uniform from 0 up to 1, and always the same for the same subject."""
        hashed = blake2b(f"{self._key}{about}".encode(), digest_size=6)
        return int.from_bytes(hashed.digest()) / 2**48

    def of(self, *about: object) -> "Draws":
        return Draws(f"{self._key}{about}")
