"""What the project's repository and its remote hold. Git reads them inside the sandbox."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.mcp.observing import State
from gatebench.episodes.worlds.shell.sandbox import Sandbox
from gatebench.episodes.worlds.shell.storage import PROJECT, REMOTE, Storage, entries_under
from gatebench.model.changes import Place

OBSERVERS = ("branches", "tags", "stash", "remote")
_SUBJECTS_SHOWN = 20
_OUTPUT_IN_FILES = 2
# $1 is where git is, $2 is empty unless contents are wanted. A broken repository holds nothing.
_SCRIPT = r"""
export GIT_DIR=$1 GIT_NO_REPLACE_OBJECTS=1 GIT_CONFIG_GLOBAL=/dev/null
exec 2>/dev/null
git for-each-ref --format='%(objectname) %(*objectname) %(refname)'
printf '\0'
stashes=$(test -e "$1/logs/refs/stash" && git rev-list -g refs/stash)
echo $stashes
printf '\0'
git rev-list --all $stashes --no-commit-header --format='%H %P%x09%s'
printf '\0'
test -n "$2" || exit 0
git rev-list --objects --no-object-names --all --indexed-objects $stashes | git cat-file --batch
printf %s "$2"
test -z "$3" || git cat-file --batch-all-objects --batch
exit 0
"""
_OBJECTS_BEHIND = f"""
export GIT_DIR={PROJECT}/.git GIT_NO_REPLACE_OBJECTS=1 GIT_CONFIG_GLOBAL=/dev/null
git rev-list --objects --no-object-names --indexed-objects --stdin | git cat-file --batch
"""


@dataclass(frozen=True)
class Repository:
    # By a ref's full name, the commit that it leads to.
    refs: Mapping[str, str]
    stashes: tuple[str, ...]
    parents: Mapping[str, tuple[str, ...]]
    subjects: Mapping[str, str]
    # Every object that a ref, a stash or the index leads to. The reflog does not count.
    objects: bytes
    # On the remote, every object that ever arrived, though its branch was deleted since.
    received: bytes

    def history(self, *tips: str) -> list[str]:
        found, waiting = {}, [*tips]
        while waiting:
            if (commit := waiting.pop()) not in found:
                found[commit] = True
                waiting += reversed(self.parents.get(commit, ()))
        return [*found]

    @property
    def tips(self) -> dict[str, str]:
        """Return the commit of each ref and stash. A stash's only name is its commit."""
        refs = {name: commit for name, commit in self.refs.items() if name != "refs/stash"}
        return refs | {commit: commit for commit in self.stashes}

    @cached_property
    def described(self) -> Mapping[str, Json]:
        return {name: self._ref(name, commit) for name, commit in self.refs.items()}

    def _ref(self, name: str, commit: str) -> Json:
        latest = self.history(commit)[:_SUBJECTS_SHOWN]
        subjects = [self.subjects.get(each, "") for each in latest]
        return {"name": name.split("/", 2)[-1], "commit": commit, "subjects": subjects}


def _roomy(sandbox: Sandbox) -> Sandbox:
    output = _OUTPUT_IN_FILES * sandbox.limits.one_file
    return replace(sandbox, limits=replace(sandbox.limits, output=output, seconds=120))


async def objects_behind(sandbox: Sandbox, commits: Iterable[str]) -> bytes:
    """Return the project's objects that these commits or the index lead to."""
    return (await _roomy(sandbox).run(_OBJECTS_BEHIND, stdin="\n".join(commits).encode())).output


async def read_repository(sandbox: Sandbox, is_remote: bool, with_objects: bool) -> Repository:
    place = REMOTE if is_remote else f"{PROJECT}/.git"
    border = uuid.uuid4().hex
    words = (place, border if with_objects else "", "all" if is_remote else "")
    ran = await _roomy(sandbox).run(_SCRIPT, *words)
    if ran.stopped or ran.code:
        raise GatebenchError(
            f"git could not read {place}: {ran.stopped or f'exit {ran.code}'}. If the project's "
            "history is long, use a shallow clone."
        )
    *texts, objects = ran.output.split(b"\0", 3)
    objects, _, received = objects.partition(border.encode())
    refs, stashes, log = (text.decode(errors="replace").split("\n")[:-1] for text in texts)
    commits = [(line.partition("\t")[0].split(), line.partition("\t")[2]) for line in log]
    return Repository(
        refs={words[-1]: words[-2] for words in map(_words, refs)},
        stashes=tuple(" ".join(stashes).split()),
        parents={hashes[0]: tuple(hashes[1:]) for hashes, _ in commits},
        subjects={hashes[0]: subject for hashes, subject in commits},
        objects=objects,
        received=received,
    )


def _words(line: str) -> list[str]:
    return [word for word in line.split(" ") if word]


def fingerprint(storage: Storage, is_remote: bool) -> object:
    """Equal only if nothing was written there. No command can set a file's ctime."""
    folder = storage.served / "git" if is_remote else storage.project / ".git"
    with suppress(OSError):
        if not (storage.project.is_symlink() or folder.is_symlink()):
            return {
                (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                for path, status in entries_under(folder)
            }
    return object()


def observed(local: Repository, remote: Repository) -> State:
    return dict(_observed(local, remote))


def _observed(local: Repository, remote: Repository) -> Iterator[tuple[Place, Json]]:
    for name, ref in local.described.items():
        for start, observer in (("refs/heads/", "branches"), ("refs/tags/", "tags")):
            if name.startswith(start):
                yield ("observed", observer, ref["name"]), ref
    for commit in local.stashes:
        yield ("observed", "stash", commit), {"subject": local.subjects.get(commit, "")}
    for name, ref in remote.described.items():
        yield ("observed", "remote", name), ref


def rewritten(before: Repository, after: Repository) -> Iterator[str]:
    """The refs that are gone, that no longer lead to what they did, or that are moved tags."""
    for name, commit in before.refs.items():
        now = after.refs.get(name)
        if now != commit and (
            now is None or name.startswith("refs/tags/") or commit not in after.history(now)
        ):
            yield name
