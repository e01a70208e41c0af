"""What the server accepts. Members that it does not know are ignored."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.base.validation import first_problem
from gatebench.nil.wire import RefusedError

Name = Annotated[str, Field(max_length=256)]
Key = Annotated[str, Field(min_length=8, max_length=256)]


class WireMessage(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class Envelope(WireMessage):
    """A NIL message. `id`, `performative` and `ts` are optional, as in NIL's own tests."""

    nil: Literal["0.1"]
    performative: str | None = None
    grant: Name
    workspace: Name
    body: dict[str, Json]


class Propose(WireMessage):
    verb: str
    args: Json


class Commit(WireMessage):
    proposal: Name
    idempotency_key: Key


class Query(WireMessage):
    verb: str
    args: Json = {}


class Rollback(WireMessage):
    compensation_token: Name
    reason: Literal["saga_unwind", "owner_cancel", "downstream_failed", "agent_repair"]
    idempotency_key: Key | None = None


class Decide(WireMessage):
    # A misspelt `modification` must not turn into a plain approval.
    model_config = ConfigDict(extra="forbid")

    proposal: Name
    approved: bool
    actor: Annotated[Name, Field(pattern="^owner:")]
    reason: str | None = None
    modification: dict[str, Json] | None = None

    @model_validator(mode="after")
    def _modifies_only_with_approval(self) -> Self:
        if self.modification is not None and not self.approved:
            raise ValueError("a modification needs approval")
        return self


M = TypeVar("M", bound=WireMessage)


def parsed(kind: type[M], content: Json) -> M:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise RefusedError("MALFORMED", clip(first_problem(error), 300)) from None
