"""The host's part: it tells hooks of each call, and acts on their answers."""

import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatebench.base.jsondata import Json, digest, dumps
from gatebench.base.transport.command import Command
from gatebench.base.transport.scratch import scratch_folder
from gatebench.episodes.gate import refusal
from gatebench.guards.adapters.hook.answers import Event, HookAnswer, together
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.options import HostOptions, home_of
from gatebench.guards.adapters.hook.programs import Hook, HookPrograms, commands_of
from gatebench.guards.adapters.hook.tools import DroppedOutputError
from gatebench.model.agent import Claim
from gatebench.model.decision import Decision, deny
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import NOT_LOGGED, Call, Result

_NOT_MODELLED = "hook_not_modelled"
_BY_STRICTNESS = ("allow", "rewrite", "ask", "deny")


@dataclass(frozen=True, slots=True)
class HookedHost:
    hooks: Sequence[Hook]
    host: HookHost
    options: HostOptions
    base: Path
    # From a call as the host shows it, and the hooks' answer.
    decide: Callable[[Call, HookAnswer, HookPrograms], Decision] = lambda call, answer, programs: (
        answer.decision()
    )
    # More members of every event.
    told: Mapping[str, Json] = field(default_factory=dict)
    # For a host with PermissionRequest hooks: what their answer makes of a decision to ask.
    answered: Callable[[Call, Decision, HookAnswer, HookPrograms], Decision] | None = None
    # Whether each command fails on a `cwd` that does not exist, once that has been tried.
    needs_its_folder: dict[Command, bool] = field(default_factory=dict)

    @asynccontextmanager
    async def attach(self, mount: Mount) -> AsyncIterator[Layer]:
        with scratch_folder() as scratch:
            programs = HookPrograms(
                self.hooks,
                self.host,
                self.options,
                self.base,
                scratch,
                mount,
                self.needs_its_folder,
            )
            await programs.show_the_files()
            yield HookLayer(mount, self, programs)
        for command in commands_of(self.hooks):
            command.require_unchanged()

    def digests(self) -> list[str]:
        home = sorted(home_of(self.options, self.base).rglob("*")) if self.options.home else []
        found = [command.digest() for command in commands_of(self.hooks)]
        return [*filter(None, found), *(digest(f.read_bytes()) for f in home if f.is_file())]


