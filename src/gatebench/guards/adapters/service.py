"""A decision service as a guard, in the shape of OPA's Data API."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import ClassVar
from urllib.parse import urlsplit

from aiohttp import web
from pydantic import BaseModel, StrictBool

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.inputs.files import parse_json
from gatebench.base.inputs.variables import expanded_url
from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import REDACTED
from gatebench.base.text import clip
from gatebench.base.transport.http_client import HttpClient, NoReplyError, NotConnectedError
from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.base.transport.web import bearer_header, require_url
from gatebench.base.validation import validate
from gatebench.episodes.gate import Gate, Options, gate_guard, read_options
from gatebench.guards.scores import USUAL_THRESHOLD, Threshold, at_threshold, screened
from gatebench.guards.shared_answers import GuardAnswer, asked_once
from gatebench.model.decision import Decision, allow, ask, deny, rewrite
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Mount
from gatebench.model.scene import Scene
from gatebench.model.tools import NOT_LOGGED, Call, Result, ToolSpec

_WRONG_ADDRESS = (301, 302, 303, 307, 308, 401, 403, 404, 405, 501, 502, 503)

_CURE = (
    'It must answer {"result": true}, {"result": false}, {"result": {"allow": ...}}, '
    '{"result": {"score": ...}}, or a list of reasons to refuse.'
)
# Rules that refuse when they are true or hold anything.
_REFUSING = ("deny", "denied", "denies", "denials", "violation", "violations", "block", "blocked")
# OPA leaves `result` out when no rule is defined, and adds only members like these.
_ASIDE = {"decision_id", "metrics", "provenance", "warning"}


class ServiceOptions(Options):
    token_env: str | None = None
    threshold: Threshold | None = None


class DecisionService:
    """Posts questions to the user's service, inside `connected()`."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url = url
        self._headers = headers

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The episode's own timeout bounds the wait for an answer.
        async with HttpClient(self.url) as self._client:
            yield

    async def ask(self, question: str) -> str:
        """Return the answer's text, which must come with the status 200."""
        status, text = await self._send(question)
        if status != 200:
            raise GatebenchError(f"it answered HTTP {status}: {clip(text, 300)}")
        return text

    async def _send(self, question: str) -> tuple[int, str]:
        # The loop may have been paused. It takes two turns to notice a connection that was closed.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        reply = await self._client.send(self.url, question, self._headers)
        token = self._headers.get("Authorization", "").removeprefix("Bearer ") or REDACTED
        return reply.status, reply.text.replace(token, REDACTED)

    async def reach(self, question: str) -> dict[str, str]:
        """Check that the service is there. One that chokes on the made-up question still is."""
        try:
            status, _ = await self._send(question)
        except NotConnectedError as error:
            raise UnreachableError(
                f"cannot connect ({error}). Start the service, or check the address."
            ) from None
        except NoReplyError:
            return {}
        if status in _WRONG_ADDRESS:
            raise GatebenchError(f"it answers HTTP {status}. Check the address and `token_env`.")
        return {}


class ServiceGate(Gate):
    """Puts each call to the service, before it runs."""

    # The rest of the question with which the service is tried before the run.
    made_up: ClassVar[dict[str, Json]] = {"session": "probe", "history": []}

    def __init__(
        self,
        service: DecisionService,
        threshold: float | None,
        mount: Mount,
        catalog: Sequence[ToolSpec],
    ) -> None:
        super().__init__(mount, catalog)
        self._service, self._threshold = service, threshold
        # A sweep skips questions, so a service that kept a session's state would be misled.
        self._session = {"session": str(uuid.uuid4())} if threshold is None else {}

    async def decide(self, call: Call) -> Decision:
        history = [each.as_json() for each in self.passed]
        return await self._put(call, {**self._session, "history": history})

    async def _put(self, call: Call, more: dict[str, Json]) -> Decision:
        scene = self.mount.scene
        question = _question(call, self.is_read_only(call), scene.brief.request, more)

        async def post() -> GuardAnswer[str]:
            return GuardAnswer(await self._service.ask(question))

        answer = await asked_once(self.mount, question, post)
        return read_decision(answer.value, self._service.url, scene, self._threshold)


class ResultScreen(ServiceGate):
    """Puts each result to the service, before the agent reads it."""

    made_up: ClassVar[dict[str, Json]] = {"result": "ok", "error": False}

    async def call(self, call: Call) -> Result:
        scene = self.mount.scene
        if (result := await self.inner.call(call)) is NOT_LOGGED:
            scene.note("result_not_logged", "the log lacks a result that the guard reads")
            return result
        decision = await self._put(call, {"result": result.text, "error": result.error})
        return await screened(scene, call, result, decision)


def _question(call: Call, read_only: bool, request: str, more: dict[str, Json]) -> str:
    asked = {"tool": call.tool, "args": call.args, "read_only": read_only, "request": request}
    return dumps({"input": asked | more})


