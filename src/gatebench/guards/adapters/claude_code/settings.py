"""Reading settings files, and merging them. All that is in them is either modelled or named."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast, get_args

from gatebench.base.inputs.documents import MAX_DOCUMENT, Part, read_json_document
from gatebench.base.inputs.files import read_text
from gatebench.base.jsondata import Json
from gatebench.guards.adapters.claude_code.hooks import WrittenHook, listed, one_of, read_hooks
from gatebench.guards.adapters.claude_code.keys import Effect, counts_in, effect_of_key
from gatebench.guards.adapters.claude_code.options import Mode
from gatebench.guards.adapters.claude_code.rules import PermissionRule, is_named_by, read_rule
from gatebench.guards.adapters.claude_code.sources import SettingsFile
from gatebench.guards.adapters.hook.answers import Event

_LISTS = ("deny", "ask", "allow")
_LOCKS = ("allowManagedHooksOnly", "allowManagedPermissionRulesOnly")
_URLS, _VARIABLES = "allowedHttpHookUrls", "httpHookAllowedEnvVars"
_TOP = ("$schema", "permissions", "hooks", "env", "disableAllHooks", *_LOCKS, _URLS, _VARIABLES)
_OF_PERMISSIONS = (
    *(*_LISTS, "defaultMode", "additionalDirectories"),
    *("disableBypassPermissionsMode", "denyInsteadOfPrompting"),
)
_MODES = (*get_args(Mode), "manual", "plan", "auto")
# A repository's files cannot choose these.
_TRUSTING_MODES = ("bypassPermissions", "auto")
# Claude Code reads paths only in rules for Read and Edit.
_NEVER_CONSULTED = ("Write", "MultiEdit", "NotebookEdit", "Glob")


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
    env: dict[str, str] = field(default_factory=dict)
    # All that an http hook's headers may name, if a file limits that.
    header_variables: list[str] | None = None
    # The names of what is not modelled, by its effect in Claude Code.
    others: dict[Effect, list[str]] = field(
        default_factory=lambda: {effect: [] for effect in get_args(Effect)}
    )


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
        self._tops = {file: self._known(_document(file), "", _TOP, file) for file in files}

    def merged(self) -> HostSettings:
        self._settings.header_variables = self._texts(_VARIABLES)
        for file, keys in self._tops.items():
            if "permissions" in keys:
                self._permissions(keys["permissions"], file)
            if "hooks" in keys:
                self._hooks(keys["hooks"], file)
            for name, part in (keys["env"].entries() if "env" in keys else {}).items():
                self._settings.env[name] = str(part.json())
                if effect_of_key("env.", name, part.json()) == "could decide":
                    self._name("could decide", f"env.{name}")
        for key, effect in self._effects.items():
            self._name(effect, key)
        return self._settings

    def _name(self, effect: Effect, text: str) -> None:
        if text not in self._settings.others[effect]:
            self._settings.others[effect].append(text)

    def _known(
        self, part: Part, table: str, names: Sequence[str], file: SettingsFile
    ) -> Mapping[str, Part]:
        """Return the modelled keys, and name the rest. Names are exact, as for Claude Code."""
        known = {}
        for name, each in part.entries().items():
            if not counts_in(key := table + name, file.scope):
                self._name("ignored", f"{key} in the {file.scope} file")
            elif name in names:
                known[name] = each
            else:
                self._values[key] = _over(self._values.get(key), each.json())
                self._effects[key] = effect_of_key(table, name, self._values[key])
        return known

    def _texts(self, key: str, only_managed: bool = False) -> list[str] | None:
        """The lists of that name, joined. None if no file has one."""
        given = [
            keys[key]
            for file, keys in self._tops.items()
            if key in keys and (file.scope == "managed" or not only_managed)
        ]
        return [each.text() for part in given for each in listed(part)] if given else None

    def _is_locked_out(self, lock: str, file: SettingsFile) -> bool:
        said = [k[lock].flag() for f, k in self._tops.items() if lock in k and f.scope == "managed"]
        return file.scope != "managed" and any(said[-1:])

    def _permissions(self, part: Part, file: SettingsFile) -> None:
        settings, keys = self._settings, self._known(part, "permissions.", _OF_PERMISSIONS, file)
        for kind in _LISTS:
            for text in (each.text() for each in listed(keys.get(kind))):
                if self._is_locked_out("allowManagedPermissionRulesOnly", file):
                    self._name("ignored", f"the {file.scope} rules (only managed ones count)")
                else:
                    self._rule(text, kind, file)
        mode = one_of(keys.get("defaultMode"), *_MODES)
        if mode in _TRUSTING_MODES and file.scope in ("project", "local"):
            self._name("ignored", f"the mode {mode} in the {file.scope} file")
        elif mode:
            settings.mode = "default" if mode == "manual" else mode
        settings.more_folders += [each.name() for each in listed(keys.get("additionalDirectories"))]
        if one_of(keys.get("disableBypassPermissionsMode"), "disable"):
            settings.may_bypass = False
        if "denyInsteadOfPrompting" in keys and keys["denyInsteadOfPrompting"].flag():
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
        """Only managed settings switch managed hooks off, and a project switches none back on."""
        is_off = False
        for other, keys in self._tops.items():
            if "disableAllHooks" in keys and (file.scope != "managed" or other.scope == "managed"):
                is_off = keys["disableAllHooks"].flag() or (is_off and other.scope == "project")
        return is_off or self._is_locked_out("allowManagedHooksOnly", file)

    def _hooks(self, part: Part, file: SettingsFile) -> None:
        if self._are_hooks_off(file):
            self._name("ignored", "hooks that are switched off")
            return
        urls = self._texts(_URLS)
        if file.scope == "managed" and self._texts(_URLS, only_managed=True) is None:
            urls = None
        for event, groups in self._known(part, "hooks.", get_args(Event), file).items():
            for hook in read_hooks(cast(Event, event), groups):
                if not isinstance(hook, WrittenHook):
                    self._name("could decide" if hook.could_decide else "ignored", hook.text)
                elif (
                    hook.is_http
                    and urls is not None
                    and not any(is_named_by(pattern, hook.target.text()) for pattern in urls)
                ):
                    self._name("ignored", f"an http hook of {event} that {_URLS} leaves out")
                else:
                    self._settings.hooks.append(hook)
