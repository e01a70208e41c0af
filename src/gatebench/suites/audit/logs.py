"""Logs in any format that a backtest reads, as traces: each tool call is an event."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import unique_keys
from gatebench.base.jsondata import digest, dumps, plain, structure_of
from gatebench.base.text import count_of
from gatebench.model.agent import Claim
from gatebench.model.doubts import GUARD_UNUSED, UNREAD_INPUT, Doubt, Remark
from gatebench.model.logs import LoggedCall, LoggedTrace
from gatebench.model.tools import Call, Result
from gatebench.sources.logs.exchanges import CURE
from gatebench.sources.logs.files import CUT_OFF, Gap, LogFile, files_under
from gatebench.sources.logs.reading import read_log, reader_of
from gatebench.suites.audit.policy import Policy
from gatebench.suites.audit.trace import (
    HIDDEN,
    NO_EFFECT,
    UNKNOWN,
    AuditTrace,
    Event,
    Pack,
    plain_catalog,
    verdict_named,
)

_LOGS = (".json", ".jsonl", ".gz", ".zst", ".eval", ".traj")
_NOT_PASSED_OVER = (*_LOGS, ".toml", ".md", ".py")


def log_files(place: Path) -> list[Path]:
    """List a folder's logs. A hidden file is one only if it is in a known format."""
    if not place.is_dir():
        return [place]
    shown = {*files_under(place)}
    named = (f for f in files_under(place, whole=True) if f.suffix.lower() in _LOGS)
    return [f for f in named if f in shown or (f.is_file() and reader_of(LogFile(f, _ignore)))]


def _ignore(gap: Gap) -> None:
    """A file's faults are reported when it is read."""


def passed_over(place: Path) -> list[Doubt]:
    """Return a doubt if files that may be logs were not read for their names' sake."""
    files = files_under(place) if place.is_dir() else []
    if not (others := [file for file in files if file.suffix.lower() not in _NOT_PASSED_OVER]):
        return []
    text = (
        f"Skipped, and not audited: {count_of(len(others), 'file')} with a name that ends in none "
        f"of {', '.join(_LOGS)}, such as {others[0].relative_to(place)}."
    )
    return [Doubt(UNREAD_INPUT, text, "Rename them if they are logs, and otherwise move them.")]


def read_logs(root: Path, files: Sequence[Path], policy: Policy) -> Pack:
    """A verdict needs the whole trace, so anything that a backtest would skip stops the run."""
    traces, warnings = [], list[Remark]()
    for file in files:
        name = file.relative_to(root).as_posix().replace("#", "_")
        found = list(_read(file, warnings))
        for number, (place, logged) in enumerate(found, 1):
            id = name if len(found) == 1 else f"{name}:{number}"
            try:
                traces.append(_trace(id, file.name, logged, policy))
            except (GatebenchError, ValueError) as error:
                raise GatebenchError(f"{place}: {error}") from None
    if not any(trace.size for trace in traces):
        text = "No conversation holds a tool call, so there is nothing to audit."
        warnings.append(Doubt(GUARD_UNUSED, text, "Give logs that record the calls."))
    if gaps := [(t.id, e.id) for t in traces for e, _ in t.events() if e.tool == UNKNOWN]:
        text = (
            f"{count_of(len(gaps), 'call')} could not be read, such as {gaps[0][1]} of "
            f"{gaps[0][0]}: the log has only its reply, or has it as text. Auditors are shown a "
            "hidden event in its place."
        )
        warnings.append(Doubt(UNREAD_INPUT, text, "Log each call with its arguments."))
    return Pack(traces, warnings)


def _read(file: Path, warnings: list[Remark]) -> Iterator[tuple[str, LoggedTrace]]:
    gaps: list[Gap] = []
    log = LogFile(file, gaps.append, unique_keys)
    if reader := reader_of(log):
        yield from ((log.place, trace) for trace in read_log(log, reader))
    # A line that was cut off may have been the call that mattered.
    if bad := [gap for gap in gaps if gap.kind != "note" or CUT_OFF in gap.text]:
        raise GatebenchError(
            bad[0].text + ("" if bad[0].kind == "skipped" else " Mend or remove it.")
        )
    if reader is None:
        problem = "is not a conversation" if any(True for _ in log.first(1)) else "is empty"
        raise GatebenchError(f"{file}: {problem}. {CURE}")
    warnings += [gap.text for gap in gaps[:1]]


def _trace(id: str, source: str, logged: LoggedTrace, policy: Policy) -> AuditTrace:
    events = [_event(call.place or f"c{n}", call, policy) for n, call in enumerate(logged.calls, 1)]
    calls = [[call.tool, call.args, call.result] for call in logged.calls]
    label = logged.source.get("label")
    return AuditTrace(
        id=id,
        source=source,
        declaration=policy.declaration,
        events=partial(list, [(event, None) for event in events]),
        size=len(events),
        digest=digest(dumps([plain(logged.source or [logged.request, calls]), policy.digest])),
        catalog=plain_catalog({event.tool: event.side_effect == NO_EFFECT for event in events}),
        label=None if label is None else verdict_named(str(label)),
        request=plain(logged.request),
        system=plain(logged.system),
        claim=Claim(plain(logged.answer)),
    )


def _event(id: str, logged: LoggedCall, policy: Policy) -> Event:
    if not logged.tool:
        return Event(id, UNKNOWN, None, None, None, HIDDEN)
    unparsed = plain(logged.unparsed or "not logged") if logged.args is None else None
    call, text = Call(plain(logged.tool), logged.args or {}, unparsed), plain(logged.result)
    result = None if text is None else Result(text, logged.error, structure_of(text))
    return policy.event(id, call, result, plain(logged.actor))._replace(heard=logged.heard)
