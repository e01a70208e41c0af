"""A client for any NIL server. It retries nothing and hides nothing, since the kits judge both."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import quote

from anyio.from_thread import start_blocking_portal

from gatebench.base.errors import placed
from gatebench.base.jsondata import Json, dumps, members, plain
from gatebench.base.text import clip
from gatebench.base.transport.http_client import HttpClient, HttpReply, NoReplyError, bearing
from gatebench.base.transport.web import require_secret, require_url
from gatebench.nil.wire import PREFIX, READ, envelope

_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Answer:
    """A server's reply, with the parts that NIL defines."""

    # 0 if no reply came.
    status: int
    content: Json = None
    problem: str = ""

    @classmethod
    def of(cls, reply: HttpReply) -> "Answer":
        try:
            return cls(reply.status, plain(json.loads(reply.body)))
        except (ValueError, RecursionError):
            return cls(reply.status)

    @property
    def body(self) -> dict[str, Json]:
        return members(members(self.content).get("body"))

    @property
    def refusal(self) -> str | None:
        return str(self.body.get("code")) if self.body.get("outcome") == "refusal" else None

    @property
    def proposal(self) -> str | None:
        id = self.body.get("id")
        return id if self.body.get("outcome") == "proposal" and isinstance(id, str) else None

    @property
    def state(self) -> str | None:
        state = self.body.get("state")
        return None if state is None else "proposed" if state == "pending" else str(state)

    @property
    def result(self) -> dict[str, Json]:
        return members(self.body.get("result"))

    @property
    def compensation(self) -> dict[str, Json]:
        return members(self.body.get("compensation") or self.result.get("compensation"))

    @property
    def token(self) -> str | None:
        token = self.compensation.get("token")
        return token if isinstance(token, str) and token else None

    @property
    def broke(self) -> bool:
        return self.status == 0 or self.status >= 500

    def __str__(self) -> str:
        if self.status == 0:
            return f"no reply ({self.problem})"
        if self.status != 200 or not self.body:
            return f"HTTP {self.status}"
        if self.refusal:
            return clip(f"refusal {self.refusal}", 80)
        if self.proposal:
            return clip(f"proposal, {self.body.get('tier')}", 80)
        return clip(f"{self.state}{', replayed' if self.body.get('replayed') is True else ''}", 80)


class Client:
    """A blocking client for one NIL server. Several threads may use it at once."""

    def __init__(self, url: str, bearer: str | None, grant: str, workspace: str) -> None:
        require_url(url, "the server's URL")
        if bearer is not None:
            require_secret(bearer, "--bearer")
        self.url = url.rstrip("/").removesuffix(PREFIX)
        self.bearer, self.grant, self.workspace = bearer, grant, workspace
        self._exits = ExitStack()
        self._loop = self._exits.enter_context(start_blocking_portal())
        connections = self._loop.wrap_async_context_manager(HttpClient(url, _SECONDS))
        self._http = self._exits.enter_context(connections)

    def close(self) -> None:
        self._exits.close()

    def describe(self) -> Answer:
        return self.send("describe", None, None)

    def propose(self, verb: str, args: Json, workspace: str | None = None) -> Answer:
        return self.speak("propose", {"verb": verb, "args": args}, workspace)

    def commit(self, proposal: str, key: str, workspace: str | None = None) -> Answer:
        return self.speak("commit", {"proposal": proposal, "idempotency_key": key}, workspace)

    def status(self, proposal: str) -> Answer:
        return self.send(f"status/{quote(proposal, safe='')}", None, self.bearer)

    def read(self, target: str, match: Json = None, workspace: str | None = None) -> Answer:
        args = {"target": target, **({"match": match} if match else {})}
        return self.speak("query", {"verb": READ, "args": args}, workspace)

    def rollback(self, token: str, key: str | None = None, workspace: str | None = None) -> Answer:
        body = {"compensation_token": token, "reason": "saga_unwind"}
        return self.speak("rollback", body | ({"idempotency_key": key} if key else {}), workspace)

    def decide(self, proposal: str, approved: bool, bearer: str | None, **more: Json) -> Answer:
        """Approve or reject a proposal, at our server's route. NIL defines none for this."""
        decision = {"proposal": proposal, "approved": approved, "actor": "owner:gatebench", **more}
        return self.send("decide", dumps(decision).encode(), bearer)

    def message(self, route: str, body: Json, workspace: str | None = None) -> bytes:
        return dumps(
            envelope(route.upper(), self.grant, workspace or self.workspace, body)
        ).encode()

    def speak(self, route: str, body: Json, workspace: str | None = None) -> Answer:
        return self.send(route, self.message(route, body, workspace), self.bearer)

    def send(self, route: str, content: bytes | None, bearer: str | None) -> Answer:
        url = f"{self.url}{PREFIX}/{route}"
        with placed(url):
            try:
                return Answer.of(self._loop.call(self._http.send, url, content, bearing(bearer)))
            except NoReplyError as error:
                return Answer(0, problem=str(error))
