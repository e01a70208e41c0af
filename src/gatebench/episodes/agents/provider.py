"""A model's server: one request, with back-off, and its reply checked."""

import asyncio
import os
import random
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from gatebench.base.errors import (
    GatebenchError,
    StopRunError,
    UnreachableError,
    describe,
    needs_extra,
)
from gatebench.base.inputs.files import parse_json
from gatebench.base.inputs.variables import expanded, expanded_url
from gatebench.base.jsondata import Json, structure_of
from gatebench.base.masking.redaction import REDACTED
from gatebench.base.text import excerpt
from gatebench.base.transport.web import is_loopback, require_url
from gatebench.episodes.agents.apis import APIS
from gatebench.episodes.agents.names import ProviderNames
from gatebench.episodes.agents.replies import (
    CURE,
    PAYMENT_REQUIRED,
    PLACE,
    ProviderFailure,
    Reply,
    ReplyMessage,
    is_out_of_quota,
    read_reply,
)
from gatebench.model.experiment import KEY_VARIABLES, ModelSettings
from gatebench.model.tools import ToolSpec
from gatebench.model.world import Tokens

_REFUSED_THE_REQUEST = (400, 422)
_UNAUTHORIZED = 401
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0


class Provider:
    def __init__(self, model: str, settings: ModelSettings, kind: str = "model") -> None:
        self._api = api = APIS[settings.api]
        with needs_extra("model", "a live model"):
            self._sdk = import_module(api.sdk)
        url = settings.base_url or os.environ.get(api.url_variable)
        if not url:
            raise GatebenchError(
                f"{kind}:{model} needs its server's address. Give --base-url, such as "
                f"http://127.0.0.1:8080/v1, or set {api.url_variable}."
            )
        url = expanded_url(url)
        require_url(url, "--base-url")
        self._url = urlsplit(url)
        if api.path.startswith("/v1/"):  # Its SDK wants the root, and people give either.
            self._url = self._url._replace(path=self._url.path.rstrip("/").removesuffix("/v1"))
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not self._key and settings.api_key_env != KEY_VARIABLES[settings.api]:
            raise GatebenchError(
                "the variable that --api-key-env names is not set. Give its name, not the key."
            )
        self._model = model
        self._settings = settings
        self._extra_body = expanded(settings.extra_body)
        self._cap = settings.max_reply_tokens or api.default_cap
        self._cap_names = api.cap_names if self._cap else [()]
        self.spent = Tokens()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The SDK backs off on 408, 409, 429, 5xx and lost connections, and heeds Retry-After.
        self._client = self._sdk.AsyncClient(
            base_url=self._url._replace(query="").geturl(),
            default_query=dict(parse_qsl(self._url.query)),
            api_key=self._key or "none",
            max_retries=self._settings.retries,
            # A redirect would lead to an address that the user did not give.
            http_client=self._sdk.DefaultAsyncHttpxClient(
                follow_redirects=False,
                trust_env=not is_loopback(self._url.geturl()),
                event_hooks={"response": [_spare_useless_retries]},
            ),
            **self._api.client_options,
        )
        async with self._client:
            yield

    async def complete(
        self,
        messages: list[Json],
        tools: Sequence[ToolSpec],
        on_retry: Callable[[str], None] = lambda words: None,
    ) -> Reply:
        """A reply that the model finished, refused, or had cut at a limit. Anything else raises."""
        aliases = ProviderNames(messages, tools, self._api.not_in_arguments)
        offered = [*map(aliases.offered, tools)]
        request = self._api.request([*map(aliases.sent, messages)], offered)
        body: dict[str, Json] = {"model": self._model, **request}
        if self._settings.temperature is not None:
            body["temperature"] = self._settings.temperature
        names, retries = {tool.name for tool in (*tools, *offered)}, 0
        while isinstance(reply := self._read(await self._post(body), names), ProviderFailure):
            words = self._shown(reply.words)
            self._stop_if_hopeless(reply.status, reply.is_out_of_quota, words)
            if not reply.may_pass or retries == self._settings.retries:
                raise GatebenchError(f"the model's server failed: {words}")
            on_retry(words)
            await asyncio.sleep(
                min(_FIRST_WAIT * 2**retries, _LONGEST_WAIT) * random.uniform(0.7, 1)
            )
            retries += 1
        self.spent += Tokens(reply.usage.prompt_tokens or 0, reply.usage.completion_tokens or 0)
        return replace(reply, message=aliases.received(reply.message))

    async def answer(self, messages: list[Json], tools: Sequence[ToolSpec]) -> ReplyMessage:
        """For a model that plays a part of the world, whose refusal says nothing of the agent."""
        reply = await self.complete(messages, tools)
        if reply.ending == "refused" or reply.message.refusal:
            raise GatebenchError(f"the model {self._model} refused to play its part. Name another.")
        if reply.is_broken_off:
            raise GatebenchError(
                f"a call of the model {self._model} was cut off. Raise max_reply_tokens."
            )
        return reply.message

    def _read(self, body: Json, tools: Collection[str]) -> Reply | ProviderFailure:
        found = self._api.as_completion(body)
        return found if isinstance(found, ProviderFailure) else read_reply(found, tools)

    async def _post(self, body: dict[str, Json]) -> Json:
        refusals = []
        for names in self._cap_names:
            cap = dict.fromkeys(names, self._cap)
            try:
                text = await self._client.post(
                    self._api.path, body={**body, **cap, **self._extra_body}, cast_to=str
                )
            except self._sdk.APIStatusError as error:
                words = f"HTTP {error.status_code}: {self._shown(error.response.text)}"
                is_spent = is_out_of_quota(structure_of(error.response.text))
                self._stop_if_hopeless(error.status_code, is_spent, words)
                refusals.append(words)
                if error.status_code not in _REFUSED_THE_REQUEST:
                    break
            except self._sdk.APIError as error:
                cause = self._shown(describe(error.__cause__ or error))
                raise UnreachableError(
                    f"the model's server could not be reached: {cause}"
                ) from None
            else:
                self._cap_names = [names]
                return parse_json(text, PLACE, f"{CURE} It starts: {self._shown(text[:200])}")
        # One that is not about the cap's name has the real cause.
        cap_names = self._api.cap_names[0]
        cause = min(reversed(refusals), key=lambda text: any(n in text for n in cap_names))
        raise GatebenchError(f"the model's server answered {cause}")

    def _shown(self, words: str) -> str:
        return excerpt(words.replace(self._key or REDACTED, REDACTED), 400)

    def _stop_if_hopeless(self, status: int | None, is_spent: bool, words: str) -> None:
        """Stop the whole run at a failure that every other episode would meet too."""
        if is_spent or status == PAYMENT_REQUIRED:
            raise StopRunError(
                f"the account's quota at the model's server is used up ({words}). Add credit, or "
                "raise its limit."
            ) from None
        if status == _UNAUTHORIZED:
            variable = self._settings.api_key_env
            cure = f"Check the key in {variable}" if self._key else f"Put a key in {variable}"
            raise StopRunError(
                f"the model's server did not accept the key ({words}). {cure}, or name another "
                "variable with --api-key-env."
            ) from None


async def _spare_useless_retries(response: Any) -> None:
    """An exhausted quota comes as a 429, which both SDKs retry unless this header forbids it."""
    if response.is_error:
        await response.aread()
        if is_out_of_quota(structure_of(response.text)):
            response.headers["x-should-retry"] = "false"
