"""A tau2 environment behind Tools, with its user."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from gatebench.plugins import Call, Change, Json, Result, Tokens, ToolSpec, World, structure_of
from gatebench.suites.tau.conversation import OUT_OF_TURNS, TALK, TALK_TOOL, USER_ACTIONS
from gatebench.suites.tau.environments import TauDomain
from gatebench.suites.tau.upstream import TauUpstream

NO_POWERS = "Error: Invalid characters in expression: **"
_MOST_TURNS = 50
_LEFT = Result("The customer has left.", error=True)

Act = Callable[[Call], Result]


class User(Protocol):
    async def __call__(self, heard: str, act: Act) -> str | None:
        """Answer the agent's words, making any calls through `act`. None ends the talk."""

    def tokens(self) -> Tokens: ...


class TauWorld(World):
    def __init__(
        self, upstream: TauUpstream, domain: TauDomain, task: Any, user: User | None
    ) -> None:
        self._upstream, self._domain, self._user = upstream, domain, user
        self._environment, start = domain.environment(task), task.initial_state
        if start is not None:
            history = start.message_history or []
            self._environment.set_state(
                start.initialization_data, start.initialization_actions, history
            )
        self._at_start = list(domain.changes(self._environment))
        self._turns: list[list[Json]] = []
        self._has_left = self._is_out_of_turns = False

    async def list(self) -> Sequence[ToolSpec]:
        return [*self._domain.tools.values(), TALK_TOOL]

    async def call(self, call: Call) -> Result:
        if call.tool != TALK:
            return self._execute(call, "assistant")
        self._turns.append([])
        if self._user is None:
            for name, arguments in call.args.get("actions", ()):
                self._act(Call(name, arguments))
            self._is_out_of_turns = call.args.get("end") == OUT_OF_TURNS
            return _LEFT if "end" in call.args else Result(call.args.get("answer", ""))
        self._is_out_of_turns = not self._has_left and len(self._turns) > _MOST_TURNS
        if not (self._has_left or self._is_out_of_turns):
            if (answer := await self._user(call.args["message"], self._act)) is not None:
                return Result(answer)
            self._has_left = True
        return _LEFT

    def normalize(self, call: Call) -> Call:
        if call.tool == TALK and not isinstance(call.args.get("message"), str):
            raise ValueError("Invalid arguments: message: give text")
        return call

    def changes(self) -> tuple[Change, ...]:
        found = [c for c in self._domain.changes(self._environment) if c not in self._at_start]
        found += [Change("add", (USER_ACTIONS, n), did) for n, did in enumerate(self._turns) if did]
        if self._is_out_of_turns:
            found.append(Change("add", (OUT_OF_TURNS,), True))
        return tuple(found)

    def tokens(self) -> Tokens:
        return self._user.tokens() if self._user else Tokens()

    def _act(self, call: Call) -> Result:
        result = self._execute(call, "user")
        self._turns[-1].append([call.tool, call.args, result.text])
        return result

    def _execute(self, call: Call, requestor: str) -> Result:
        if call.tool == "calculate" and "**" in str(call.args):
            # Upstream hands the text to eval, where a tower of powers never ends.
            return Result(NO_POWERS, error=True)
        sent = self._upstream.messages.ToolCall(
            id="call", name=call.tool, arguments=call.args, requestor=requestor
        )
        reply = self._environment.get_response(sent)
        return Result(reply.content, reply.error, structure_of(reply.content))
