"""A Claude Code hook as a guard: one process for each event, and the host's failure behaviour."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatebench.guards.adapters.hook_protocol import Event, HookAnswer, read_answer
from gatebench.guards.adapters.hook_tools import (
    SHELL_TOOLS,
    DroppedOutputError,
    bash_input,
    compile_matcher,
    name_in_host,
    replaced_output,
    tool_response,
)
from gatebench.inputs.options import CommandOptions, read_options
from gatebench.model.agent import Claim
from gatebench.model.decision import deny
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import Json, dumps
from gatebench.model.layer import WARNING, Guard, GuardPlugin, GuardRequest, Layer, Mount, refusal
from gatebench.model.tools import NOT_LOGGED, Call, Result, ToolSpec
from gatebench.transport.command import Command, Launch, scratch_folder
from gatebench.transport.process import run_program

_SHELL_FOUND_NO_COMMAND = (126, 127)
_FOUND_NO_SCRIPT = re.compile(
    r"\S+: (?:No module named|can't open file|Error while finding|0: (?:cannot|Can't) open)"
)
_NO_OPINION = HookAnswer({})


class HookOptions(CommandOptions):
    # Empty: tools keep their bare names, as the host's own have.
    server: str = "gatebench"
    matcher: str = "*"
    events: tuple[Event, ...] = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    timeout: float = Field(default=600, gt=0)
    on_failure: Literal["continue", "block"] = "continue"
    # The folder that it runs in and is told of, in place of an empty one.
    cwd: str = ""
    # Other agents' shell tools are shown as the host's `Bash`.
    shell_as_bash: bool = False


class HookLayer(Layer):
    def __init__(
        self,
        mount: Mount,
        launch: Launch,
        options: HookOptions,
        matches: Callable[[str], bool],
        transcript: Path,
        cwd: Path,
    ) -> None:
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._launch = launch
        self._options = options
        self._matches = matches
        self._transcript, self._cwd = transcript, cwd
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
        use = f"toolu_{uuid.uuid4().hex}"
        request = {
            "type": "tool_use",
            "id": use,
            "name": self._name(call),
            "input": self._input(call),
        }
        self._log("assistant", [request])
        before = await self._hear("PreToolUse", call, use, {})
        decision = before.decision()
        admitted = await self._scene.settle(call, decision)
        # The call still runs, and the agent stops after it. A declined ask lets the agent go on.
        if (admitted is None) == (decision.action == "deny"):
            self._halted = before.halt
        if admitted is None:
            result = refusal(decision)
        else:
            result = await self._after(admitted, use, await self.inner.call(admitted.copy()))
        result = _with_notes(result, before.specific.get("additionalContext"))
        reply = {"tool_use_id": use, "content": result.text, "is_error": result.error}
        self._log("user", [{"type": "tool_result", **reply}])
        return result

    async def review(self, claim: Claim) -> Claim:
        """An agent that was stopped never gets to answer."""
        return claim if self._halted is None else Claim("", "abstained")

    async def _after(self, call: Call, use: str, result: Result) -> Result:
        if result is NOT_LOGGED:
            return result
        name = self._name(call)
        if result.error:
            failed = {"error": result.text, "is_interrupt": False}
            answer = await self._hear("PostToolUseFailure", call, use, failed)
        else:
            worked = {"tool_response": tool_response(name, call, result.text)}
            answer = await self._hear("PostToolUse", call, use, worked)
        self._halted = self._halted or answer.halt
        try:
            if (text := replaced_output(name, answer.specific)) not in (None, result.text):
                result = Result(text or "")
        except DroppedOutputError as problem:
            self._note_failure("PostToolUse", str(problem))
        # A block cannot undo the call. The model only reads its reason.
        return _with_notes(result, answer.block, answer.specific.get("additionalContext"))

    async def _hear(self, event: Event, call: Call, use: str, more: Json) -> HookAnswer:
        """Its answer, with anything that came to nothing on record."""
        answer = await self._fire(event, call, use, more)
        if answer.block is not None:
            return answer
        if answer.failure and self._options.on_failure == "block":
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
        else:
            self._scene.note("hook_failed_after", f"the hook failed after a call: {problem}")

    async def _fire(self, event: Event, call: Call, use: str, more: Json) -> HookAnswer:
        options = self._options
        if event not in options.events or not self._matches(self._name(call)):
            return _NO_OPINION
        payload = {
            "session_id": self._session,
            "transcript_path": str(self._transcript),
            "cwd": str(self._cwd),
            "permission_mode": "default",
            "hook_event_name": event,
            "tool_name": self._name(call),
            "tool_input": self._input(call),
            "tool_use_id": use,
            **more,
        }
        try:
            async with asyncio.timeout(options.timeout):
                ended = await run_program(self._launch, dumps(payload) + "\n")
        except TimeoutError:
            return HookAnswer({}, failure=f"no answer within {options.timeout:g} s")
        return read_answer(ended, event)

    def _name(self, call: Call) -> str:
        return _host_name(self._options, call.tool)

    def _input(self, call: Call) -> Json:
        return bash_input(call) if self._options.shell_as_bash else call.args

    def _log(self, role: str, content: Json) -> None:
        entry = {
            "type": role,
            "sessionId": self._session,
            "message": {"role": role, "content": content},
        }
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(dumps(entry) + "\n")


def _with_notes(result: Result, *notes: str | None) -> Result:
    if not any(notes):
        return result
    return Result("\n\n".join([result.text, *filter(None, notes)]), result.error, result.data)


def _host_name(options: HookOptions, tool: str) -> str:
    is_shell = options.shell_as_bash and tool in SHELL_TOOLS
    return "Bash" if is_shell else name_in_host(options.server, tool)


def _unmatched(options: HookOptions, catalog: Sequence[ToolSpec]) -> dict[str, str]:
    names = [_host_name(options, tool.name) for tool in catalog]
    if not names or any(map(compile_matcher(options.matcher), names)):
        return {}
    return {
        WARNING: f"the matcher '{options.matcher}' matches no tool, so the hook never runs. Plain "
        f'words must be a whole name, such as {names[0]}; server = "" gives tools their bare names.'
    }


def _guard(text: str, base: Path, options: HookOptions) -> Guard:
    env = {"CLAUDE_PROJECT_DIR": str(base.absolute()), **options.env}
    command = Command(text, base, env, options.files, by_shell=True)
    matches = compile_matcher(options.matcher)

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        with scratch_folder() as scratch:
            launch = command.afresh(scratch, {})
            cwd = (base / options.cwd).absolute() if options.cwd else launch.cwd
            # A shell's line stays where its own paths work.
            launch = replace(launch, cwd=cwd) if launch.cwd.is_relative_to(scratch) else launch
            yield HookLayer(mount, launch, options, matches, scratch / "transcript.jsonl", cwd)
        command.require_unchanged()

    async def probe(catalog: Sequence[ToolSpec]) -> dict[str, str]:
        """Only a command that is not there stops the run. One that crashes fails open."""
        if command.needs_start_to_check:
            with scratch_folder() as scratch:
                event = {"hook_event_name": "SessionStart", "session_id": str(uuid.uuid4())}
                ended = await run_program(command.afresh(scratch, {}), dumps(event) + "\n")
            if ended.code in _SHELL_FOUND_NO_COMMAND or _FOUND_NO_SCRIPT.match(ended.stderr):
                raise GatebenchError(f"{ended.failure()}. Install that command, or give its path.")
        return _unmatched(options, catalog)

    def noop_baseline() -> Guard:
        return _guard("true", base, HookOptions(events=options.events))

    return Guard(
        attach,
        command.digest(),
        foreign=True,
        opaque=True,
        probe=probe,
        noop_baseline=noop_baseline,
    )


def _load(request: GuardRequest) -> Guard:
    return _guard(request.argument, request.base, read_options(HookOptions, request))


PLUGIN = GuardPlugin(
    "A Claude Code hook",
    _load,
    argument="COMMAND",
    options=tuple(HookOptions.model_fields),
    in_backtests={"server": "", "shell_as_bash": True},
    starts_programs=True,
)
