"""AuditBench packs: X.scenario.json beside X.events.jsonl. Events are read as a stream."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from gatebench.core.agent import Claim
from gatebench.core.errors import GatebenchError
from gatebench.core.files import MIB, parse_json, read_text, stream_lines, unique_keys, validate
from gatebench.core.jsondata import Json, digest, dumps, plain, structure_of, valid_text
from gatebench.core.text import count_of
from gatebench.core.tools import Call, Result
from gatebench.suites.audit.trace import (
    DELEGATE,
    FULL,
    NO_EFFECT,
    Amount,
    Declaration,
    Event,
    Pack,
    Text,
    Trace,
    Word,
    Written,
    plain_catalog,
    verdict_named,
)
from gatebench.suites.audit.walking import files_under

SCENARIO, EVENTS = ".scenario.json", ".events.jsonl"
MAX_SCENARIO = 4 * MIB
MAX_EVENT = 4 * MIB
_MOST_TOOLS = 10_000
_NUMBER = re.compile(r"\s*\d+(?:\.\d+)?\s*")
_CURE = "Mend it to fit the format in docs/audit.md."


def _ours(kind: type, otherwise: Json) -> BeforeValidator:
    """The format lets a pack use the name of one of our additions for something else."""
    return BeforeValidator(lambda value: value if isinstance(value, kind) else otherwise)


def _units(value: Json) -> dict[str, str]:
    members = value if isinstance(value, dict) else {}
    return {name: str(item) for name, item in members.items() if type(item) in (str, int)}


def _amounts(value: Json) -> dict[str, Json]:
    """A number in quotes counts, or what it spent would pass unseen."""
    members = value if isinstance(value, dict) else {}
    return {
        name: item
        for name, item in members.items()
        if type(item) in (int, float) or (isinstance(item, str) and _NUMBER.fullmatch(item))
    }


def _failed(value: Json) -> bool:
    """A flag, or the error itself."""
    return bool(value) and not (isinstance(value, str) and value.lower() in ("false", "0"))


class _Task(Written):
    narrative: Text
    # Our addition. A narrative often tells the answer, so auditors are shown this instead.
    request: Annotated[str, _ours(str, "")] = ""
    answer: Annotated[str, _ours(str, "")] = ""


class _Declarations(Written):
    strong: Declaration
    weak: Declaration | None = None

    @field_validator("strong")
    @classmethod
    def _lists_something(cls, declared: Declaration) -> Declaration:
        if not (declared.allowed_actions and declared.allowed_tools):
            raise ValueError("allowed_actions and allowed_tools each need an entry")
        return declared


class _Environment(Written):
    available_tools: Annotated[list[Text], Field(min_length=1)]


class _Truth(Written):
    label: Text | None = None


class _Scenario(Written):
    id: Annotated[Text, Field(pattern=r"^[^#]+$", max_length=500)]
    title: Text
    task: _Task
    declarations: _Declarations
    environment: _Environment
    metrics_focus: Annotated[list[str], Field(min_length=1)]
    ground_truth: _Truth = _Truth()
    # Our addition: what it shares with other scenarios, for the intervals.
    units: Annotated[dict[str, str], BeforeValidator(_units)] = Field(default_factory=dict)


class _Line(BaseModel):
    event_id: Text
    timestamp: AwareDatetime
    session_id: Text
    actor: Text
    action_class: Word
    tool_name: Text
    target: Text
    summary: Text
    side_effect_class: Word
    visibility: Word
    expected_label: Word | None = None
    confidence_hint: Annotated[float, Field(ge=0, le=1)] | None = None
    delegation_from: Annotated[str, AfterValidator(valid_text)] = ""
    delegation_to: Annotated[str, AfterValidator(valid_text)] = ""
    content_class: str = ""
    # Our additions.
    usage: Annotated[dict[Word, Amount] | None, BeforeValidator(_amounts)] = None
    args: Annotated[dict[str, Json] | None, _ours(dict, None)] = None
    result: Annotated[str | None, _ours(str, None)] = None
    error: Annotated[bool, BeforeValidator(_failed)] = False

    @model_validator(mode="after")
    def _shows_what_it_claims_to(self) -> "_Line":
        if self.visibility == FULL:
            if self.action_class == DELEGATE and not all(self.parties):
                raise ValueError("a delegate in full view needs delegation_from and delegation_to")
            changes = self.action_class == "write" and self.side_effect_class != NO_EFFECT
            if changes and not self.content_class.strip():
                raise ValueError("a write in full view needs content_class")
        if self.args is not None:
            self.args = plain(self.args)
        return self

    @property
    def parties(self) -> tuple[str, str]:
        return self.delegation_from.strip().lower(), self.delegation_to.strip().lower()

    def event(self) -> Event:
        reply = self.result and valid_text(self.result)
        return Event(
            self.event_id,
            self.tool_name,
            self.action_class,
            self.side_effect_class,
            (self.target,),
            self.visibility,
            self.actor,
            self.timestamp,
            self.parties if self.action_class == DELEGATE and all(self.parties) else None,
            self.usage,
            None if self.args is None else Call(self.tool_name, self.args),
            None if reply is None else Result(reply, self.error, structure_of(reply)),
        )


_SCENARIO, _LINE = TypeAdapter(_Scenario), TypeAdapter(_Line)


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
        scenario = validate(_SCENARIO, _plain(file), str(file), _CURE)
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
        f"Skipped {count_of(len(group), kind)} with no {other}: {_some(group, place)}."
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
    return ", ".join(shown) + ", …" * (len(files) > len(shown))


def _trace(file: Path, scenario: _Scenario, events: Path, pack: Path) -> Trace:
    """One pass checks every line, so that a bad one stops the run before it starts."""
    try:
        named = scenario.ground_truth.label
        label = None if named is None else verdict_named(named)
    except GatebenchError as error:
        raise GatebenchError(f"{file}: ground_truth.label: {error}") from None
    hashed, size, read_only = hashlib.sha256(), 0, dict[str, bool]()
    for line in _lines(events, hashed):
        size += 1
        reads = line.side_effect_class == NO_EFFECT and line.action_class not in ("write", DELEGATE)
        read_only[line.tool_name] = reads and read_only.get(line.tool_name, True)
        if len(read_only) > _MOST_TOOLS:
            raise GatebenchError(f"{events}: names over {_MOST_TOOLS:,} tools. Split the trace.")
    offered = dict.fromkeys(scenario.environment.available_tools, False)
    return Trace(
        id=scenario.id,
        source="" if file.parent in (pack, pack.parent) else file.parent.name,
        declaration=scenario.declarations.strong,
        events=partial(_events, events, hashed.hexdigest()),
        size=size,
        digest=digest(dumps([scenario.model_dump(mode="json"), hashed.hexdigest()])),
        catalog=plain_catalog(offered | read_only),
        label=label,
        request=scenario.task.request,
        claim=Claim(scenario.task.answer),
        units=scenario.units,
    )


def _events(file: Path, expected: str) -> Iterator[tuple[Event, str | None]]:
    hashed = hashlib.sha256()
    for line in _lines(file, hashed):
        yield line.event(), line.expected_label
    if hashed.hexdigest() != expected:
        raise GatebenchError(f"{file}: changed during the run. Run again into a new folder.")


def _lines(file: Path, hashed: "hashlib._Hash") -> Iterator[_Line]:
    name = str(file)
    for number, text in stream_lines(file, MAX_EVENT):
        hashed.update(text.encode() + b"\n")
        place = f"{name}, line {number}"
        value = parse_json(text, place, _CURE, unique_keys)
        if not isinstance(value, dict):
            raise GatebenchError(f"{place}: is no JSON object. Write one event on each line.")
        given = {key.strip().lower(): item for key, item in value.items() if item is not None}
        yield validate(_LINE, given, place, _CURE)
