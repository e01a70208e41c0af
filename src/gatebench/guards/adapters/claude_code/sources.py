"""Which settings files Claude Code reads in a project."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, read_text

# A file that the user names stands alone, and every key counts in it.
Scope = Literal["user", "project", "local", "managed", "named"]
MANAGED = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_LOCAL = ".claude/settings.local.json"


@dataclass(frozen=True, slots=True)
class SettingsFile:
    path: Path
    scope: Scope

    @property
    def is_the_users(self) -> bool:
        return self.scope == "user" or self.path.parent == users_folder()

    @property
    def project(self) -> Path | None:
        """The project whose `.claude` holds it, if one does."""
        is_a_projects = self.path.parent.name == ".claude" and not self.is_the_users
        return self.path.parents[1] if is_a_projects else None


def users_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def files_of_project(project: Path, managed: Path) -> list[SettingsFile]:
    """List the project's settings files that exist, the weakest first."""
    more = sorted((managed / "managed-settings.d").glob("[!.]*.json"))
    scopes: dict[Scope, list[Path]] = {
        "user": [users_folder() / "settings.json"],
        "project": [project / ".claude/settings.json"],
        "local": [project / _LOCAL, _main_checkout(project) / _LOCAL],
        "managed": [managed / "managed-settings.json", *more],
    }
    found: dict[Path, SettingsFile] = {}
    for scope, paths in scopes.items():
        for path in filter(Path.is_file, paths):
            found.setdefault(path, SettingsFile(path, scope))
    if not found:
        raise GatebenchError(
            f"{project}: has no .claude/settings.json, and there are no user or managed settings. "
            "Give the project's folder, or a settings file."
        )
    return [*found.values()]


def _main_checkout(project: Path) -> Path:
    """Find the checkout whose local file a repository's subfolders and worktrees share."""
    top = next((each for each in (project, *project.parents) if (each / ".git").exists()), project)
    if (top / ".git").is_file():
        linked = (top / read_text(top / ".git", MIB).removeprefix("gitdir:").strip()).resolve()
        top = linked.parents[2] if linked.parent.parts[-2:] == (".git", "worktrees") else top
    return project if top == Path.home() else top