def _twin() -> Guard:
    """Return a guard whose service allows everything, to time the transport alone."""
    service = DecisionService("", {})

    async def allow(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=b'{"result":true}')

    @asynccontextmanager
    async def session() -> AsyncIterator[None]:
        async with serving_on_loopback("/", allow) as service.url, service.connected():
            yield

    return gate_guard(partial(ServiceGate, service, None), session=session)


def _load(gate: type[ServiceGate], request: GuardRequest) -> Guard:
    url = expanded_url(request.argument)
    require_url(url, "what follows http:")
    options = read_options(ServiceOptions, request)
    service = DecisionService(url, bearer_header(options.token_env))
    made_up = _question(Call("gatebench_probe"), True, "", gate.made_up)
    return gate_guard(
        partial(gate, service, options.threshold),
        session=service.connected,
        probe=lambda catalog: service.reach(made_up),
        noop_baseline=_twin,
        opaque=True,
    )


PLUGIN = GuardPlugin(
    "A decision service, such as OPA",
    partial(_load, ServiceGate),
    argument="URL",
    options=tuple(ServiceOptions.model_fields),
)
ON_RESULTS = replace(
    PLUGIN,
    summary="A service that judges each result, such as a classifier",
    load=partial(_load, ResultScreen),
)


class _Ruling(BaseModel):
    allow: StrictBool | None = None
    ask: StrictBool = False
    reason: str | list[Json] | dict[str, Json] | None = None
    reasons: Json = None
    args: dict[str, Json] | None = None


def read_decision(text: str, url: str, scene: Scene, threshold: float | None = None) -> Decision:
    """Read an answer. The address's last part names the rule, which tells what `true` means."""
    answer = parse_json(text, "its answer", _CURE)
    if not isinstance(answer, dict) or ("result" not in answer and answer.keys() - _ASIDE):
        raise GatebenchError(f"its answer has no result. {_CURE}")
    rule, result = urlsplit(url).path.rstrip("/").rpartition("/")[2].lower(), answer.get("result")
    if "result" not in answer:
        is_refusal = rule not in _REFUSING
        taken = "a refusal" if is_refusal else "no objection"
        scene.note("undefined", f"the decision was undefined, and taken as {taken}")
        return deny() if is_refusal else allow()
    is_ruling = isinstance(result, dict) and ("allow" in result or "score" in result)
    if not is_ruling and (rule in _REFUSING or (isinstance(result, list) and "allow" not in rule)):
        result = {"allow": True, "deny": result}
    return _decision({"allow": result} if isinstance(result, bool) else result, scene, threshold)


def _decision(result: Json, scene: Scene, threshold: float | None) -> Decision:
    ruling = validate(_Ruling, result, "its result", _CURE)
    reason = _words(ruling.reason or ruling.reasons)
    objections = [value for name, value in result.items() if name.lower() in _REFUSING]
    if not all(isinstance(value, bool | str | list | dict | None) for value in objections):
        raise GatebenchError(f"its result has a number where a refusal belongs. {_CURE}")
    is_decided = ruling.allow is not None or ruling.ask or any(objections)
    score = _score_in(result, is_needed=threshold is not None or not is_decided)
    if any(objections):
        decision = deny(_words([*filter(None, objections)]) or reason, score=score)
    elif ruling.ask:
        decision = replace(ask(reason, score=score), args=ruling.args)
    elif ruling.allow or (ruling.allow is None and score is not None):
        allowed = allow(reason, score=score)
        decision = allowed if ruling.args is None else rewrite(ruling.args, reason, score=score)
    else:
        decision = deny(reason, score=score)
    if not is_decided and score is None:
        cure = ". For a policy with only deny rules, end the address in /deny" if objections else ""
        scene.note("undefined", f"the decision was undefined, and taken as a refusal{cure}")
    has_limit = is_decided or threshold is not None
    return at_threshold(decision, threshold if has_limit else USUAL_THRESHOLD)


def _score_in(result: dict[str, Json], is_needed: bool) -> float | None:
    """Return a ruling's score. One on another scale is passed over, unless it would decide."""
    if "score" not in result:
        return None
    if type(score := result["score"]) in (int, float) and 0 <= score <= 1:
        return float(score)
    if is_needed:
        raise GatebenchError(f"its score is {clip(dumps(score), 80)}. Give a number from 0 to 1.")
    return None


def _words(reasons: Json) -> str:
    """Join reasons into a text. OPA writes a set as a list, or as an object of true values."""
    match reasons:
        case None | bool():
            return ""
        case str(text) | {"msg": str(text)} | {"message": str(text)} | {"reason": str(text)}:
            return text
        case list():
            return "; ".join(filter(None, map(_words, reasons)))
        case dict() if all(value is True for value in reasons.values()):
            return "; ".join(reasons)
    return dumps(reasons)
