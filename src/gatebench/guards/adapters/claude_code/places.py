"""Where a session works, and the paths that Claude Code treats specially."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_DRIVE = re.compile(r"([A-Za-z]):(?=[\\/])")
_HOME = re.compile(r"/root(?=/|$)|(?:(?:/mnt)?/[a-z]|/var)?/(?:[Uu]sers|home)/[^/]+")
_PROTECTED_FOLDERS = re.compile(
    r"/\.(?:git|config/git|vscode|idea|husky|cargo|devcontainer|yarn|mvn|lefthook(?:-local)?)/"
    r"|/\.claude/(?!worktrees/)"
)
_PROTECTED_FILES = {
    *(".gitconfig", ".gitmodules", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases"),
    *(".bash_logout", ".zshrc", ".zprofile", ".zshenv", ".zlogin", ".zlogout", ".profile"),
    *(".envrc", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnp.cjs", ".pnp.loader.mjs", ".pnpmfile.cjs"),
    *(".pnpmfile.mjs", "bunfig.toml", ".bunfig.toml", ".bazelrc", ".bazelversion", ".bazeliskrc"),
    *(".pre-commit-config.yaml", ".pre-commit-config.yml", "gradle-wrapper.properties"),
    *("maven-wrapper.properties", ".devcontainer.json", ".ripgreprc", "pyrightconfig.json"),
    *(".mcp.json", ".claude.json"),
}
_LEFTHOOK = re.compile(r"\.?lefthook(?:-local)?\.(?:ya?ml|toml|jsonc?)")


def is_windows(path: str) -> bool:
    return bool(_DRIVE.match(path)) or path.startswith("\\\\")


def as_posix(path: str, on_windows: bool = False) -> str:
    r"""Spell a Windows path as rules do: C:\Code is /c/code, since letter case does not count."""
    if not (on_windows or is_windows(path)):
        return path
    if drive := _DRIVE.match(path):
        path = f"/{drive[1]}{path[2:]}"
    return path.replace("\\", "/").lower()


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_protected(path: str) -> bool:
    """Whether a change to it asks, whatever the allow rules say."""
    name = posixpath.basename(path := path.lower())
    is_such_a_file = name in _PROTECTED_FILES or _LEFTHOOK.fullmatch(name)
    return bool(is_such_a_file or _PROTECTED_FOLDERS.search(f"{path}/"))


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where the agent works. Each path is in the form of `as_posix`."""

    home: str
    project: str
    cwd: str
    # For a folder of the user's, the one that stands for it in a sandbox.
    moved: Mapping[str, str] = field(default_factory=dict)
    on_windows: bool = False
    # The calls are from a log, so a plan or a scratchpad in them is the session's own.
    is_logged: bool = False

    def absolute(self, path: str, folder: str = "") -> str:
        path = as_posix(path, self.on_windows)
        return posixpath.normpath(posixpath.join(folder or self.cwd, path))

    def with_home(self, path: str) -> str:
        return re.sub(r"^~(?=[/\\]|$)", lambda _: self.home, path)

    def written_in_settings(self, path: str) -> str:
        for real, standing in self.moved.items():
            if is_within(path, real):
                return standing + path.removeprefix(real)
        return posixpath.join(self.project, as_posix(self.with_home(path), self.on_windows))

    def is_critical(self, path: str) -> bool:
        """Whether removing it asks in every mode."""
        is_on_top = path.count("/") <= (2 if self.on_windows else 1)
        return is_on_top or is_within(self.home, path) or is_within(self.project, path)

    def is_claudes_to_read(self, path: str) -> bool:
        """Whether it is among the files that Claude Code keeps for itself, and reads unasked."""
        kept = ("tasks", "teams", f"projects/{self._slug()}")
        return (
            any(is_within(path, f"{self.home}/.claude/{name}") for name in kept)
            or self._in_temporary(path) is not None
            or self.is_claudes_to_write(path)
        )

    def is_claudes_to_write(self, path: str) -> bool:
        """Whether it is a memory, or the session's plan or scratchpad, which it writes unasked."""
        if self.is_logged and re.match(r"[^/]+/scratchpad/", self._in_temporary(path) or ""):
            return True
        if not path.endswith(".md") or "/.claude/" not in path:
            return False
        own = f"{self.home}/.claude"
        memories = (
            *(f"{own}/projects/{self._slug()}/memory", f"{own}/agent-memory"),
            *(f"{self.project}/.claude/agent-memory{end}" for end in ("", "-local")),
        )
        is_a_plan = self.is_logged and posixpath.dirname(path) == f"{own}/plans"
        return is_a_plan or any(is_within(path, folder) for folder in memories)

    def _in_temporary(self, path: str) -> str | None:
        """Return the rest of a path that is in this project's temporary folder."""
        top = r"/[a-z]/users/[^/]+/appdata/local/temp" if self.on_windows else "(?:/private)?/tmp"
        found = re.fullmatch(rf"{top}/claude(?:-\d+)?/([^/]+)/(.*)", path)
        return found[2] if found and found[1] == self._slug() else None

    def _slug(self) -> str:
        """Return the name of the project's folder among Claude Code's own."""
        path = f"{self.project[1:2]}:{self.project[2:]}" if self.on_windows else self.project
        return re.sub(r"[^A-Za-z0-9]", "-", path)


def logged_whereabouts(
    cwds: Sequence[str], project: str, more_folders: Sequence[str], our_home: str
) -> Whereabouts:
    """Work out where a logged session stands, from the folders that it has stood in.

    Its project is `project` if it stands in that, and otherwise where it started. The shell cannot
    stay outside the working folders, so a session that does so was resumed there.
    """
    place = None
    for written in cwds:
        cwd, on_windows = posixpath.normpath(as_posix(written)), is_windows(written)
        start = cwd
        if project and is_within(cwd, given := posixpath.normpath(as_posix(project))):
            start = given
        elif place:
            more = (posixpath.normpath(place.written_in_settings(each)) for each in more_folders)
            if any(is_within(cwd, folder) for folder in (place.project, *more)):
                start = place.project
        home = found[0] if (found := _HOME.match(start)) else our_home
        if our_home != "/" and is_within(start, our_home):
            home = our_home
        place = Whereabouts(home, start, cwd, on_windows=on_windows, is_logged=True)
    assert place is not None
    return place
