"""A long trace's events, kept on disk as they were parsed, since every auditor reads them all."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator

from gatebench.suites.audit.trace import Event

_BATCH_CHARACTERS = 256 * 1024


class EventSpool:
    """Events in a temporary file. It has no name, so nothing else can write to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._sizes: list[int] = []
        self._batch: list[tuple[tuple[object, ...], str | None]] = []
        self._characters = 0

    def add(self, event: Event, label: str | None, characters: int) -> None:
        # A plain tuple is pickled several times as fast as a named one.
        self._batch.append((tuple(event), label))
        self._characters += characters
        if self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        content = pickle.dumps(self._batch)
        self._file.write(content)
        self._file.flush()
        self._sizes.append(len(content))
        self._batch, self._characters = [], 0

    def __call__(self) -> Iterator[tuple[Event, str | None]]:
        offset, make = 0, tuple.__new__
        for size in self._sizes:
            for members, label in pickle.loads(os.pread(self._file.fileno(), size, offset)):
                yield make(Event, members), label
            offset += size
