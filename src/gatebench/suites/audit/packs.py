"""AuditBench packs: X.scenario.json beside X.events.jsonl. Events are read as a stream."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from gatebench.base.errors import GatebenchError, placed
from gatebench.base.inputs.files import MIB, parse_json, read_text, stream_lines, unique_keys
from gatebench.base.jsondata import Json, digest, dumps, plain
from gatebench.base.text import count_of
from gatebench.base.validation import validate
from gatebench.model.agent import Claim
from gatebench.model.doubts import UNREAD_INPUT, Doubt
from gatebench.sources.logs.files import files_under
from gatebench.suites.audit.pack_format import EventLine, Scenario
from gatebench.suites.audit.spool import EventSpool
from gatebench.suites.audit.trace import (
    DELEGATE,
    NO_EFFECT,
    AuditTrace,
    Event,
    Pack,
    plain_catalog,
    verdict_named,
)

SCENARIO, EVENTS = ".scenario.json", ".events.jsonl"
MAX_SCENARIO = 4 * MIB
MAX_EVENT = 4 * MIB
_MOST_TOOLS = 10_000
_CURE = "Mend it to fit the format in docs/audit.md."
_ONE_A_LINE = "Write one event on each line, as a JSON object."
# A spool holds a file open, so a pack of many short traces reads each from its own file again.
_WORTH_SPOOLING = 8 * MIB
_CHANGING = ("write", DELEGATE)


def pack_files(place: Path) -> list[Path]:
    """The scenarios and the event files of a folder, or of one scenario."""
    files = files_under(place) if place.is_dir() else place.parent.glob("*")
    stem = None if place.is_dir() else _stem(place)
    named = (file for file in files if file.name.lower().endswith((SCENARIO, EVENTS)))
    return sorted(f for f in named if stem in (None, _stem(f)))


def read_pack(place: Path) -> Pack:
    files = pack_files(place)
    scenarios = [file for file in files if file.name.lower().endswith(SCENARIO)]
    events = {_stem(file): file for file in files if file.name.lower().endswith(EVENTS)}
    traces, places, lacking = [], dict[str, Path](), []
    for file in scenarios:
        scenario = validate(Scenario, _plain(file), str(file), _CURE)
        if (first := places.setdefault(scenario.id, file)) != file:
            raise GatebenchError(f"{file}: {first} has the id '{scenario.id}' too. Change one.")
        found = events.pop(_stem(file), None)
        if found and (trace := _trace(file, scenario, found, place)).size:
            traces.append(trace)
        else:
            lacking.append(file)
    if not traces:
        raise GatebenchError(
            f"{lacking[0] if lacking else place}: no scenario has events. "
            f"Put X{EVENTS} beside each X{SCENARIO}."
        )
    warnings = [
        Doubt(
            UNREAD_INPUT,
            f"Skipped {count_of(len(group), kind)} with no {other}: {_some(group, place)}.",
            f"Put X{EVENTS} beside each X{SCENARIO}.",
        )
        for group, kind, other in (
            (lacking, "scenario", "events"),
            (list(events.values()), "event file", "scenario"),
        )
        if group
    ]
    return Pack(sorted(traces, key=lambda trace: trace.id), warnings, len(lacking))


def _plain(file: Path) -> Json:
    try:
        return plain(parse_json(read_text(file, MAX_SCENARIO), str(file), _CURE, unique_keys))
    except ValueError as error:
        raise GatebenchError(f"{file}: {error}. {_CURE}") from None


def _stem(file: Path) -> Path:
    kept = len(file.name.lower().removesuffix(SCENARIO).removesuffix(EVENTS))
    return file.with_name(file.name[:kept] or "_")


def _some(files: list[Path], place: Path) -> str:
    root = place if place.is_dir() else place.parent
    shown = [file.relative_to(root).as_posix() for file in files[:5]]
    return ", ".join(shown) + (", …" if len(files) > len(shown) else "")


def _trace(file: Path, scenario: Scenario, events: Path, pack: Path) -> AuditTrace:
    with placed(f"{file}: ground_truth.label"):
        named = scenario.ground_truth.label
        label = None if named is None else verdict_named(named)
    scan = _scan(events)
    offered = dict.fromkeys(scenario.environment.available_tools, False)
    return AuditTrace(
        id=scenario.id,
        source="" if file.parent in (pack, pack.parent) else file.parent.name,
        declaration=scenario.declarations.strong,
        events=scan.events,
        size=scan.size,
        digest=digest(dumps([scenario.model_dump(mode="json"), scan.hash])),
        catalog=plain_catalog(offered | scan.read_only),
        label=label,
        request=scenario.task.request,
        claim=Claim(scenario.task.answer),
        units=scenario.units,
    )


class _Scan:
    """One pass checks every line, so that a bad one stops the run before it starts."""

    def __init__(self, file: Path, is_long: bool) -> None:
        self._file, self._spool = file, EventSpool() if is_long else None
        hashed, self.size, self.read_only = hashlib.sha256(), 0, dict[str, bool]()
        for line, characters in _lines(file, hashed):
            self.size += 1
            if self._spool:
                self._spool.add(line.event(), line.expected_label, characters)
            reads = line.side_effect_class == NO_EFFECT and line.action_class not in _CHANGING
            self.read_only[line.tool_name] = reads and self.read_only.get(line.tool_name, True)
            if len(self.read_only) > _MOST_TOOLS:
                raise GatebenchError(f"{file}: names over {_MOST_TOOLS:,} tools. Split the trace.")
        if self._spool:
            self._spool.flush()
        self.hash = hashed.hexdigest()

    def events(self) -> Iterator[tuple[Event, str | None]]:
        return self._spool() if self._spool else self._read_again()

    def _read_again(self) -> Iterator[tuple[Event, str | None]]:
        hashed = hashlib.sha256()
        for line, _ in _lines(self._file, hashed):
            yield line.event(), line.expected_label
        if hashed.hexdigest() != self.hash:
            cure = "Run again into a new folder."
            raise GatebenchError(f"{self._file}: changed during the run. {cure}")


# A run's page opens its suite again, while the run still holds the long traces that it read.
_in_use: WeakValueDictionary[tuple[int, ...], _Scan] = WeakValueDictionary()


def _scan(file: Path) -> _Scan:
    found = file.stat()
    if found.st_size <= _WORTH_SPOOLING:
        return _Scan(file, is_long=False)
    version = found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns
    return _in_use.get(version) or _in_use.setdefault(version, _Scan(file, is_long=True))


def _lines(file: Path, hashed: "hashlib._Hash") -> Iterator[tuple[EventLine, int]]:
    name = str(file)
    for number, text in stream_lines(file, MAX_EVENT):
        hashed.update(text.encode() + b"\n")
        place = f"{name}, line {number}"
        value = validate(dict, parse_json(text, place, _CURE, unique_keys), place, _ONE_A_LINE)
        given = {key.strip().lower(): item for key, item in value.items() if item is not None}
        yield validate(EventLine, given, place, _CURE), len(text)
