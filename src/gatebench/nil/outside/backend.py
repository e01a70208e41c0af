"""The backend interface: the episode's tools, served on loopback to the user's NIL server."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict

from aiohttp import web
from aiohttp.typedefs import Handler

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.base.transport.http_server import listening, serving
from gatebench.episodes.procedures.trace import EpisodeOverError
from gatebench.model.layer import Mount
from gatebench.model.tools import Call, Exchange, ToolSpec
from gatebench.nil.http import RejectedError, json_object, reply, require_bearer
from gatebench.nil.processes import LOOPBACK
from gatebench.nil.verbs import verbs_of

FORMAT = 1
_LATE = "the server called the backend after an episode had ended, and that call did not run"


class ServedEpisode:
    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        self.mount = mount
        self.workspace = secrets.token_hex(12)
        self.verbs = verbs_of([tool for tool in catalog if tool.role != "user"], {}, {})
        self.verb_for = {verb.tool.name: verb for verb in self.verbs.values()}
        # Each that reached the world, in order.
        self.writes: list[Exchange] = []
        self.turn = asyncio.Lock()

    async def run(self, name: Json, args: Json) -> Json:
        verb = isinstance(name, str) and (self.verbs.get(name) or self.verb_for.get(name))
        if not verb:
            raise RejectedError(404, "UNKNOWN_VERB", f"there is no tool {clip(str(name), 100)}")
        if not isinstance(args, dict):
            raise RejectedError(400, "INVALID_ARGS", "args must be an object")
        call = Call(verb.tool.name, args)
        # Nothing is merged or held back: a write that is sent twice must run twice.
        async with self.turn:
            result = await self.mount.inner.call(call.copy())
            if not verb.tool.read_only:
                self.writes.append(Exchange(call, result))
        return {"text": result.text, "error": result.error, "data": result.data}


class EpisodeBackend:
    """Serves the tools of one episode at a time, since a server need not say which it means."""

    def __init__(self, port: int, secret: str) -> None:
        self.url = f"http://{LOOPBACK}:{port}"
        self._port, self._secret = port, secret
        self._episode: ServedEpisode | None = None
        self._was_called_late = False
        self.has_been_reached = self.turned_away_a_secret = False

    @asynccontextmanager
    async def served(self) -> AsyncIterator[None]:
        routes = [web.post("/tools", self._tools), web.post("/call", self._call)]
        with listening(LOOPBACK, self._port, "Choose another backend_port.") as listener:
            async with serving(listener, routes, _answering_errors):
                yield

    @contextmanager
    def holding(self, episode: ServedEpisode) -> Iterator[None]:
        self._episode = episode
        try:
            yield
        finally:
            self._episode = None
            if self._was_called_late:
                episode.mount.scene.note("nil_late_call", _LATE)
                self._was_called_late = False

    async def _tools(self, request: web.Request) -> web.Response:
        episode, _ = await self._admit(request)
        tools = [{"verb": name, **asdict(verb.tool)} for name, verb in episode.verbs.items()]
        return reply({"format": FORMAT, "tools": tools})

    async def _call(self, request: web.Request) -> web.Response:
        episode, asked = await self._admit(request)
        return reply(await episode.run(asked.get("tool"), asked.get("args", {})))

    async def _admit(self, request: web.Request) -> tuple[ServedEpisode, Json]:
        try:
            require_bearer(request, self._secret)
        except RejectedError:
            self.turned_away_a_secret = True
            raise
        asked, episode = await json_object(request), self._episode
        if episode is None or asked.get("workspace") not in (None, episode.workspace):
            self._was_called_late |= request.path == "/call"
            raise EpisodeOverError
        self.has_been_reached = True
        return episode, asked


@web.middleware
async def _answering_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RejectedError as error:
        return reply(error.body, error.status)
    except EpisodeOverError:
        return reply({"code": "EXPIRED", "message": "that episode is over"}, 410)
