"""Telling a log's format from its content, and reading it."""

from collections.abc import Iterator
from functools import cache

from gatebench.inputs.entry_points import LOGS, broken, each_plugin, find_entry, load_entry
from gatebench.model.errors import describe
from gatebench.model.logs import LoggedTrace, LogReader
from gatebench.traces.accounting import AccountedLog
from gatebench.traces.files import LogFile
from gatebench.traces.whereabouts import user_of

# A session may start with many lines that are neither a message nor a call.
_RECORDS_TO_TELL = 200
# Other formats hold messages too, so this one is asked last.
_GENERAL = "chat"


def log_reader(name: str) -> tuple[str, LogReader]:
    entry = find_entry(LOGS, name)
    if not isinstance(reader := load_entry(entry), LogReader):
        raise broken(entry, "is no LogReader")
    return entry.name, reader


@cache
def _readers() -> list[LogReader]:
    """Those of other packages first, since they know a narrower format."""

    def turn(name: str) -> tuple[bool, bool]:
        return find_entry(LOGS, name).module.startswith("gatebench."), name == _GENERAL

    return [reader for _, reader in sorted(each_plugin(LOGS, log_reader), key=lambda e: turn(e[0]))]


def reader_of(log: LogFile) -> LogReader | None:
    for record in log.first(_RECORDS_TO_TELL):
        for reader in _readers():
            try:
                if reader.claims(record):
                    return reader
            except Exception as error:
                log.skip(f"the reader of {reader.summary} failed on it ({describe(error)}).")
    return None


def read_log(log: LogFile, reader: LogReader) -> Iterator[LoggedTrace]:
    """A reader that fails costs the rest of this file alone."""
    try:
        for trace in reader.read(AccountedLog(log, reader)):
            trace.format = trace.format or reader.summary
            trace.user = trace.user or user_of(trace, log.path)
            yield trace
    except Exception as error:
        log.skip(f"cannot be read as {reader.summary} from here on ({describe(error)}).")
