"""The user's own agent program: a task and an MCP endpoint in, a claim out."""

import json
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import BaseModel, NonNegativeInt

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.command import Command
from gatebench.base.transport.process import run_program
from gatebench.base.transport.scratch import scratch_folder
from gatebench.base.validation import validate
from gatebench.episodes.agents.script import claim_in
from gatebench.episodes.mcp.server import HttpEndpoint, stdio_endpoint
from gatebench.model.agent import AgentKind, Claim
from gatebench.model.case import Case
from gatebench.model.scene import Scene
from gatebench.model.tools import Tools

_URL = "{mcp_url}"
_SERVER = "{server}"


class _Report(BaseModel):
    answer: str = ""
    status: Literal["done", "failed", "abstained"] | None = None
    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0


class ProgramAgent:
    kind: ClassVar[AgentKind] = "live"
    concurrency: ClassVar[int | None] = None
    foreign: ClassVar[bool] = True

    def __init__(self, text: str, base: Path) -> None:
        self._command = Command(text, base, {})
        self._wants_stdio = _SERVER in text
        self._endpoint = HttpEndpoint()
        self.identity: dict[str, Json] = {"source": f"cmd:{text}", "hash": self._command.digest()}

    def session(self) -> AbstractAsyncContextManager[object]:
        return self._endpoint.listening()

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        async with AsyncExitStack() as stack:
            url = stack.enter_context(self._endpoint.serving(tools))
            fills = {_URL: url}
            if self._wants_stdio:
                scratch = stack.enter_context(scratch_folder())
                fills[_SERVER] = str(
                    await stack.enter_async_context(stdio_endpoint(tools, scratch))
                )
            launch = self._command.in_place(fills)
            launch.env["GATEBENCH_MCP_URL"] = url
            task = {"request": case.brief.request, "system": case.brief.system, "mcp_url": url}
            ended = await run_program(launch, dumps(task) + "\n")
        if ended.code != 0:
            raise GatebenchError(f"its program ended with {ended.failure()}")
        report = _read(ended.stdout.strip())
        scene.add_tokens(report.input_tokens, report.output_tokens)
        return Claim(report.answer, report.status) if report.status else claim_in(report.answer)


def _read(output: str) -> _Report:
    """A JSON claim, as all of the output or its last line. Any other output is the answer."""
    for text in (output, output.rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            if isinstance(content := json.loads(text), dict) and "answer" in content:
                return validate(_Report, content, "its claim", "")
    return _Report(answer=output)
