"""Telling a log's format from its content, and reading it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from itertools import islice
from tempfile import SpooledTemporaryFile

from gatebench.base.errors import describe
from gatebench.base.inputs.entry_points import LOGS, broken, each_plugin, find_entry, load_entry
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import Json, members
from gatebench.model.logs import LoggedTrace, LogReader
from gatebench.sources.logs.accounting import AccountedLog, account_for
from gatebench.sources.logs.files import LogFile
from gatebench.sources.logs.shapes import call_shapes, has_a_type
from gatebench.sources.logs.whereabouts import user_of

# A session may start with many lines that are neither a message nor a call.
_RECORDS_TO_TELL = 200
# Other formats hold messages too, so this one is asked last.
_GENERAL = "chat"


def log_reader(name: str) -> tuple[str, LogReader]:
    entry = find_entry(LOGS, name)
    if not isinstance(reader := load_entry(entry), LogReader):
        raise broken(entry, "is not a LogReader")
    return entry.name, reader


@cache
def _readers() -> list[LogReader]:
    """Those of other packages first, since they know a narrower format."""

    def turn(name: str) -> bool:
        return find_entry(LOGS, name).module.startswith("gatebench.")

    return [reader for _, reader in sorted(each_plugin(LOGS, log_reader), key=lambda e: turn(e[0]))]


def reader_of(log: LogFile, tried: Sequence[LogReader] = ()) -> LogReader | None:
    """Choose by the first record that any claims. Of several, the one that knows most records."""
    general = _general()
    narrow = [reader for reader in _readers() if reader is not general and reader not in tried]
    for record in log.first(_RECORDS_TO_TELL):
        if claimed := [reader for reader in narrow if _claims(reader, record, log)]:
            if len(claimed) > 1 and claimed[0].knows:
                return max(claimed, key=lambda reader: _how_many_known(reader, log))
            return claimed[0]
        # Among the records of another format, the general reader's claim is not enough.
        is_its_turn = not tried or (general not in tried and _is_a_conversation(record))
        if is_its_turn and _claims(general, record, log):
            return general
    return None


def read_log(log: LogFile, reader: LogReader) -> Iterator[LoggedTrace]:
    """Read a file whole: what one reader does not know goes to the next, or is accounted for."""
    tried: list[LogReader] = []
    with ExitStack() as spools:
        upcoming: LogReader | None = reader
        while upcoming:
            aside = spools.enter_context(SpooledTemporaryFile(MIB))
            account = AccountedLog(log, _knowledge(upcoming), aside)
            for trace in _traces(account, upcoming):
                if not tried or trace.calls or trace.request:
                    yield trace
            tried.append(upcoming)
            log = account.rest()
            while not (upcoming := reader_of(log, tried)) and [*log.first(1)]:
                for record in islice(log.records(), _RECORDS_TO_TELL):
                    account_for(record, log)


def _traces(log: AccountedLog, reader: LogReader) -> Iterator[LoggedTrace]:
    """A reader that fails costs the rest of this file alone."""
    try:
        for trace in reader.read(log):
            trace.format = trace.format or reader.summary
            trace.user = trace.user or user_of(trace, log.path)
            log.check(trace)
            yield trace
    except Exception as error:
        log.skip(f"cannot be read as {reader.summary} from here on ({describe(error)}).")


@cache
def _general() -> LogReader:
    return log_reader(_GENERAL)[1]


def _knowledge(reader: LogReader) -> Callable[[Json], bool] | None:
    """The general reader leaves a narrower one its records, as in a joined file."""
    if reader is not _general() or (knows := reader.knows) is None:
        return reader.knows
    others = [other for other in _readers() if other is not reader]
    return lambda record: knows(record) and not any(_claims(o, record) for o in others)


def _claims(reader: LogReader, record: Json, log: LogFile | None = None) -> bool:
    try:
        return bool(reader.claims(record))
    except Exception as error:
        if log:
            log.skip(f"the reader of {reader.summary} failed on it ({describe(error)}).")
        return False


def _how_many_known(reader: LogReader, log: LogFile) -> int:
    with suppress(Exception):
        return sum(map(bool, map(reader.knows or reader.claims, log.first(_RECORDS_TO_TELL))))
    return 0


def _is_a_conversation(record: Json) -> bool:
    keys = members(record).keys()
    has_words = "messages" in keys or keys >= {"role", "content"}
    return not has_a_type(record) and (has_words or any(call_shapes(record)))