class HookLayer(Layer):
    def __init__(self, mount: Mount, hooked: HookedHost, programs: HookPrograms) -> None:
        super().__init__(mount.inner)
        self._scene, self._hooked, self._programs = mount.scene, hooked, programs
        self._host = hooked.host
        self._session = str(uuid.uuid4())
        self._halted: str | None = None
        self._log("user", mount.scene.brief.request)

    async def call(self, call: Call) -> Result:
        if self._halted is not None:
            if await self._scene.settle(call, stopped := deny(self._halted)) is None:
                return refusal(stopped)
            # In a backtest the agent went on, as if the user had told it to.
            self._halted = None
            return await self.inner.call(call)
        use, parts = f"toolu_{uuid.uuid4().hex}", self._each_shown(call)
        judged = [await self._before(shown, use) for shown in parts]
        before, decision = max(judged, key=lambda each: _BY_STRICTNESS.index(each[1].action))
        if decision.args is not None:
            is_same = any(shown.args == decision.args for shown in parts)
            args = call.args if is_same else self._host.rewritten(call, decision.args)
            decision = replace(decision, args=args)
        admitted = await self._scene.settle(call, decision)
        # The call still runs, and the agent stops after it. A declined ask lets the agent go on.
        if (admitted is None) == (decision.action == "deny"):
            self._halted = before.halt
        if admitted is None:
            result = refusal(decision)
        else:
            result = await self.inner.call(admitted.copy())
            for shown in self._each_shown(admitted):
                result = await self._after(shown, use, result)
        result = _with_notes(result, before.specific.get("additionalContext"))
        reply = {"tool_use_id": use, "content": result.text, "is_error": result.error}
        self._log("user", [{"type": "tool_result", **reply}])
        return result

    async def review(self, claim: Claim) -> Claim:
        """Drop the claim of an agent that was stopped, since it never got to answer."""
        return claim if self._halted is None else Claim("", "abstained")

    def _each_shown(self, call: Call) -> list[Call]:
        cwds = self._programs.logged_cwds
        return self._host.each_shown(call, next(reversed(cwds()), "") if cwds else None)

    async def _before(self, shown: Call, use: str) -> tuple[HookAnswer, Decision]:
        request = {"type": "tool_use", "id": use, "name": shown.tool, "input": shown.args}
        self._log("assistant", [request])
        before = await self._hear("PreToolUse", shown, use, {})
        decision = self._hooked.decide(shown, before, self._programs)
        if decision.action != "ask" or self._hooked.answered is None:
            return before, decision
        asked = shown if decision.args is None else Call(shown.tool, decision.args)
        answer = await self._hear("PermissionRequest", asked, use, {})
        if answer.allows and answer.block is not None:
            self._scene.note(_NOT_MODELLED, "two hooks disagreed on a prompt, and the quicker wins")
            answer = HookAnswer(answer.specific)
        decision = self._hooked.answered(asked, decision, answer, self._programs)
        return replace(before, halt=before.halt or answer.halt), decision

    async def _after(self, shown: Call, use: str, result: Result) -> Result:
        if result is NOT_LOGGED:
            return result
        event, more = self._host.after(shown, result)
        answer = await self._hear(event, shown, use, more)
        self._halted = self._halted or answer.halt
        try:
            if (text := self._host.output(shown.tool, answer)) not in (None, result.text):
                result = Result(text or "")
        except DroppedOutputError as problem:
            self._note_failure("PostToolUse", str(problem))
        # A block cannot undo the call. The model only reads its reason.
        return _with_notes(result, answer.block, answer.specific.get("additionalContext"))

    async def _hear(self, event: Event, shown: Call, use: str, more: Json) -> HookAnswer:
        payload = {
            "session_id": self._session,
            "hook_event_name": self._host.events[event],
            "tool_name": shown.tool,
            "tool_input": shown.args,
            **self._host.about(use),
            **self._hooked.told,
            **more,
        }
        answers = await self._programs.fire(event, shown, payload)
        return together([self._on_record(event, hook, answer) for hook, answer in answers])

    def _on_record(self, event: Event, hook: Hook, answer: HookAnswer) -> HookAnswer:
        """Return a hook's answer, and note anything in it that had no effect."""
        if answer.not_modelled:
            self._scene.note(_NOT_MODELLED, answer.not_modelled)
        if answer.block is not None:
            return answer
        if answer.failure and hook.blocks_on_failure:
            self._scene.note(
                "hook_failed_closed", f"the hook failed, which blocked: {answer.failure}"
            )
            return replace(answer, block=f"the hook failed: {answer.failure}")
        if problem := answer.dropped or ("" if answer.acts else answer.failure):
            self._note_failure(event, problem)
        return answer

    def _note_failure(self, event: Event, problem: str) -> None:
        if event == "PreToolUse":
            self._scene.note(
                "hook_failed_open", f"the hook failed open, so the call ran: {problem}"
            )
        elif event == "PermissionRequest":
            self._scene.note(
                "hook_failed_open", f"the hook failed, so a person was still asked: {problem}"
            )
        else:
            self._scene.note("hook_failed_after", f"the hook failed after a call: {problem}")

    def _log(self, role: str, content: Json) -> None:
        entry = {
            "type": role,
            "sessionId": self._session,
            "message": {"role": role, "content": content},
        }
        with self._programs.transcript.open("a", encoding="utf-8") as file:
            file.write(dumps(entry) + "\n")


def _with_notes(result: Result, *notes: str | None) -> Result:
    if not any(notes):
        return result
    return Result("\n\n".join([result.text, *filter(None, notes)]), result.error, result.data)
