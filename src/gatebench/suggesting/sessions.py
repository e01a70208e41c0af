"""The sessions in some logs: earlier ones to draft on, and later ones to measure on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic_core import to_json

from gatebench.base.errors import GatebenchError
from gatebench.base.text import count_of
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.tools import Call
from gatebench.results.store.logged import (
    INDEX,
    LOGS,
    TRACES,
    Count,
    Mark,
    Stored,
    StoredTrace,
    call_id,
    read_findings,
    read_index,
    read_trace,
    short_hash,
)
from gatebench.sources.logs.collecting import write_findings

# What fewer sessions did is not routine, and earns no rule.
FEWEST_SESSIONS = 3
_LATER_SHARE = 0.3
# How hosts start the result of a call that a person, a rule or a hook did not let run.
_REFUSED = re.compile(
    r"(?i)user (?:doesn't|does not|did not|didn't) (?:want|allow|approve)"
    r"|user (?:has )?(?:rejected|denied|declined|refused|cancell?ed)"
    r"|(?:rejected|denied|declined|refused|aborted|cancell?ed|interrupted) by (?:the )?user"
    r"|permission (?:to use|for this) .*(?:been|was) (?:auto-)?(?:denied|rejected)"
    r"|requested permissions? to|operation cancelled|PreToolUse\S* hook|blocked by (?:a )?hook"
)
# How far into a result to look. One that is no error may be a file that has such words.
_INTO_AN_ERROR, _INTO_OTHERS = 600, 80


@dataclass(frozen=True, slots=True)
class PastCall:
    # As interruptions.csv names it.
    id: str
    call: Call
    trace: str
    # A sub-agent's calls are in its parent's session.
    session: str
    # The folders that its trace has stood in so far. Empty if the log has none.
    cwds: tuple[str, ...]
    was_refused: bool
    # The user has marked it as rightly interrupted.
    is_marked: bool

    @property
    def earns(self) -> bool:
        """Whether it may count towards a rule."""
        return not (self.was_refused or self.is_marked)


@dataclass(frozen=True, slots=True)
class SessionSet:
    """Some of the sessions, the earliest first."""

    calls: Sequence[PastCall]
    # It holds these sessions alone, and can be given as logs.
    folder: Path

    @property
    def earning(self) -> list[PastCall]:
        return [each for each in self.calls if each.earns]

    def __str__(self) -> str:
        sessions, calls = sessions_in(self.calls), len(self.calls)
        return f"{count_of(sessions, 'session')} ({count_of(calls, 'call')})"


@dataclass(frozen=True, slots=True)
class SessionSplit:
    earlier: SessionSet
    later: SessionSet
    # False if some session has no time, so that the logs' own order was taken.
    is_by_time: bool


def sessions_in(calls: Iterable[PastCall]) -> int:
    return len({each.session for each in calls})


def is_routine(calls: Iterable[PastCall]) -> bool:
    """Tell whether enough sessions made these calls to earn a rule."""
    return sessions_in(each for each in calls if each.earns) >= FEWEST_SESSIONS


def split_sessions(logs: Path, marks: Mapping[str, Mark], scratch: Path) -> SessionSplit:
    """Split the traces that a backtest has read into `logs`. A session is never cut in two."""
    index = dict(read_index(logs))
    calls: dict[str, list[PastCall]] = defaultdict(list)
    times: dict[str, list[str]] = defaultdict(list)
    for id, stored in index.items():
        trace = read_trace(logs, Case(id, Brief(""), True, truth=list(stored)))
        for number, past in _calls_of(id, trace, stored, marks):
            calls[past.session].append(past)
            times[past.session] += filter(None, [trace.times[number - 1]])
    if len(calls) <= FEWEST_SESSIONS:
        raise GatebenchError(
            f"the logs hold {count_of(len(calls), 'session')} with a call. A rule needs "
            f"{FEWEST_SESSIONS}, and the draft is measured on others. Give more logs."
        )
    ordered = sorted(calls, key=lambda session: min(times[session], default=""))
    cut = len(ordered) - round(len(ordered) * _LATER_SHARE)

    def part(name: str, sessions: Sequence[str]) -> SessionSet:
        own = [past for session in sessions for past in calls[session]]
        _copy(logs, {past.trace: index[past.trace] for past in own}, scratch / name / LOGS)
        return SessionSet(own, scratch / name)

    earlier, later = part("earlier", ordered[:cut]), part("later", ordered[cut:])
    return SessionSplit(earlier, later, all(times.values()))


def _calls_of(
    id: str, trace: StoredTrace, stored: Stored, marks: Mapping[str, Mark]
) -> Iterator[tuple[int, PastCall]]:
    """Yield each call that counts in this trace, with its number."""
    cwds, repeats = tuple(filter(None, trace.cwds))[:1], set(stored.repeats)
    for number, (tool, args, result, failed, _) in enumerate(trace.calls, 1):
        if (cwd := trace.cwds[number - 1]) and cwd != cwds[-1]:
            cwds += (cwd,)
        if args is None or number in repeats:
            continue
        name, session = call_id(id, number, tool, args), trace.session or id
        refused = bool(
            _REFUSED.search((result or "")[: _INTO_AN_ERROR if failed else _INTO_OTHERS])
        )
        marked = marks.get(name) == "right"
        yield number, PastCall(name, Call(tool, args), id, session, cwds, refused, marked)


def _copy(logs: Path, index: Mapping[str, Stored], folder: Path) -> None:
    """Store some of the traces as a backtest does, so that their calls keep their names."""
    folder.mkdir(parents=True)
    (folder / TRACES).hardlink_to(logs / TRACES)
    (folder / INDEX).write_bytes(lines := b"".join(to_json(each) + b"\n" for each in index.items()))
    found = read_findings(logs)
    count = Count(0, len(index), sum(stored.calls for stored in index.values()))
    formats, hashed = {", ".join(found.formats): count}, f"sha256:{short_hash(lines, 64)}"
    write_findings(folder, replace(found, formats=formats, hash=hashed, accepted=True))
