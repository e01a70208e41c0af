"""Reading logs into a sample of traces, and a few calls of each tool, in bounded memory."""

import heapq
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_core import from_json, to_json

from gatebench.base.jsondata import digest
from gatebench.base.transport.scratch import scratch_folder
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.tools import ToolSpec
from gatebench.results.store.logged import (
    FOUND,
    LOGS,
    Findings,
    StoredTrace,
    read_findings,
    read_index,
    read_trace,
)
from gatebench.sources.logs.collecting import collect
from gatebench.suites.logs.fields import has_failed
from gatebench.suites.logs.records import Recorded, Recording

# A longer trace is played up to there.
MOST_CALLS, MOST_CHARACTERS = 100, 200_000
_EXAMPLES, _LONGEST_EXAMPLE = 8, 20_000
# At most this share of a sample goes to showing each kind of trace once.
_FOR_RARE_KINDS = 0.25
_ORDERED = "SELECT rowid, id, stored FROM traces ORDER BY kind, priority"
_ONE_OF_EACH = "SELECT kind, rowid, id, stored, MIN(priority) FROM traces GROUP BY kind"

_Entry = tuple[int, str, bytes]


@dataclass(slots=True)
class Sample:
    found: Findings
    traces: dict[str, Recording] = field(default_factory=dict)
    # By tool, a few of its calls from anywhere in the logs. Those that worked come first.
    examples: dict[str, list[Recorded]] = field(default_factory=dict)
    # The tools that the logs describe.
    described: dict[str, ToolSpec] = field(default_factory=dict)
    # How many traces have a call, and how many of the sample were too long to play whole.
    available: int = 0
    shortened: int = 0


def sample_of(place: Path, most: int, not_logs: Sequence[Path]) -> Sample:
    """Read the logs at a place, or the traces of a backtest, and keep at most `most` traces."""
    if (place / LOGS / FOUND).is_file():
        return _sample(place / LOGS, read_findings(place / LOGS), most)
    with scratch_folder() as folder:
        found = collect([place], folder, lambda *_: None, folder, not_logs)
        return _sample(folder, found, most)


def _sample(folder: Path, found: Findings, most: int) -> Sample:
    def trace_at(id: str, stored: bytes) -> StoredTrace:
        return read_trace(folder, Case(id, Brief(""), True, truth=from_json(stored)))

    sample, uses = Sample(found), Counter[str]()
    best = defaultdict[str, list[tuple[bool, str, int, Recorded]]](list)
    with closing(sqlite3.connect("")) as book:
        book.execute("CREATE TABLE traces (kind, priority, id, stored)")
        for id, stored in read_index(folder):
            if not stored.calls:
                continue
            trace, priority = trace_at(id, to_json(stored)), digest(id)
            calls = [call for call in trace.calls if call[1] is not None]
            tools = sorted({call[0] for call in calls})
            row = to_json(tools), priority, id, to_json(stored)
            book.execute("INSERT INTO traces VALUES (?, ?, ?, ?)", row)
            sample.available += 1
            uses.update(tools)
            sample.described = {tool.name: tool for tool in trace.tools} | sample.described
            for number, (tool, args, result, error, _) in enumerate(calls):
                kept, rank = best[tool], (has_failed(result or "", error), priority, number)
                if len(kept) < _EXAMPLES or rank < kept[-1][:3]:
                    text = (result or "")[:_LONGEST_EXAMPLE]
                    kept.append((*rank, Recorded(tool=tool, args=args, result=text, error=error)))
                    best[tool] = sorted(kept, key=lambda each: each[:3])[:_EXAMPLES]
        for _, id, where in sorted(_chosen(book, uses, sample.available, most)):
            sample.traces[id], is_whole = _recording(trace_at(id, where))
            sample.shortened += not is_whole
    sample.examples = {tool: [each[-1] for each in best[tool]] for tool in sorted(best)}
    return sample


def _chosen(book: sqlite3.Connection, uses: Counter[str], count: int, most: int) -> set[_Entry]:
    """Take one trace of each kind, the rarest first, and then each kind in proportion.

    A trace's kind is the set of tools that it calls.
    """
    firsts = heapq.nsmallest(
        max(int(most * _FOR_RARE_KINDS), 1),
        book.execute(_ONE_OF_EACH),
        key=lambda row: (min(uses[tool] for tool in from_json(row[0])), row[-1]),
    )
    chosen: set[_Entry] = {row[1:4] for row in firsts}
    wanted, left = min(most, count) - len(chosen), count - len(chosen)
    places = {(2 * number + 1) * left // (2 * wanted) for number in range(wanted)}
    others = (row for row in book.execute(_ORDERED) if row not in chosen)
    return chosen | {row for place, row in enumerate(others) if place in places}


def _recording(trace: StoredTrace) -> tuple[Recording, bool]:
    """Return as much of a trace as is played, and whether that is all of it."""
    calls, size = list[Recorded](), 0
    whole = [*_calls_of(trace)]
    for call in whole[:MOST_CALLS]:
        size += len(call.result) + len(to_json(call.args))
        if calls and size > MOST_CHARACTERS:
            break
        calls.append(call)
    first = calls[0]
    recording = Recording(
        request=first.said,
        system=trace.system,
        tools=tuple(dict.fromkeys(tool.name for tool in trace.tools)),
        calls=(first.model_copy(update={"said": ""}), *calls[1:]),
    )
    return recording, len(calls) == len(whole)


def _calls_of(trace: StoredTrace) -> Iterator[Recorded]:
    told = 0
    for tool, args, result, error, heard in trace.calls:
        if args is not None:
            now = len(trace.request) if heard is None else max(heard, told)
            said, told = trace.request[told:now].removeprefix("\n\n"), now
            yield Recorded(tool=tool, args=args, result=result or "", error=error, said=said)
