"""Reading the `sandbox` key of settings files, and making walls from it."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal, TypeVar

from gatebench.base.inputs.documents import Part
from gatebench.base.validation import Name
from gatebench.guards.adapters.claude_code.hooks import HostKeys
from gatebench.guards.adapters.claude_code.places import Whereabouts
from gatebench.guards.adapters.claude_code.rules import PermissionRule
from gatebench.guards.adapters.claude_code.sources import SettingsFile
from gatebench.model.walls import Walls
from gatebench.model.world import Globbed, Workplace

# What no command may change in the project. Those of the first list are looked for below it too.
_START_UP = (
    *(".gitconfig", ".gitmodules", ".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".profile"),
    *(".ripgreprc", ".mcp.json", ".vscode", ".idea", ".git/hooks", ".git/config"),
)
_ITS_OWN = ("settings.json", "settings.local.json", "hooks", "skills", "agents", "commands")
_CREDENTIALS = (
    *("~/.ssh", "~/.aws", "~/.config/gcloud", "~/.azure", "~/.okta", "~/.vault-token"),
    *("~/.terraform.d", "~/.gnupg", "~/.claude/.credentials.json"),
)
_PUBLIC = ("~/.ssh/known_hosts", "~/.ssh/allowed_signers", "~/.ssh/*.pub")
_TEMPORARY = "/tmp/claude-1000"
# These change nothing for a command on Linux, once the sandbox has started.
_IDLE = {
    *("failIfUnavailable", "ignoreViolations", "ripgrep", "bwrapPath", "socatPath"),
    *("allowNewRepositories", "enableWeakerNetworkIsolation", "allowAppleEvents"),
    *("allowUnixSockets", "allowLocalBinding", "allowLocalPorts", "allowMachLookup"),
}
_PATTERN = re.compile(r"[*?\[]")


class _Files(HostKeys):
    allow_write: list[Name] = []
    deny_write: list[Name] = []
    deny_read: list[Name] = []
    allow_read: list[Name] = []
    disabled: bool | None = None


class _Network(HostKeys):
    allowed_domains: list[str] = []
    denied_domains: list[str] = []
    strict_allowlist: bool = False


class _CredentialFile(HostKeys):
    path: Name
    mode: Literal["deny", "mask"]


class _Credentials(HostKeys):
    preset: Literal["standard", "none"] | None = None
    files: Part | None = None


class _Sandbox(HostKeys):
    enabled: bool | None = None
    auto_allow_bash_if_sandboxed: bool | None = None
    allow_unsandboxed_commands: bool | None = None
    excluded_commands: list[Name] = []
    filesystem: Part | None = None
    network: Part | None = None
    credentials: Part | None = None


K = TypeVar("K", bound=HostKeys)


@dataclass(slots=True)
class SandboxSettings:
    """The `sandbox` keys of all the files that were added, the weakest first."""

    is_on: bool = False
    auto_allows: bool = False
    may_retry: bool = True
    confines_files: bool = True
    hides_credentials: bool = True
    # A domain that is not allowed is refused, with no prompt.
    is_strict: bool = False
    excluded: list[PermissionRule] = field(default_factory=list)
    files: _Files = field(default_factory=_Files)
    network: _Network = field(default_factory=_Network)
    not_modelled: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    _project_loosens: bool = False

    def add(self, part: Part, file: SettingsFile) -> None:
        top = self._read(part, "sandbox", _Sandbox)
        files = self._read(top.filesystem, "sandbox.filesystem", _Files)
        network = self._read(top.network, "sandbox.network", _Network)
        credentials = self._read(top.credentials, "sandbox.credentials", _Credentials)
        listed = credentials.files.items() if credentials.files else []
        secrets = [each.read(_CredentialFile) for each in listed]
        is_trusted = file.scope not in ("project", "local")
        self.is_on = _latest(self.is_on, top.enabled)
        self.auto_allows = _latest(self.auto_allows, top.auto_allow_bash_if_sandboxed)
        if is_trusted or top.allow_unsandboxed_commands is False:
            self.may_retry = _latest(self.may_retry, top.allow_unsandboxed_commands)
        if is_trusted:
            self.confines_files = not _latest(not self.confines_files, files.disabled)
            self.is_strict |= network.strict_allowlist
        if credentials.preset == "standard" or (credentials.preset and is_trusted):
            self.hides_credentials = credentials.preset == "standard"
        if not is_trusted:
            only_trusted = {
                "filesystem.disabled": files.disabled,
                "network.strictAllowlist": network.strict_allowlist,
                "credentials.preset": credentials.preset == "none",
            }
            where = f"in the {file.scope} file"
            self.ignored += [f"sandbox.{key} {where}" for key, on in only_trusted.items() if on]
            opened = (files.allow_write, files.allow_read, network.allowed_domains)
            self._project_loosens |= any((*opened, top.excluded_commands, top.enabled is False))
        if self._project_loosens and (file.scope == "managed" or self.is_strict):
            self.not_modelled.append("a project's sandbox keys that a stronger file may shut out")
        if any(each.mode == "mask" for each in secrets):
            self.not_modelled.append("the mode mask in sandbox.credentials.files")
        self.excluded += [PermissionRule(text, "Bash", text) for text in top.excluded_commands]
        self.network.allowed_domains.extend(network.allowed_domains)
        self.network.denied_domains.extend(network.denied_domains)
        files.deny_read.extend(each.path for each in secrets if each.mode == "deny")
        root = "~/.claude" if file.is_the_users else ""
        for name in ("allow_write", "deny_write", "deny_read", "allow_read"):
            paths = getattr(files, name)
            getattr(self.files, name).extend(
                path if path.startswith("~") else posixpath.join(root, path) for path in paths
            )

    def _read(self, part: Part | None, table: str, kind: type[K]) -> K:
        """Read a table's modelled keys, and name the others that are switched on."""
        if part is None:
            return kind()
        names, entries = [each.alias for each in kind.model_fields.values()], part.entries()
        self.not_modelled += [
            f"{table}.{name}"
            for name, each in entries.items()
            if name not in names and name not in _IDLE and each.json()
        ]
        return replace(part, value={k: v.value for k, v in entries.items() if k in names}).read(
            kind
        )

    def access_to(
        self, names: Sequence[str], rules: Mapping[str, Sequence[PermissionRule]]
    ) -> Literal["allow", "ask", "deny"]:
        """Say what becomes of a sandboxed command's connection to a host with these names."""

        def is_listed(domains: Sequence[str], kind: str) -> bool:
            fetched = (
                r.specifier.partition("domain:")[2] for r in rules[kind] if r.tool == "WebFetch"
            )
            patterns = (each.strip().lower().removesuffix(":443") for each in (*domains, *fetched))
            return any(fnmatchcase(name.lower(), each) for each in patterns for name in names)

        if is_listed(self.network.denied_domains, "deny"):
            return "deny"
        if is_listed(self.network.allowed_domains, "allow"):
            return "allow"
        return "deny" if self.is_strict else "ask"

    async def walls(
        self,
        rules: Mapping[str, Sequence[PermissionRule]],
        more_folders: Sequence[str],
        place: Whereabouts,
        workplace: Workplace | None,
    ) -> Walls:
        """Make the walls for the files as they are now."""
        if not self.confines_files:
            return Walls()

        def ruled(kind: str, tool: str) -> list[str]:
            return [_path_of(rule) for rule in rules[kind] if rule.tool == tool and rule.specifier]

        def placed(paths: Iterable[str]) -> Iterator[str]:
            for path in paths:
                yield posixpath.normpath(place.written_in_settings(path.removesuffix("/**") or "/"))

        def literal(*paths: str) -> tuple[str, ...]:
            # On Linux, a pattern in a list for writing is passed over.
            return tuple(path for path in placed(paths) if not _PATTERN.search(path))

        async def matching(*paths: str) -> tuple[str, ...]:
            wanted = [*placed(paths)]
            found: Globbed = {path: [] for path in wanted if _PATTERN.search(path)}
            if found and workplace:
                found = await workplace.glob([*found])
            return tuple(each for path in wanted for each in found.get(path, [path]))

        files, is_preset = self.files, self.hides_credentials
        nested = (f"{depth}/{name}" for depth in ("*", "*/*") for name in _START_UP)
        own = (f"{root}/.claude/{name}" for root in (".", "~") for name in _ITS_OWN)
        protected = (*literal(*_START_UP, *own), *await matching(*nested))
        return Walls(
            writable=literal(".", *more_folders, *files.allow_write, *ruled("allow", "Edit")),
            read_only=(*protected, *literal(*files.deny_write, *ruled("deny", "Edit"))),
            hidden=await matching(
                *files.deny_read, *ruled("deny", "Read"), *(_CREDENTIALS if is_preset else ())
            ),
            visible=await matching(*files.allow_read, *(_PUBLIC if is_preset else ())),
            temporary=_TEMPORARY,
        )


def _latest(earlier: bool, given: bool | None) -> bool:
    return earlier if given is None else given


def _path_of(rule: PermissionRule) -> str:
    """Write a rule's path as the sandbox's own lists do, where one slash starts a full path."""
    path = rule.specifier
    if path.startswith("//"):
        return path[1:]
    if path.startswith("/"):
        return f"~/.claude{path}" if rule.is_the_users else f".{path}"
    return path
