"""The contract of every reader: a record is a call, is known to hold none, or is unread."""

from collections.abc import Iterator

from gatebench.model.jsondata import Json
from gatebench.model.logs import LogReader
from gatebench.traces.files import LogFile
from gatebench.traces.shapes import call_shapes


class AccountedLog:
    """A file as one reader sees it: the records that it knows."""

    def __init__(self, file: LogFile, reader: LogReader) -> None:
        self.path, self.skip, self.note = file.path, file.skip, file.note
        self._file, self._knows = file, reader.knows

    def records(self) -> Iterator[Json]:
        for record in self._file.records():
            if self._knows is None or self._knows(record):
                yield record
            else:
                self.unknown(record)

    def unknown(self, part: Json) -> None:
        for shape in call_shapes(part):
            self.skip(f"holds what looks like a call to {shape.tool or 'a tool'}.")
