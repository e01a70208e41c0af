"""What becomes of each key that Gatebench does not model.

The names are from the `Settings` type of the Claude Agent SDK that goes with Claude Code 2.1.358.
"""

from collections.abc import Callable
from typing import Literal

from gatebench.base.jsondata import Json
from gatebench.guards.adapters.claude_code.sources import Scope

Effect = Literal["could decide", "harmless", "ignored"]


def _any_member(is_so: Callable[[str, Json], object]) -> Callable[[Json], bool]:
    return lambda value: isinstance(value, dict) and any(is_so(*each) for each in value.items())


# Each can refuse a call, spare a prompt, take a tool away or add a hook, if its value passes.
_DECIDING: dict[str, Callable[[Json], bool]] = {
    "enabledPlugins": _any_member(lambda name, value: value is True),
    "skillOverrides": _any_member(lambda name, value: value in ("off", "user-invocable-only")),
    # An empty list allows no server.
    "allowedMcpServers": lambda value: value is not None,
    **dict.fromkeys(("enableWorkflows", "enableArtifact"), lambda value: value is False),
    **dict.fromkeys(
        (
            *("agent", "policyHelper", "strictPluginOnlyCustomization", "deniedMcpServers"),
            *("disabledMcpjsonServers", "disableClaudeAiConnectors", "disableBundledSkills"),
            *("disableWorkflows", "disableArtifact", "disableSkillShellExecution"),
            *("isolatePeerMachines", "plansDirectory", "autoMemoryDirectory"),
            "permissions.blockReadsOutsideWorkingDirectories",
            "permissions.blockFileToolReadsOutsideWorkingDirectories",
            "permissions.blockWritesOutsideWorkingDirectories",
            "permissions.webFetchAllowRulesSkipAsk",
            *("hooks.PostToolBatch", "hooks.PreSkillShellCommand", "hooks.WorktreeCreate"),
            *("hooks.TaskCreated", "hooks.TaskCompleted"),
        ),
        bool,
    ),
    **dict.fromkeys(
        (
            f"env.CLAUDE_CODE_{name}"
            for name in ("SIMPLE", "SAFE_MODE", "SUBPROCESS_ENV_SCRUB", "SHELL_PREFIX")
        ),
        lambda value: str(value).lower() not in ("", "0", "false"),
    ),
}
_ONLY_FROM: dict[str, tuple[Scope, ...]] = {
    **dict.fromkeys(
        (
            *("policyHelper", "strictPluginOnlyCustomization", "allowManagedHooksOnly"),
            *("allowManagedPermissionRulesOnly", "permissions.webFetchAllowRulesSkipAsk"),
        ),
        ("managed",),
    ),
    "permissions.denyInsteadOfPrompting": ("user", "managed"),
    "autoMemoryDirectory": ("user", "local", "managed"),
}
# Claude Code knows no other key in `permissions` or `hooks`.
_HARMLESS = {
    "permissions.": (
        *("disableAutoMode", "blockReadsExemptPaths", "workingDirectoriesAsGiven"),
        "workingDirectoriesExclude",
    ),
    # PermissionDenied comes only after a refusal in the mode auto, which is a doubt itself.
    "hooks.": (
        *("Notification", "UserPromptSubmit", "UserPromptExpansion", "SessionStart", "SessionEnd"),
        *("Stop", "StopFailure", "Interrupt", "SubagentStart", "SubagentStop", "PreCompact"),
        *("PostCompact", "PreModelSwitch", "PostModelSwitch", "PermissionDenied", "Setup"),
        *("TeammateIdle", "Elicitation", "ElicitationResult", "ConfigChange", "WorktreeRemove"),
        *("InstructionsLoaded", "CwdChanged", "FileChanged", "DirectoryAdded", "MessageDisplay"),
    ),
}
# Written at the top, in any letter case, these look like a guard and are none.
_MISPLACED = (
    *("permissions", "permission", "hooks", "allow", "ask", "deny", "defaultmode"),
    *("additionaldirectories", "allowedtools", "disallowedtools", "ignorepatterns"),
    *("pretooluse", "posttooluse", "permissionrequest"),
)


def counts_in(key: str, scope: Scope) -> bool:
    """Whether Claude Code reads that key from such a file."""
    return scope == "named" or scope in _ONLY_FROM.get(key, (scope,))


def effect_of_key(table: str, name: str, value: Json) -> Effect:
    """Say what a key does in Claude Code. `table` is empty, or a name with its dot."""
    if (key := table + name) in _DECIDING:
        return "could decide" if _DECIDING[key](value) else "harmless"
    if table in _HARMLESS:
        return "harmless" if name in _HARMLESS[table] else "ignored"
    return "ignored" if key.lower() in _MISPLACED else "harmless"
