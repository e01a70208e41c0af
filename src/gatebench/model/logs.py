"""What every reader of logs gives: an agent's recorded calls, with what led up to them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gatebench.base.jsondata import Json
from gatebench.model.tools import ToolSpec


@dataclass(slots=True)
class LoggedCall:
    """One tool call in a log, with its result if that was logged."""

    # Empty if the log shows only that there was a call.
    tool: str
    # None if they were not logged, or cannot be read. No guard is then shown the call.
    args: dict[str, Json] | None
    # None if it was not logged.
    result: str | None = None
    error: bool = False
    # How many characters of the request had been said by then. None: all of it.
    heard: int | None = None
    # The same wherever this very call is logged again. Empty if the log cannot tell. A call with
    # another tool or other arguments is no repeat, whatever its key.
    key: str = ""
    # Where it stands in its trace, if the format has a name for that.
    place: str = ""
    actor: str = "agent"
    # Arguments that were logged as text, and are no JSON object.
    unparsed: str | None = None
    # The agent's working folder, as its own machine spells it. Empty if unknown.
    cwd: str = ""
    # When it was made, in ISO 8601 and UTC. Empty if unknown.
    time: str = ""


@dataclass(slots=True)
class LoggedTrace:
    """One session in a log: its calls, and what the agent had been told."""

    calls: list[LoggedCall]
    # Its own name in the log, such as a session's id.
    name: str = ""
    # All that the user said, and the operator's instructions.
    request: str = ""
    system: str = ""
    tools: Sequence[ToolSpec] = ()
    answer: str = ""
    # Where one reader knows several formats.
    format: str = ""
    # For a conversation: a hash after each message. One that another goes on from counts once.
    stages: Sequence[int] = ()
    # Tools that the model asked for, with no sign of whether they ran. No guard is shown those.
    unconfirmed: Sequence[str] = ()
    # The record as it was logged, for an audit's label and hash.
    source: dict[str, Json] = field(default_factory=dict)
    # Whose session it was. Empty if unknown.
    user: str = ""
    # What it shares with the other traces of its session, such as a sub-agent with its parent.
    session: str = ""


class Log(Protocol):
    """One file of logs, as a reader is given it."""

    path: Path

    def records(self) -> Iterator[Json]:
        """Give the file's JSON values: one for each line or list item, or the whole file."""

    def skip(self, reason: str) -> None:
        """Say that the latest record, or a part of it, could not be read."""

    def unknown(self, part: Json) -> None:
        """Hand over a part of a record that is of no known type. A call in it counts as unread."""

    def note(self, remark: str) -> None:
        """Say something about the file that is no fault of it."""


@dataclass(frozen=True, slots=True)
class LogReader:
    """Recognises and reads one format of logs. Register it in the group `gatebench.logs`."""

    # The name of the format.
    summary: str
    # Given each of a file's first records: whether the file is in this format.
    claims: Callable[[Json], bool]
    read: Callable[[Log], Iterable[LoggedTrace]]
    # Whether a record is of a type that `read` reads, or that is known to hold no call. `read` is
    # given only these. With None it is given all, and is checked by the calls that it returns.
    knows: Callable[[Json], bool] | None = None
