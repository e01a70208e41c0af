"""What a backtest keeps beside its run: the traces that it read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from gatebench.base.errors import StoredRunError, raising
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.base.validation import validate
from gatebench.model.case import Case
from gatebench.model.logs import LoggedTrace
from gatebench.model.tools import ToolSpec

# In the run's folder.
LOGS, NOTICE, INTERRUPTIONS = "logs", "PRIVATE.txt", "interruptions.csv"
# In the folder of a run of the suite `logs`.
MADE_CASES = "from-logs.json"
# In LOGS.
TRACES, INDEX, FOUND = "traces.jsonl", "index.jsonl", "found.json"
_CURE = "Restore the file, or backtest the logs again into a new folder."
Mark = Literal["right", "wrong"]


@dataclass(slots=True)
class Count:
    files: int = 0
    traces: int = 0
    calls: int = 0


@dataclass(slots=True)
class Findings:
    """What the logs held."""

    format: Literal[1] = 1
    formats: dict[str, Count] = field(default_factory=dict)
    # By tool: calls whose arguments were not logged or cannot be read. They are in no count above.
    unread: dict[str, int] = field(default_factory=dict)
    # By tool: calls that a model asked for, and that no span shows. They are in no count either.
    unconfirmed: dict[str, int] = field(default_factory=dict)
    # Calls that were logged more than once, and count once.
    repeats: int = 0
    # How many files or records could not be read, and the first few with their reasons.
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)
    # The user has accepted those.
    accepted: bool = False
    notes: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    longest_trace: int = 0
    # False if no trace has a time, a folder, a user or a session.
    has_whereabouts: bool = True
    hash: str = ""


class Stored(NamedTuple):
    """Where a trace is in TRACES. It is its case's truth."""

    at: int
    size: int
    hash: str
    # Those that count: neither unread nor repeats.
    calls: int
    # The numbers, from 1, of the calls that count in another trace. Here they are only history.
    repeats: list[int]


class StoredTrace(NamedTuple):
    request: str
    system: str
    tools: list[ToolSpec]
    # Each is the tool, the arguments, the result, whether that is an error, and `heard`.
    calls: list[list[Json]]
    # One for each call: its working folder and its time. Each is empty if unknown, as `user` is.
    cwds: list[str]
    times: list[str]
    user: str
    session: str


FINDINGS, _ENTRY = TypeAdapter(Findings), TypeAdapter(tuple[str, Stored])


def trace_line(trace: LoggedTrace) -> bytes:
    tools = [(tool.name, tool.description, tool.parameters, tool.read_only) for tool in trace.tools]
    calls = [(call.tool, call.args, call.result, call.error, call.heard) for call in trace.calls]
    parts: list[object] = [trace.request, trace.system, tools, calls]
    if has_whereabouts(trace):
        cwds, times = [call.cwd for call in trace.calls], [call.time for call in trace.calls]
        parts += [cwds, times, trace.user, trace.session]
    return to_json(parts, inf_nan_mode="null") + b"\n"


def has_whereabouts(trace: LoggedTrace) -> bool:
    return bool(trace.user or trace.session or [c for c in trace.calls if c.cwd or c.time])


def short_hash(content: str | bytes, length: int = 16) -> str:
    return digest(content)[-length:]


def call_id(trace: str, number: int, tool: str, args: Json) -> str:
    """With a hash of the call, so that a mark cannot pass to another that takes its place."""
    return f"{trace}/{number}-{short_hash(dumps([tool, args]), 6)}"


@raising(StoredRunError)
def read_findings(folder: Path) -> Findings:
    if not (file := folder / FOUND).is_file():
        raise StoredRunError(f"{file}: is missing. {_CURE}")
    return validate(FINDINGS, read_json(file, 16 * MIB, _CURE), str(file), _CURE)


def read_index(folder: Path) -> Iterator[tuple[str, Stored]]:
    try:
        with (folder / INDEX).open("rb") as file:
            yield from map(_ENTRY.validate_json, file)
    except (OSError, ValueError):
        raise StoredRunError(f"{folder / INDEX}: is missing or damaged. {_CURE}") from None


def read_trace(folder: Path, case: Case) -> StoredTrace:
    try:
        stored = Stored(*case.truth)
        with (folder / TRACES).open("rb") as file:
            file.seek(stored.at)
            line = file.read(stored.size)
    except (OSError, TypeError, ValueError):
        raise StoredRunError(f"{folder / TRACES}: is missing or damaged. {_CURE}") from None
    if short_hash(line) != stored.hash:
        raise StoredRunError(f"{folder / TRACES}: the trace {case.id} was changed. {_CURE}")
    request, system, tools, calls, *whereabouts = from_json(line)
    unknown = [[""] * len(calls), [""] * len(calls), "", ""]
    specs = [ToolSpec(*tool) for tool in tools]
    return StoredTrace(request, system, specs, calls, *whereabouts, *unknown[len(whereabouts) :])
