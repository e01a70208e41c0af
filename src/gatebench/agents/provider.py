"""The chat-completions wire: one request, with back-off, and its reply checked."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import openai
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from gatebench.core.errors import GatebenchError, describe
from gatebench.core.experiment import ModelSettings
from gatebench.core.files import parse_json, validate
from gatebench.core.jsondata import Json, valid_text
from gatebench.core.text import REDACTED, clip
from gatebench.core.tools import ToolSpec
from gatebench.transport.web import is_loopback, require_url

_CURE = "Check that --base-url names an OpenAI-compatible API."


class Function(BaseModel):
    name: str | None = None
    arguments: Json = None


class ToolCall(BaseModel):
    # Some providers sign their calls in extra fields, and want those back.
    model_config = ConfigDict(extra="allow")

    id: str | int | None = None
    function: Function


class Message(BaseModel):
    content: str | list[dict[str, Json]] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return valid_text("".join(str(part.get("text", "")) for part in self.content))
        return valid_text(self.content or self.refusal or "")


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None


_REPLY = TypeAdapter(Reply)


class Provider:
    def __init__(self, model: str, settings: ModelSettings) -> None:
        url = settings.base_url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise GatebenchError(
                f"model:{model} needs its server's address. Give --base-url, such as "
                "http://127.0.0.1:8080/v1, or set OPENAI_BASE_URL."
            )
        require_url(url, "--base-url")
        self._url = urlsplit(url)
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not self._key and settings.api_key_env != ModelSettings().api_key_env:
            raise GatebenchError(
                "the variable that --api-key-env names is not set. Give its name, not the key."
            )
        self._model = model
        self._settings = settings

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The SDK backs off on 408, 409, 429, 5xx and lost connections, and heeds Retry-After.
        self._client = openai.AsyncOpenAI(
            base_url=self._url._replace(query="").geturl(),
            default_query=dict(parse_qsl(self._url.query)),
            api_key=self._key or "none",
            max_retries=self._settings.retries,
            # A redirect would lead to an address that the user did not give.
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not is_loopback(self._url.geturl())
            ),
        )
        async with self._client:
            yield

    async def complete(self, messages: list[Json], tools: Sequence[ToolSpec]) -> Reply:
        body: dict[str, Json] = {"model": self._model, "messages": messages}
        if tools:
            body["tools"] = [{"type": "function", "function": _function(tool)} for tool in tools]
        if self._settings.temperature is not None:
            body["temperature"] = self._settings.temperature
        if self._settings.max_reply_tokens is not None:
            body["max_completion_tokens"] = self._settings.max_reply_tokens
        try:
            text = await self._client.post("/chat/completions", body=body, cast_to=str)
        except openai.APIStatusError as error:
            detail = error.response.text.replace(self._key or REDACTED, REDACTED)
            raise GatebenchError(
                f"the model's server answered HTTP {error.status_code}: {clip(detail, 300)}"
            ) from None
        except openai.APIError as error:
            cause = describe(error.__cause__ or error).replace(self._key or REDACTED, REDACTED)
            raise GatebenchError(f"the model's server could not be reached: {cause}") from None
        place = "the model's reply"
        return validate(_REPLY, parse_json(text, place, _CURE), place, _CURE)


def _function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
