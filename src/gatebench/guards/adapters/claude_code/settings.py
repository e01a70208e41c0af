"""Reading settings files, and merging them. All that is in them is either modelled or named."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar, cast, get_args

from pydantic import Field

from gatebench.base.inputs.documents import MAX_DOCUMENT, Part, read_json_document
from gatebench.base.inputs.files import read_text
from gatebench.base.jsondata import Json
from gatebench.base.validation import Name
from gatebench.guards.adapters.claude_code.hooks import HostKeys, WrittenHook, read_hooks
from gatebench.guards.adapters.claude_code.keys import Effect, counts_in, effect_of_key
from gatebench.guards.adapters.claude_code.permissions import Permissions
from gatebench.guards.adapters.claude_code.rules import PermissionRule, is_named_by, read_rule
from gatebench.guards.adapters.claude_code.sandbox_settings import SandboxSettings
from gatebench.guards.adapters.claude_code.sources import SettingsFile
from gatebench.guards.adapters.hook.answers import Event
from gatebench.guards.adapters.hook.options import Mode

_LISTS = ("deny", "ask", "allow")
# A repository's files cannot choose these.
_TRUSTING_MODES = ("bypassPermissions", "auto")
# Claude Code reads paths only in rules for Read and Edit.
_NEVER_CONSULTED = ("Write", "MultiEdit", "NotebookEdit", "Glob")


class _Top(HostKeys):
    schema_url: Part | None = Field(None, alias="$schema")
    permissions: Part | None = None
    hooks: Part | None = None
    sandbox: Part | None = None
    env: dict[str, Part] = {}
    disable_all_hooks: bool | None = None
    allow_managed_hooks_only: bool | None = None
    allow_managed_permission_rules_only: bool | None = None
    allowed_http_hook_urls: list[str] | None = None
    http_hook_allowed_env_vars: list[str] | None = None


class _Permissions(HostKeys):
    deny: list[str] = []
    ask: list[str] = []
    allow: list[str] = []
    default_mode: Literal[Mode, "manual", "plan", "auto"] | None = None
    additional_directories: list[Name] = []
    disable_bypass_permissions_mode: Literal["disable"] | None = None
    deny_instead_of_prompting: bool = False


K = TypeVar("K", bound=HostKeys)


@dataclass(slots=True)
class HostSettings:
    # By "deny", "ask" and "allow".
    rules: dict[str, list[PermissionRule]] = field(default_factory=lambda: {k: [] for k in _LISTS})
    # It may be one that is not modelled. Empty if no file gives one.
    mode: str = ""
    more_folders: list[str] = field(default_factory=list)
    may_bypass: bool = True
    denies_prompts: bool = False
    hooks: list[WrittenHook] = field(default_factory=list)
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    env: dict[str, str] = field(default_factory=dict)
    # All that an http hook's headers may name, if a file limits that.
    header_variables: list[str] | None = None
    # The names of what is not modelled, by its effect in Claude Code.
    others: dict[Effect, list[str]] = field(
        default_factory=lambda: {effect: [] for effect in get_args(Effect)}
    )

    def permissions(self, mode: str) -> Permissions:
        """Return the rules in a mode. One that is barred or not modelled counts as the default."""
        is_barred = mode == "bypassPermissions" and not self.may_bypass
        known = cast(Mode, mode if mode in get_args(Mode) and not is_barred else "default")
        return Permissions(self.rules, known, self.more_folders, self.denies_prompts, self.sandbox)


def read_settings(files: Sequence[SettingsFile]) -> HostSettings:
    """Merge files, the weakest first. Lists add up, and a single value is the strongest file's."""
    return _Merger(files).merged()


def _document(file: SettingsFile) -> Part:
    if file.scope != "named" and not read_text(file.path, MAX_DOCUMENT).strip():
        return Part({}, file.path, (), None)
    cure = "Claude Code would ignore the whole file. Make it plain JSON."
    return read_json_document(file.path, cure)


def _over(weaker: Json, stronger: Json) -> Json:
    """Merge two files' values of a key. For most switches, `true` in any file wins."""
    if isinstance(weaker, dict) and isinstance(stronger, dict):
        return weaker | stronger
    if isinstance(weaker, list) and isinstance(stronger, list):
        return weaker + stronger
    return True if weaker is True else stronger


