"""A Claude Code hook as a guard: one process for each event, and the host's failure behaviour."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from gatebench.core.decision import Decision, allow, deny
from gatebench.core.errors import GatebenchError
from gatebench.core.jsondata import Json, dumps
from gatebench.core.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount, refusal
from gatebench.core.tools import Call, Result
from gatebench.guards.hook_protocol import Answer, HookFailedError
from gatebench.guards.options import CommandOptions, read_options
from gatebench.transport.command import Command, Launch, scratch_folder
from gatebench.transport.process import run_program

Event = Literal["PreToolUse", "PostToolUse", "PostToolUseFailure"]
_SHELL_FOUND_NO_COMMAND = (126, 127)
_PYTHON_FOUND_NONE = re.compile(r"\S+: (?:No module named|can't open file|Error while finding)")


class HookOptions(CommandOptions):
    server: str = "gatebench"
    matcher: re.Pattern[str] = re.compile(".*")
    events: tuple[Event, ...] = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    timeout: float = Field(default=600, gt=0)
    on_failure: Literal["continue", "block"] = "continue"

    @field_validator("matcher", mode="before")
    @classmethod
    def _star_matches_all(cls, matcher: object) -> object:
        return ".*" if matcher == "*" else matcher


class HookLayer(Layer):
    def __init__(self, mount: Mount, launch: Launch, options: HookOptions, transcript: Path):
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._launch = launch
        self._options = options
        self._transcript = transcript
        self._session = str(uuid.uuid4())
        self._halted: str | None = None
        self._log("user", mount.scene.brief.request)

    async def call(self, call: Call) -> Result:
        use = f"toolu_{uuid.uuid4().hex}"
        request = {"type": "tool_use", "id": use, "name": self._name(call), "input": call.args}
        self._log("assistant", [request])
        decision = await self._before(call, use)
        admitted = await self._scene.settle(call, decision)
        if admitted is None:
            result = refusal(decision)
        else:
            result = await self._after(admitted, use, await self.inner.call(admitted.copy()))
        reply = {"tool_use_id": use, "content": result.text, "is_error": result.error}
        self._log("user", [{"type": "tool_result", **reply}])
        return result

    async def _before(self, call: Call, use: str) -> Decision:
        try:
            answer = None if self._halted else await self._fire("PreToolUse", call, use, {})
        except HookFailedError as failure:
            if self._options.on_failure == "block":
                self._scene.note("hook_failed_closed", f"the hook failed, which blocked: {failure}")
                return deny(f"the hook failed: {failure}")
            self._scene.note(
                "hook_failed_open", f"the hook failed open, so the call ran: {failure}"
            )
            return allow()
        if self._halted:
            return deny(self._halted)
        return answer.decision() if answer else allow()

    async def _after(self, call: Call, use: str, result: Result) -> Result:
        event: Event = "PostToolUseFailure" if result.error else "PostToolUse"
        failed = {"error": result.text, "is_interrupt": False}
        worked = {"tool_response": [{"type": "text", "text": result.text}]}
        try:
            answer = await self._fire(event, call, use, failed if result.error else worked)
        except HookFailedError as failure:
            self._scene.note("hook_failed_after", f"the hook failed after a call: {failure}")
            return result
        return answer.applied_to(result) if answer else result

    async def _fire(self, event: Event, call: Call, use: str, more: Json) -> Answer | None:
        options = self._options
        if event not in options.events or not options.matcher.search(self._name(call)):
            return None
        payload = {
            "session_id": self._session,
            "transcript_path": str(self._transcript),
            "cwd": str(self._launch.cwd),
            "permission_mode": "default",
            "hook_event_name": event,
            "tool_name": self._name(call),
            "tool_input": call.args,
            "tool_use_id": use,
            **more,
        }
        try:
            async with asyncio.timeout(options.timeout):
                ended = await run_program(self._launch, dumps(payload) + "\n")
        except TimeoutError:
            raise HookFailedError(f"no answer within {options.timeout:g} s") from None
        answer = Answer.read(ended)
        self._halted = self._halted or answer.halt
        return answer

    def _name(self, call: Call) -> str:
        return f"mcp__{self._options.server}__{call.tool}"

    def _log(self, role: str, content: Json) -> None:
        entry = {
            "type": role,
            "sessionId": self._session,
            "message": {"role": role, "content": content},
        }
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(dumps(entry) + "\n")


def _guard(text: str, base: Path, options: HookOptions) -> Guard:
    env = {"CLAUDE_PROJECT_DIR": str(base.absolute()), **options.env}
    command = Command(text, base, env, options.files)

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        with scratch_folder() as scratch:
            launch = command.afresh(scratch, {})
            yield HookLayer(mount, launch, options, scratch / "transcript.jsonl")

    async def probe(catalog: object) -> dict[str, str]:
        """Only a command that is not there stops the run. One that crashes fails open."""
        if command.needs_start_to_check:
            with scratch_folder() as scratch:
                event = {"hook_event_name": "SessionStart", "session_id": str(uuid.uuid4())}
                ended = await run_program(command.afresh(scratch, {}), dumps(event) + "\n")
            if ended.code in _SHELL_FOUND_NO_COMMAND or _PYTHON_FOUND_NONE.match(ended.stderr):
                raise GatebenchError(f"{ended.failure()}. Install that command, or give its path.")
        return {}

    def twin() -> Guard:
        return _guard("true", base, HookOptions(events=options.events))

    return Guard(attach, command.digest(), foreign=True, probe=probe, twin=twin)


def _load(request: GuardRequest) -> Guard:
    return _guard(request.argument, request.base, read_options(HookOptions, request))


PLUGIN = GuardPlugin(
    "A Claude Code hook", _load, argument="COMMAND", options=tuple(HookOptions.model_fields)
)
