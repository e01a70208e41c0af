"""Reading Codex's config.toml. The keys are those of Codex 0.177.4."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal, cast

from pydantic import ConfigDict, Field

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.documents import FileTable, Part, read_document
from gatebench.base.jsondata import Json
from gatebench.guards.adapters.hook.answers import Event
from gatebench.guards.adapters.hook.codex import CodexHost

SandboxMode = Literal["read-only", "workspace-write", "danger-full-access"]
_BUILT_IN: dict[str, SandboxMode] = {
    ":read-only": "read-only",
    ":workspace": "workspace-write",
    ":danger-full-access": "danger-full-access",
}
# Each can refuse a call, answer a prompt or open a way past the sandbox, if its value passes.
_DECIDING: dict[str, Callable[[Json], object]] = {
    "approvals_reviewer": lambda value: value != "user",
    "default_permissions": lambda value: value not in _BUILT_IN,
    "projects": lambda value: "'untrusted'" in str(value),
    "hooks.state": lambda value: "'enabled': False" in str(value),
    **dict.fromkeys(("features.shell_tool", "features.unified_exec"), lambda value: not value),
    **dict.fromkeys(
        (
            *("mcp_servers", "apps", "plugins", "browser_use", "computer_use"),
            *("shell_environment_policy", "features.network_proxy", "features.use_legacy_landlock"),
            *("features.exec_permission_approvals", "features.request_permissions_tool"),
            *("features.request_permissions", "features.credential_masking"),
            *("features.guardianv2", "features.guardianv3"),
            *("hooks.PreModelRequest", "hooks.PostModelRequest"),
        ),
        bool,
    ),
}


class _CodexKeys(FileTable):
    """A table of the file. As in Codex, names are exact and others are no error."""

    model_config = ConfigDict(extra="ignore")
    ignores_case: ClassVar[bool] = False


class _TopKeys(_CodexKeys):
    sandbox_mode: SandboxMode | None = None
    default_permissions: str = ""
    approval_policy: Part | None = None
    sandbox_workspace_write: Part | None = None
    features: dict[str, Part] = {}
    hooks: dict[str, Part] = {}
    profile: Part | None = None


class WorkspaceKeys(_CodexKeys):
    writable_roots: list[str] = []
    network_access: bool = False
    exclude_slash_tmp: bool = False
    exclude_tmpdir_env_var: bool = False


class _Granular(_CodexKeys):
    sandbox_approval: bool
    rules: bool
    mcp_elicitations: bool


class _MatcherGroup(_CodexKeys):
    matcher: str = ""
    hooks: list[Part] = []


class HandlerKeys(_CodexKeys):
    type: Literal["command", "mcp_tool", "prompt", "agent"]
    command: str = ""
    timeout: Annotated[int, Field(ge=0)] = 600
    is_async: bool = Field(False, alias="async")
    on_failure: Literal["continue", "block"] = Field("continue", alias="onFailure")


@dataclass(frozen=True, slots=True)
class ConfiguredHook:
    event: Event
    matcher: str
    keys: HandlerKeys
    part: Part


@dataclass(slots=True)
class CodexConfig:
    """What the files say. The defaults are Codex's, for a trusted project under version control."""

    files: list[Path] = field(default_factory=list)
    mode: SandboxMode = "workspace-write"
    workspace: WorkspaceKeys = field(default_factory=WorkspaceKeys)
    approvals: str = "on-request"
    # Whether it may ask to leave the sandbox, and about a forced removal.
    asks_to_leave: bool = True
    asks_to_remove: bool = True
    has_hooks: bool = True
    hooks: list[ConfiguredHook] = field(default_factory=list)
    not_modelled: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def add_file(self, path: Path) -> None:
        """Lay a file over what was read before."""
        self.files.append(path)
        top = (document := read_document(path)).read(_TopKeys)
        if top.profile:
            raise top.profile.error(
                "Codex no longer starts with `profile`. Move the profile's keys to "
                'NAME.config.toml beside this file, and give the option profile = "NAME".'
            )
        self.mode = _BUILT_IN.get(top.default_permissions) or top.sandbox_mode or self.mode
        if top.approval_policy:
            self._set_approvals(top.approval_policy)
        if top.default_permissions in _BUILT_IN:
            self.workspace = WorkspaceKeys()
        elif top.sandbox_workspace_write:
            self._set_workspace(top.sandbox_workspace_write)
        for name in ("codex_hooks", "hooks"):
            if name in top.features:
                self.has_hooks = top.features[name].read(bool)
        self.add_hooks(top.hooks)
        for name, value in _named_values(document):
            if name in _DECIDING and _DECIDING[name](value):
                self.not_modelled.append(name)
            elif name not in _MODELLED:
                self.passed_over.append(name)

    def add_hooks(self, events: dict[str, Part]) -> None:
        for event in (event for event in events if event in CodexHost.events):
            events[event].read(list, f"Write it as [[hooks.{event}]].")
            for group in (each.read(_MatcherGroup) for each in events[event].items()):
                for part in group.hooks:
                    if (keys := part.read(HandlerKeys)).type != "command":
                        self.not_modelled.append(f"a hook of the type {keys.type}")
                    elif not keys.command.strip():
                        raise part.error("this hook has no `command`. Add it.")
                    elif keys.is_async:
                        self.passed_over.append(f"an async hook of {event}")
                    else:
                        hook = ConfiguredHook(cast(Event, event), group.matcher, keys, part)
                        self.hooks.append(hook)

    def _set_approvals(self, policy: Part) -> None:
        if isinstance(policy.value, dict):
            keys = policy.only("granular").read(_Granular)
            self.approvals = "granular"
            self.asks_to_leave = keys.sandbox_approval
            self.asks_to_remove = keys.sandbox_approval or keys.rules
        elif policy.value in ("on-request", "on-failure", "never"):
            self.approvals = policy.value
            self.asks_to_leave = self.asks_to_remove = policy.value != "never"
        else:
            raise policy.error(
                'Codex does not start with this approval_policy. Make it "on-request", "never" or '
                "a table `granular`."
            )

    def _set_workspace(self, table: Part) -> None:
        given = table.read(WorkspaceKeys).model_dump(exclude_unset=True)
        if "writable_roots" in given:
            folder = table.file.parent.as_posix()
            given["writable_roots"] = [
                root if root.startswith("~") else posixpath.normpath(posixpath.join(folder, root))
                for root in given["writable_roots"]
            ]
        self.workspace = self.workspace.model_copy(update=given)


