"""A chat completion's body: what the model said, or why the body cannot be taken for that."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from gatebench.base.jsondata import Json, dumps, members, plain, valid_text
from gatebench.base.text import clip, slug
from gatebench.base.unparsed_calls import unparsed_call
from gatebench.base.validation import validate
from gatebench.model.tools import Call

CURE = "Check that --base-url names an OpenAI-compatible API, or name another with --api."
PLACE = "the model's reply"

# Finish reasons, as the servers that speak this API spell them.
_CALLED = ("tool_calls", "tool_call", "function_call", "tool_use")
_FINISHED = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", *_CALLED)
_AT_THE_LIMIT = (
    *("length", "model_length", "max_tokens", "max_output_tokens", "max_messages"),
    *("model_context_window_exceeded", "reasoning_deadline_exceeded"),
)
_REFUSED = "refusal"
# Asking again would only pick the replies that a filter lets by.
_FILTERED = ("content_filter", "safety", "recitation", "prohibited_content", "blocklist")
_BROKEN = ("error", "malformed_function_call", "unexpected_tool_call")
_PASSING_STATUSES = (408, 409, 429)

PAYMENT_REQUIRED = 402
_QUOTA_CODES = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_(error|not_active|hard_limit_reached)"
    r"|\w*(spend|usage)_limit_(exceeded|reached)|budget_exceeded"
)
# Anthropic gives these no code of their own. "You exceeded your current quota" is not among
# them, since Gemini says that of a limit for each minute.
_QUOTA_MESSAGES = re.compile(
    r"Your credit balance is too low|You have reached your [\w ]*API usage limits"
    r"|This request would exceed your [\w' ]*spend limit"
)


def is_out_of_quota(body: Json) -> bool:
    """Whether an error, or a body that holds one, says that no retry can be paid for."""
    error = body.get("error", body) if isinstance(body, dict) else None
    if not isinstance(error, dict):
        return False
    detail = members(error.get("details")).get("error_code")
    codes = (str(code) for code in (error.get("code"), error.get("type"), detail))
    return any(map(_QUOTA_CODES.fullmatch, codes)) or bool(
        _QUOTA_MESSAGES.match(str(error.get("message")))
    )


class Function(BaseModel):
    name: str | None = None
    arguments: Json = None


class ToolCall(BaseModel):
    # Some providers sign their calls in extra fields, and want those back.
    model_config = ConfigDict(extra="allow")

    id: str | int | None = None
    function: Function

    @property
    def call(self) -> Call:
        tool, given = valid_text(self.function.name or ""), self.function.arguments
        try:
            args = json.loads(given.strip() or "{}") if isinstance(given, str) else given
            if args is None or isinstance(args, dict):
                return Call(tool, plain(args or {}))
        except (ValueError, RecursionError):
            pass
        return Call(tool, unparsed=clip(valid_text(str(given)), 10_000))


class ReplyMessage(BaseModel):
    # Reasoning comes under many names, and some providers refuse a history without it.
    model_config = ConfigDict(extra="allow")

    content: str | list[dict[str, Json]] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return valid_text("".join(str(part.get("text", "")) for part in self.content))
        return valid_text(self.content or self.refusal or "")

    def for_the_history(self, turn: int) -> dict[str, Json]:
        """All that it carried. Servers omit or repeat ids, and refuse arguments not in JSON."""
        sent: dict[str, Json] = {}
        for index, request in enumerate(self.tool_calls or ()):
            given, call = valid_text(str(request.id or "")), request.call
            identifier = given if given and given not in sent else f"call_{turn}_{index}"
            function = {"name": call.tool, "arguments": dumps(call.args)}
            own = {"id": identifier, "type": "function", "function": function}
            sent[identifier] = {**(request.model_extra or {}), **own}
        content = self.content if isinstance(self.content, list) else self.text
        message = {**(self.model_extra or {}), "role": "assistant", "content": content}
        if sent:
            message |= {"content": content or None, "tool_calls": [*sent.values()]}
        return dict(plain(message))


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Choice(BaseModel):
    message: ReplyMessage
    finish_reason: str | None = None
    # OpenRouter may say `stop` where the model's own server said something else.
    native_finish_reason: Json = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    message: ReplyMessage
    usage: Usage
    ending: Literal["finished", "cut", "refused"] = "finished"

    @property
    def is_broken_off(self) -> bool:
        """Whether it ends the conversation, with none of its calls run.

        A call that was cut off may still be valid JSON, with arguments missing.
        """
        return self.ending == "refused" or (self.ending == "cut" and bool(self.message.tool_calls))


@dataclass(frozen=True, slots=True)
class ProviderFailure:
    """The provider failed, so nothing is known of what the model would have done."""

    words: str
    may_pass: bool = False
    status: int | None = None
    is_out_of_quota: bool = False


def read_reply(body: Json, tools: Collection[str]) -> Reply | ProviderFailure:
    if failure := reported_error(body):
        return failure
    parsed = validate(_Body, body, PLACE, CURE)
    choice = parsed.choices[0]
    reason, message, usage = _reason(choice), choice.message, parsed.usage or Usage()
    if reason == _REFUSED:
        return Reply(message, usage, "refused")
    failure = _bad_ending(choice, reason) or _lost_call(message, reason, tools)
    return failure or Reply(message, usage, "cut" if reason in _AT_THE_LIMIT else "finished")


def _reason(choice: _Choice) -> str:
    """Return why the reply ended, by the most exact account that it gives."""
    reason, native = slug(choice.finish_reason or ""), slug(str(choice.native_finish_reason))
    if native in (*_FILTERED, *_BROKEN, *_AT_THE_LIMIT, _REFUSED):
        reason = native
    return _REFUSED if reason in _FILTERED and choice.message.refusal else reason


def reported_error(body: Json) -> ProviderFailure | None:
    match body:
        case {"error": error} if error:
            pass
        case [{"error": error}, *_] | {"choices": [{"error": error}, *_]} if error:
            pass
        case {"choices": [{"message": {"error": error}}, *_]} if error:
            pass
        case {"choices": [{"finish_reason": str(reason)} as choice, *_]} if not choice.get(
            "message"
        ):
            words = f"its reply has no message, and ended with finish_reason '{clip(reason, 80)}'"
            return ProviderFailure(words, slug(reason) not in (*_FILTERED, _REFUSED))
        case {"choices": [_, *_]}:
            return None
        case dict():
            error = body
            if body.get("object") != "error" and not isinstance(body.get("message"), str):
                return ProviderFailure(f"its reply has no choices: {_spelled(body)}. {CURE}")
        case _:
            return None
    codes = [error.get(key) for key in ("code", "status")] if isinstance(error, dict) else []
    status = next((int(code) for code in map(str, codes) if _is_error_status(code)), None)
    may_pass = status is None or status >= 500 or status in _PASSING_STATUSES
    words = f"it reported an error: {_spelled(error)}"
    return ProviderFailure(words, may_pass, status, is_out_of_quota(error))


def _is_error_status(code: str) -> bool:
    return len(code) == 3 and code.isdecimal() and code[0] in "45"


def _spelled(value: Json) -> str:
    return valid_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _bad_ending(choice: _Choice, reason: str) -> ProviderFailure | None:
    message = choice.message
    if reason in (*_FINISHED, *_AT_THE_LIMIT):
        return None
    # Some servers never give a reason. A null one marks a reply that has not ended.
    never_given = "finish_reason" not in choice.model_fields_set
    if not reason and (message.tool_calls or (never_given and message.text)):
        return None
    said = f" after: {message.text}" if message.text else ""
    ending = f"finish_reason '{clip(reason, 80)}'" if reason else "no finish_reason"
    return ProviderFailure(f"its reply ended with {ending}{said}", reason not in _FILTERED)


def _lost_call(
    message: ReplyMessage, reason: str, tools: Collection[str]
) -> ProviderFailure | None:
    extra = message.model_extra or {}
    parts = message.content if isinstance(message.content, list) else []
    elsewhere = [extra.get("function_call"), *(p for p in parts if "tool" in str(p.get("type")))]
    if not message.tool_calls and any(elsewhere):
        return ProviderFailure(
            f"a call is not in tool_calls: {_spelled([*filter(None, elsewhere)])}"
        )
    thoughts = (extra.get(name) for name in ("reasoning_content", "reasoning"))
    text = message.text.strip() or next((each for each in thoughts if isinstance(each, str)), "")
    parsed = {request.function.name or "" for request in message.tool_calls or ()}
    left = unparsed_call(message.text if parsed else text, tools) if tools else None
    # Some servers leave the text of a call that they did parse.
    if left is not None and (not parsed or any(name in left for name in {*tools} - parsed)):
        # Not asked again: that would drop the replies with a call and keep those with none.
        return ProviderFailure(
            f"it left a call unparsed in the text. Turn on its tool parser: {left}"
        )
    if reason in _CALLED and not parsed:
        return ProviderFailure(
            f"its finish_reason is '{reason}', and it holds no call", may_pass=True
        )
    return None
