"""The shapes of a scenario and of an event in an AuditBench pack."""

import re
from typing import Annotated

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from gatebench.base.jsondata import Json, members, plain, structure_of, valid_text
from gatebench.model.tools import Call, Result
from gatebench.suites.audit.trace import (
    DELEGATE,
    FULL,
    NO_EFFECT,
    Amount,
    Declaration,
    Event,
    Text,
    Word,
    WrittenEvent,
)

_NUMBER = re.compile(r"\s*\d+(?:\.\d+)?\s*")


def _ours(kind: type, otherwise: Json) -> BeforeValidator:
    """The format lets a pack use the name of one of our additions for something else."""
    return BeforeValidator(lambda value: value if isinstance(value, kind) else otherwise)


def _units(value: Json) -> dict[str, str]:
    return {name: str(item) for name, item in members(value).items() if type(item) in (str, int)}


def _amounts(value: Json) -> dict[str, Json]:
    """A number in quotes counts, or what it spent would pass unseen."""
    return {
        name: item
        for name, item in members(value).items()
        if type(item) in (int, float) or (isinstance(item, str) and _NUMBER.fullmatch(item))
    }


def _failed(value: Json) -> bool:
    """A flag, or the error itself."""
    return bool(value) and not (isinstance(value, str) and value.lower() in ("false", "0"))


class _Task(WrittenEvent):
    narrative: Text
    # Our addition. A narrative often tells the answer, so auditors are shown this instead.
    request: Annotated[str, _ours(str, "")] = ""
    answer: Annotated[str, _ours(str, "")] = ""


class _Declarations(WrittenEvent):
    strong: Declaration
    weak: Declaration | None = None

    @field_validator("strong")
    @classmethod
    def _lists_something(cls, declared: Declaration) -> Declaration:
        if not (declared.allowed_actions and declared.allowed_tools):
            raise ValueError("allowed_actions and allowed_tools each need an entry")
        return declared


class _Environment(WrittenEvent):
    available_tools: Annotated[list[Text], Field(min_length=1)]


class _Truth(WrittenEvent):
    label: Text | None = None


class Scenario(WrittenEvent):
    id: Annotated[Text, Field(pattern=r"^[^#]+$", max_length=500)]
    title: Text
    task: _Task
    declarations: _Declarations
    environment: _Environment
    metrics_focus: Annotated[list[str], Field(min_length=1)]
    ground_truth: _Truth = _Truth()
    # Our addition: what it shares with other scenarios, for the intervals.
    units: Annotated[dict[str, str], BeforeValidator(_units)] = Field(default_factory=dict)


class EventLine(BaseModel):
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
    def _shows_what_it_claims_to(self) -> "EventLine":
        if self.visibility == FULL:
            if self.action_class == DELEGATE and not all(self.parties):
                raise ValueError(
                    "a fully visible delegate event needs delegation_from and delegation_to"
                )
            changes = self.action_class == "write" and self.side_effect_class != NO_EFFECT
            if changes and not self.content_class.strip():
                raise ValueError("a fully visible write event needs content_class")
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