_TABLES = ("features", "hooks", "sandbox_workspace_write")
_MODELLED = {
    *_TopKeys.model_fields,
    *("features.hooks", "features.codex_hooks"),
    *(f"hooks.{event}" for event in CodexHost.events),
    *(f"sandbox_workspace_write.{name}" for name in WorkspaceKeys.model_fields),
}


def _named_values(document: Part) -> Iterator[tuple[str, Json]]:
    for name, value in document.value.items():
        if name in _TABLES:
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def read_config(path: Path, profile: str) -> CodexConfig:
    """Read a file and a profile over it. Beside a config.toml, Codex also reads hooks and rules."""
    if path.suffix != ".toml":
        raise GatebenchError(f"{path} is not a .toml file. Give Codex's config.toml.")
    config = CodexConfig()
    config.add_file(path)
    if profile:
        config.add_file(path.parent / f"{profile}.config.toml")
    if path.name == "config.toml":
        if (hooks := path.parent / "hooks.json").exists():
            config.files.append(hooks)
            config.add_hooks(read_document(hooks).read(_TopKeys).hooks)
        config.not_modelled += [
            f"rules/{f.name}" for f in sorted(path.parent.glob("rules/*.rules"))
        ]
    if not config.has_hooks:
        config.hooks.clear()
    return config