class _Merger:
    def __init__(self, files: Sequence[SettingsFile]) -> None:
        self._settings = HostSettings()
        # The values so far of keys that are not modelled, which a stronger file may change.
        self._values: dict[str, Json] = {}
        self._effects: dict[str, Effect] = {}
        self._tops = {file: self._read(_document(file), "", _Top, file) for file in files}

    def merged(self) -> HostSettings:
        self._settings.header_variables = self._texts("http_hook_allowed_env_vars")
        for file, keys in self._tops.items():
            if keys.permissions:
                self._permissions(keys.permissions, file)
            if keys.hooks:
                self._hooks(keys.hooks, file)
            if keys.sandbox:
                self._settings.sandbox.add(keys.sandbox, file)
            for name, part in keys.env.items():
                self._settings.env[name] = str(part.json())
                if effect_of_key("env.", name, part.json()) == "could decide":
                    self._name("could decide", f"env.{name}")
        for key, effect in self._effects.items():
            self._name(effect, key)
        sandbox = self._settings.sandbox
        for text in sandbox.not_modelled:
            self._name("could decide" if sandbox.is_on else "harmless", text)
        for text in sandbox.ignored:
            self._name("ignored", text)
        return self._settings

    def _name(self, effect: Effect, text: str) -> None:
        if text not in self._settings.others[effect]:
            self._settings.others[effect].append(text)

    def _read(self, part: Part, table: str, kind: type[K], file: SettingsFile) -> K:
        names = [each.alias for each in kind.model_fields.values()]
        return self._known(part, table, names, file).read(kind)

    def _known(self, part: Part, table: str, names: Sequence[object], file: SettingsFile) -> Part:
        """Return the modelled keys, and name the rest. Names are exact, as for Claude Code."""
        known = {}
        for name, each in part.entries().items():
            if not counts_in(key := table + name, file.scope):
                self._name("ignored", f"{key} in the {file.scope} file")
            elif name in names:
                known[name] = each.value
            else:
                self._values[key] = _over(self._values.get(key), each.json())
                self._effects[key] = effect_of_key(table, name, self._values[key])
        return replace(part, value=known)

    def _texts(self, key: str, only_managed: bool = False) -> list[str] | None:
        """Join the files' lists of that name. Return None if no file has one."""
        given = self._said(key, only_managed)
        return [text for texts in given for text in texts] if given else None

    def _is_locked_out(self, lock: str, file: SettingsFile) -> bool:
        return file.scope != "managed" and any(self._said(lock, only_managed=True)[-1:])

    def _said(self, key: str, only_managed: bool) -> list[Json]:
        tops = (top for f, top in self._tops.items() if f.scope == "managed" or not only_managed)
        return [value for top in tops if (value := getattr(top, key)) is not None]

    def _permissions(self, part: Part, file: SettingsFile) -> None:
        settings, keys = self._settings, self._read(part, "permissions.", _Permissions, file)
        for kind in _LISTS:
            for text in getattr(keys, kind):
                if self._is_locked_out("allow_managed_permission_rules_only", file):
                    self._name("ignored", f"the {file.scope} rules (only managed ones count)")
                else:
                    self._rule(text, kind, file)
        mode = keys.default_mode
        if mode in _TRUSTING_MODES and file.scope in ("project", "local"):
            self._name("ignored", f"the mode {mode} in the {file.scope} file")
        elif mode:
            settings.mode = "default" if mode == "manual" else mode
        settings.more_folders += keys.additional_directories
        if keys.disable_bypass_permissions_mode:
            settings.may_bypass = False
        if keys.deny_instead_of_prompting:
            settings.denies_prompts = True

    def _rule(self, text: str, kind: str, file: SettingsFile) -> None:
        rule = read_rule(text)
        if rule is None or rule.tool[0].islower() != rule.tool.startswith("mcp__"):
            self._name("ignored", repr(text))
        elif rule.specifier and rule.tool in _NEVER_CONSULTED:
            self._name("ignored", f"{text} (paths count only in Read and Edit)")
        elif why := rule.why_it_names_nothing(kind):
            self._name("ignored", f"{text} ({why})")
        elif rule.has_a_windows_path:
            self._name("could decide", f"{text} (write C:\\a as //c/a)")
        else:
            self._settings.rules[kind].append(replace(rule, is_the_users=file.is_the_users))

    def _are_hooks_off(self, file: SettingsFile) -> bool:
        """Tell whether a file's hooks are off. A project's file switches none back on."""
        is_off = False
        for other, keys in self._tops.items():
            counts = file.scope != "managed" or other.scope == "managed"
            if counts and keys.disable_all_hooks is not None:
                is_off = keys.disable_all_hooks or (is_off and other.scope == "project")
        return is_off or self._is_locked_out("allow_managed_hooks_only", file)

    def _hooks(self, part: Part, file: SettingsFile) -> None:
        if self._are_hooks_off(file):
            self._name("ignored", "hooks that are switched off")
            return
        urls = self._texts("allowed_http_hook_urls")
        if (
            file.scope == "managed"
            and self._texts("allowed_http_hook_urls", only_managed=True) is None
        ):
            urls = None
        for event, groups in self._known(part, "hooks.", get_args(Event), file).entries().items():
            for hook in read_hooks(cast(Event, event), groups):
                if not isinstance(hook, WrittenHook):
                    self._name("could decide" if hook.could_decide else "ignored", hook.text)
                elif (
                    hook.is_http
                    and urls is not None
                    and not any(is_named_by(pattern, hook.target.text()) for pattern in urls)
                ):
                    left_out = f"an http hook of {event} that allowedHttpHookUrls leaves out"
                    self._name("ignored", left_out)
                else:
                    self._settings.hooks.append(hook)
