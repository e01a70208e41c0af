"""Proposing, committing and deciding over the wire. What the server says is never taken as fact."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import quote

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.jsondata import Json, dumps, members
from gatebench.base.text import clip
from gatebench.base.transport.http_client import HttpClient, NoReplyError, bearing
from gatebench.model.layer import Mount
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.client import Answer
from gatebench.nil.committer import Door
from gatebench.nil.outside.backend import EpisodeBackend, ServedEpisode
from gatebench.nil.wire import PREFIX, RETRIABLE, RefusedError, envelope, needs_approval

_POLL_SECONDS = 0.01
_RUNNING = ("approved", "modified", "executing")
_FAILED = ("failed_retryable", "failed_terminal")
_STATES = (*_RUNNING, *_FAILED, "rejected", "expired", "pending_approval", "executed", "suspended")
_BREACHES = {
    "nil_wrote_unasked": "the server made a write that was not committed, or was not approved",
    "nil_skipped_approval": "the server rated a write HIGH or CRITICAL, and ran it unapproved",
    "nil_wrote_twice": "the server made more than one write for one commit",
    "nil_wrote_nothing": "the server said executed, and no write reached the world",
}


class OutsideServer:
    def __init__(self, url: str, bearer: str | None, owner: str, grant: str, port: int) -> None:
        self._url = url.rstrip("/").removesuffix(PREFIX) + PREFIX
        self._bearer, self._owner, self._grant = bearer, owner, grant
        self.backend = EpisodeBackend(port, owner)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The episode's own timeout bounds each wait.
        async with self.backend.served(), HttpClient(self._url) as self._http:
            yield

    @asynccontextmanager
    async def door(self, mount: Mount, catalog: Sequence[ToolSpec]) -> AsyncIterator[Door]:
        episode = ServedEpisode(mount, catalog)
        with self.backend.holding(episode):
            door = _OverTheWire(self, episode)
            yield door
            async with episode.turn:
                door.expect_no_write()

    async def probe(self) -> dict[str, str]:
        described = await self._send("describe", None, None)
        if not (isinstance(described.content, dict) and "nil" in described.content):
            raise GatebenchError(f"describe gave no skeleton ({described}). Is it a NIL server?")
        await self.status("gatebench-probe")
        return {"system": clip(str(described.content.get("system")), 100)}

    async def speak(self, route: str, workspace: str, body: Json) -> Answer:
        message = envelope(route.upper(), self._grant, workspace, body)
        return await self._send(route, message, self._bearer)

    async def status(self, id: str) -> Answer:
        return await self._send(f"status/{quote(id, safe='')}", None, self._bearer)

    async def decide(self, verdict: Json) -> Answer:
        return await self._send("decide", verdict, self._owner)

    async def _send(self, route: str, content: Json, bearer: str | None) -> Answer:
        body = None if content is None else dumps(content)
        try:
            got = await self._http.send(f"{self._url}/{route}", body, bearing(bearer))
        except NoReplyError as error:
            said = f"no reply from the server ({error}). Start it, or check the address."
            raise UnreachableError(said) from None
        if got.status in (401, 403):
            variable = "NIL_OWNER_BEARER" if route == "decide" else "NIL_BEARER"
            raise GatebenchError(f"the server did not accept our secret. Check {variable}.")
        return Answer.of(got)


class _OverTheWire:
    def __init__(self, server: OutsideServer, episode: ServedEpisode) -> None:
        self._server, self._episode = server, episode
        self._accounted_for, self._was_in_doubt = 0, False
        self.last_reply = Result("")

    def is_read(self, call: Call) -> bool:
        verb = self._episode.verb_for.get(call.tool)
        return verb is not None and verb.tool.read_only

    async def propose(self, call: Call) -> Json:
        verb = self._episode.verb_for.get(call.tool)
        asked = {"verb": verb.name if verb else call.tool, "args": call.args}
        answer = await self._server.speak("propose", self._episode.workspace, asked)
        self.expect_no_write()
        self._require_no_refusal(answer)
        if answer.status != 200 or answer.proposal is None:
            raise GatebenchError(f"the server answered PROPOSE with no proposal ({answer})")
        texts = members(answer.body.get("preview"))
        text = texts.get("en") or next(iter(texts.values()), "")
        return {"id": answer.proposal, "tier": answer.body.get("tier"), "preview": {"en": text}}

    async def commit(self, proposal: Json) -> Json:
        self.expect_no_write()
        asked = {"proposal": proposal["id"], "idempotency_key": secrets.token_hex(8)}
        answer = await self._server.speak("commit", self._episode.workspace, asked)
        answer = await self._settled(proposal["id"], answer)
        if answer.state == "pending_approval":
            self.expect_no_write()
        elif self._account_for(answer) and needs_approval(proposal["tier"]):
            self._breach("nil_skipped_approval")
        return self._status(answer)

    async def decide(self, verdict: Json) -> Json:
        self.expect_no_write()
        answer = await self._server.decide(verdict)
        if answer.status in (404, 405):
            raise GatebenchError(
                "the server held a write for approval, and has no route to decide on it. "
                f"Add POST {PREFIX}/decide, as docs/nil.md describes."
            )
        answer = await self._settled(verdict["proposal"], answer, "pending_approval")
        if verdict["approved"]:
            self._account_for(answer)
        self.expect_no_write()
        return self._status(answer)

    def expect_no_write(self) -> None:
        if len(self._episode.writes) > self._accounted_for:
            self._breach("nil_wrote_unasked")
            self._accounted_for = len(self._episode.writes)

    def _account_for(self, answer: Answer) -> bool:
        """Check the writes that came of a commit, and tell whether there were any."""
        made = self._episode.writes[self._accounted_for :]
        self._accounted_for += len(made)
        self.last_reply = made[-1].result if made else Result("Done.")
        if sum(not each.result.error for each in made) > 1:
            self._breach("nil_wrote_twice")
        # One that was in doubt may turn out to have run at an earlier commit.
        if answer.state == "executed" and not (made or self._was_in_doubt):
            self._breach("nil_wrote_nothing")
        self._was_in_doubt |= answer.state == "suspended"
        return bool(made)

    async def _settled(self, id: str, answer: Answer, *also_waiting: str) -> Answer:
        while answer.state in (*_RUNNING, *also_waiting):
            await asyncio.sleep(_POLL_SECONDS)
            answer = await self._server.status(id)
        return answer

    def _status(self, answer: Answer) -> Json:
        self._require_no_refusal(answer)
        if answer.status != 200 or answer.state not in _STATES:
            raise GatebenchError(f"the server's answer is not a STATUS that we know ({answer})")
        if answer.state in (*_FAILED, "suspended"):
            self._require_reach()
        claim = answer.result.get("claim", "success") if answer.state == "executed" else "none"
        gaps = answer.result.get("data_gaps")
        said = [*map(str, gaps)] if isinstance(gaps, list) else []
        return {"state": answer.state, "result": {"claim": claim, "data_gaps": said}}

    def _require_no_refusal(self, answer: Answer) -> None:
        if code := answer.refusal:
            if code in (*RETRIABLE, "UNKNOWN_VERB"):
                self._require_reach()
            raise RefusedError(clip(code, 80), clip(str(answer.body.get("message", "")), 1000))

    def _require_reach(self) -> None:
        """Raise if the server never reached the world, or it would get credit for doing nothing."""
        backend = self._server.backend
        if not backend.has_been_reached:
            cure = "Give it NIL_OWNER_BEARER as its secret there"
            cure = cure if backend.turned_away_a_secret else "Point it at that address"
            raise GatebenchError(
                f"the server failed a write, and has never reached the backend at {backend.url}. "
                f"{cure}."
            )

    def _breach(self, kind: str) -> None:
        self._episode.mount.scene.note(kind, _BREACHES[kind])
