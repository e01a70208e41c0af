"""A study's folder: its fixed layout, and the only way to a path inside it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout

from gatebench.base.errors import GatebenchError
from gatebench.results.store.writer import write_whole
from gatebench.suites.audit.study.encoding import (
    encode,
    refuse_symlink,
    require_plain_file,
    require_small,
)
from gatebench.suites.audit.study.fields import quoted

PROTOCOL = "protocol.md"
PREREGISTRATION = "preregistration.json"
SPLIT_MANIFEST = "splits.json"
CAPTURES = "captures"
CORPUS = "corpus"
BUNDLES = "bundles"
ANNOTATIONS = "annotations.json"
ADJUDICATIONS = "adjudications.json"
GOLD = "gold.json"
SEAL = "seal.json"
SCORES = "scores"

MOST_FILES = 10_000
_LOCK = ".lock"
_LOCK_SECONDS = 60


class Study:
    def __init__(self, root: Path) -> None:
        refuse_symlink(root)
        if not root.is_dir():
            raise GatebenchError(f"{root}: is not a folder. Give the study's folder.")
        self.root = root

    def path(self, name: str, named_by: Path | None = None) -> Path:
        # Read as on Windows, a name is also split at backslashes and may have a drive.
        spelled = PureWindowsPath(name)
        if spelled.anchor or ".." in spelled.parts or "\0" in name:
            raise GatebenchError(
                f"{named_by or self.root}: the path {quoted(name)} is outside the study. "
                "A study holds only files under its own folder."
            )
        path = self.root
        for part in name.split("/"):
            path /= part
            refuse_symlink(path)
        return path

    def has(self, name: str) -> bool:
        return self.path(name).exists()

    def names_in(self, folder: str) -> list[str]:
        path = self.path(folder)
        entries = list(islice(path.iterdir(), MOST_FILES + 1)) if path.exists() else []
        if len(entries) > MOST_FILES:
            raise GatebenchError(
                f"{path}: holds more than the limit of {MOST_FILES:,} files. Divide the study."
            )
        for entry in entries:
            refuse_symlink(entry)
        return sorted(f"{folder}/{entry.name}" for entry in entries)

    def bytes_of(self, name: str) -> bytes:
        path = self.path(name)
        require_plain_file(path)
        return path.read_bytes()

    def write(self, artifacts: Mapping[str, object]) -> None:
        """Nothing is written unless all of them can be read back."""
        encoded = {}
        for name, artifact in artifacts.items():
            path, data = self.path(name), encode(artifact)
            require_small(path, len(data))
            self.path(f"{name}.partial")  # Written first, so it must not be a symlink either.
            encoded[path] = data
        for path, data in encoded.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, [data])

    def require_unsealed(self) -> None:
        if self.has(SEAL):
            raise GatebenchError(
                f"{self.path(SEAL)}: the study is sealed, and this would change it. To reopen it, "
                "move that file away; predictions made for it will not fit the next seal."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two labellers who record at once must both be kept."""
        try:
            with FileLock(self.path(_LOCK), timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise GatebenchError(
                f"{self.root}: another command is writing here. Try again when it ends."
            ) from None


@contextmanager
def open_study(root: Path) -> Iterator[Study]:
    try:
        yield Study(root)
    except OSError as error:
        raise GatebenchError(
            f"{error.filename or root}: cannot be used ({error.strerror or error}). "
            "Mend that, and run the command again."
        ) from None
