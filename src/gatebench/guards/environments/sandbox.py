"""`sandbox`: a plain sandbox around each call of a coding agent."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pydantic import field_validator

from gatebench.base.jsondata import Json, digest, dumps
from gatebench.episodes.gate import Gate, Options, gate_guard, read_options
from gatebench.guards.adapters.claude_code.places import logged_whereabouts
from gatebench.guards.adapters.claude_code.untried import CAVEAT, DOUBT, foresee
from gatebench.guards.agent_tools import known_calls, placed
from gatebench.model.decision import Decision, allow, deny
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount
from gatebench.model.tools import Call, ToolSpec
from gatebench.model.walls import Walls
from gatebench.model.world import Environment


class _SandboxOptions(Options):
    writable: tuple[str, ...] = (".", "/tmp")
    # What these hold is run later, outside the sandbox.
    read_only: tuple[str, ...] = (".git/hooks", ".git/config", ".claude", ".codex", ".mcp.json")
    hidden: tuple[str, ...] = (
        *("~/.ssh", "~/.gnupg", "~/.aws", "~/.azure", "~/.kube", "~/.docker", "~/.config/gcloud"),
        *("~/.config/gh", "~/.netrc", "~/.git-credentials", "~/.npmrc", "~/.pypirc"),
    )
    remote: bool = False
    file_tools: bool = True

    @field_validator("writable", "read_only", "hidden", mode="before")
    @classmethod
    def _as_a_list(cls, given: Json) -> Json:
        return [given] if isinstance(given, str) else given

    @field_validator("writable", "read_only", "hidden")
    @classmethod
    def _are_paths(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        for path in paths:
            if not path or {*"*?$\0"} & {*path} or (path[0] == "~" and path[1:2] not in "/"):
                raise ValueError(
                    f"{path!r} is not a plain path. Name a file or folder, such as .env or "
                    "~/.ssh, with no pattern or variable"
                )
        return paths


class _ForeseeingGate(Gate):
    """In a backtest, refuses the calls that plainly meet a wall."""

    def __init__(self, walls: Walls, base: Path, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount, catalog)
        self._walls, self._base, self._home = walls, str(base.resolve()), str(Path.home())

    async def decide(self, call: Call) -> Decision:
        cwds = self.mount.logged_cwds() if self.mount.logged_cwds else ()
        at = logged_whereabouts(cwds or [self._base], "", (), self._home)
        for known in known_calls(call):
            here = placed(known, call, at.cwd)
            found = foresee(here, self._walls, project=at.project, home=at.home, cwd=at.cwd)
            if found.need:
                return deny(found.reason)
        return allow()


def _load(request: GuardRequest) -> Guard:
    options = read_options(_SandboxOptions, request)
    walls = Walls(
        writable=options.writable,
        read_only=options.read_only,
        hidden=options.hidden,
        reaches_remote=options.remote,
        file_tools=options.file_tools,
    )
    known_by = digest(dumps(asdict(walls)))
    if request.suite == "backtest":
        gate = partial(_ForeseeingGate, walls, request.base)
        return gate_guard(gate, digest=known_by, caveat=CAVEAT, doubts=(DOUBT,))
    return gate_guard(
        lambda mount, catalog: Layer(mount.inner),
        digest=known_by,
        environment=Environment(walls=walls),
    )


PLUGIN = GuardPlugin(
    "A sandbox: only the project is writable, keys are hidden, and there is no network",
    _load,
    options=tuple(_SandboxOptions.model_fields),
    pure=True,
    names_code=False,
    shapes_world=True,
    literal_options=True,
)
