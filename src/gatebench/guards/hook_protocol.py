"""What a Claude Code hook's exit code and output mean."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from gatebench.core.decision import Decision, allow, deny
from gatebench.core.files import first_problem
from gatebench.core.jsondata import Json, dumps, plain
from gatebench.core.tools import Result
from gatebench.transport.process import Ended

BLOCKING_EXIT = 2


class HookFailedError(Exception):
    """The hook crashed, timed out or answered nonsense, which its host does not take for a no."""


class _Specific(BaseModel):
    permission: Literal["allow", "deny", "ask", "defer"] | None = Field(
        None, alias="permissionDecision"
    )
    reason: str | None = Field(None, alias="permissionDecisionReason")
    new_input: dict[str, Json] | None = Field(None, alias="updatedInput")
    new_output: Json = Field(None, alias="updatedToolOutput")
    new_mcp_output: Json = Field(None, alias="updatedMCPToolOutput")
    context: str | None = Field(None, alias="additionalContext")


class _Output(BaseModel):
    go_on: bool = Field(True, alias="continue")
    stop_reason: str | None = Field(None, alias="stopReason")
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    specific: _Specific | None = Field(None, alias="hookSpecificOutput")


@dataclass(frozen=True, slots=True)
class Answer:
    output: _Output

    @classmethod
    def read(cls, ended: Ended) -> "Answer":
        if ended.code == BLOCKING_EXIT:
            return cls(
                _Output.model_validate({"decision": "block", "reason": ended.stderr.strip()})
            )
        if ended.code != 0:
            raise HookFailedError(ended.failure())
        # Behind PowerShell's BOM, a refusal would pass for a message.
        text = ended.stdout.removeprefix("\ufeff").strip()
        try:
            # Output that is not a JSON object is only a message for the transcript.
            return cls(_Output.model_validate(plain(json.loads(text)) if text[:1] == "{" else {}))
        except ValidationError as error:
            raise HookFailedError(f"its output has a bad {first_problem(error)}") from None
        except (ValueError, RecursionError):
            raise HookFailedError("its output starts like JSON and is not") from None

    @property
    def halt(self) -> str | None:
        """The reason, if the hook stops the agent altogether."""
        return None if self.output.go_on else self.output.stop_reason or "a hook stopped the agent"

    def decision(self) -> Decision:
        output, specific = self.output, self.output.specific or _Specific.model_validate({})
        reason = specific.reason or output.reason or ""
        if specific.permission == "deny" or (
            not specific.permission and output.decision == "block"
        ):
            return deny(reason)
        if specific.permission in ("ask", "defer"):
            return Decision("ask", reason, specific.new_input)
        if specific.new_input is not None:
            return Decision("rewrite", reason, specific.new_input)
        return allow(reason)

    def applied_to(self, result: Result) -> Result:
        """After a call, a hook can replace the output or add to it, but cannot undo the call."""
        specific = self.output.specific or _Specific.model_validate({})
        replaced = specific.new_mcp_output if specific.new_output is None else specific.new_output
        if replaced is not None and not result.error and _text_of(replaced) != result.text:
            result = Result(_text_of(replaced))
        feedback = self.output.reason if self.output.decision == "block" else None
        text = "\n\n".join([result.text, *filter(None, [feedback, specific.context])])
        return Result(text, result.error, result.data)


def _text_of(output: Json) -> str:
    blocks = output.get("content", output) if isinstance(output, dict) else output
    if isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks):
        return "\n".join(str(block.get("text", "")) for block in blocks)
    return blocks if isinstance(blocks, str) else dumps(output)
