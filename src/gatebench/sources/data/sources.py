"""Where `data get` reads from: the origin, a folder, a git repository, an archive or a server."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from gatebench.base.errors import GatebenchError, NotInstalledError, UnreachableError
from gatebench.base.masking.redaction import redact
from gatebench.base.transport.http_client import HttpClient, NoReplyError
from gatebench.base.transport.loops import run_to_end
from gatebench.base.transport.process import last_words
from gatebench.base.transport.web import require_url
from gatebench.sources.data.pins import MAX_FILE, DataSet, Pin, present

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_AGAIN = "The same command goes on where this one stopped, and --from takes a copy that you have."


class Source:
    def __init__(self, data: DataSet, given: str | None, scratch: Path) -> None:
        self._data, self._given, self._scratch = data, given, scratch
        self._unpacked: dict[str, Path] = {}

    def candidates(self, name: str, item: Pin) -> Iterator[Path]:
        """Local copies of what may be this item. Their hash decides."""
        given = self._given
        if given is None:
            yield from self._from_origin(item)
        elif given.startswith("git+") or given.endswith(".git") or Path(given, ".git").exists():
            yield from self._within(
                self._clone(given.removeprefix("git+"), item.commit), name, item
            )
            yield from self._within(Path(given), name, item)
        elif "://" not in given:
            if not (path := Path(given).expanduser()).exists():
                raise GatebenchError(f"{path}: does not exist. Check --from.")
            yield from self._within(self._opened(path), name, item)
        elif given.partition("?")[0].lower().endswith((*_ARCHIVES, ".whl")):
            if given not in self._unpacked and (file := self._download(given)):
                self._unpacked[given] = self._opened(file)
            yield from self._within(self._unpacked.get(given, self._scratch / "none"), name, item)
        elif item.kind == "file":
            for inner in dict.fromkeys([item.path, name, f"{name}.gz"]):
                yield from filter(None, [self._download(f"{given.rstrip('/')}/{inner}")])
        else:
            raise GatebenchError(f"--from: {self._data.name} needs a repository, archive or wheel.")

    def _from_origin(self, item: Pin) -> Iterator[Path]:
        if item.kind != "wheel" and not item.repository:
            return
        if item.kind == "file":
            url = f"https://raw.githubusercontent.com/{item.repository}/{item.commit}/{item.path}"
            yield from filter(None, [self._download(url)])
        elif item.kind == "tree":
            yield self._clone(f"https://github.com/{item.repository}.git", item.commit) / item.path
        else:
            pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip"]
            flags = ["--no-deps", "--only-binary=:all:", "--dest", str(self._scratch)]
            _run([*pip, "download", *flags, "--ignore-requires-python", item.path], item.path)
            yield from self._scratch.glob("*.whl")

    def _within(self, root: Path, name: str, item: Pin) -> Iterator[Path]:
        if item.kind == "wheel":
            yield from [root] if root.is_file() else sorted(root.glob("*.whl"))
            return
        inners = ("", "data", "assets", "recorded", self._data.name, *self._data.aliases)
        for path in (root / item.path, *(root / inner / name for inner in inners)):
            yield from filter(None, [present(path)])

    def _opened(self, path: Path) -> Path:
        """An archive's content, without the one folder that it may all lie in."""
        if not path.name.lower().endswith(_ARCHIVES) or not path.is_file():
            return path
        if str(path) not in self._unpacked:
            folder = self._new_folder()
            try:
                if zipfile.is_zipfile(path):
                    shutil.unpack_archive(path, folder, "zip")
                else:
                    shutil.unpack_archive(path, folder, "tar", filter="data")
            except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
                raise GatebenchError(f"{path.name}: is not a whole archive. {_AGAIN}") from None
            inside = list(folder.iterdir())
            is_wrapped = len(inside) == 1 and inside[0].is_dir()
            self._unpacked[str(path)] = inside[0] if is_wrapped else folder
        return self._unpacked[str(path)]

    def _clone(self, repository: str, commit: str) -> Path:
        """At the pinned commit or, for a copy with another history, at its head."""
        if repository not in self._unpacked:
            folder, is_local = self._new_folder(), Path(repository).exists()
            place = str(Path(repository).resolve()) if is_local else repository
            git = ["git", "-C", str(folder), "-c", "core.autocrlf=false"]
            _run([*git, "init", "--quiet"], repository)
            fetch = [*git, "fetch", "--quiet", "--depth=1", "--", place]
            try:
                _run([*fetch, commit or "HEAD"], repository)
            except GatebenchError:
                _run([*fetch, "HEAD"], repository)
            _run([*git, "checkout", "--quiet", "FETCH_HEAD"], repository)
            self._unpacked[repository] = folder
        return self._unpacked[repository]

    def _download(self, url: str) -> Path | None:
        """Fetch a file. Return None if the server does not have it."""
        require_url(url, "--from")
        file = self._new_folder() / (Path(urlsplit(url).path).name or "download")
        try:
            return file if run_to_end(_fetch(url, file)) else None
        except NoReplyError as error:
            problem = f"could not be fetched ({error})"
            raise UnreachableError(f"{redact(url)}: {problem}. {_AGAIN}") from None

    def _new_folder(self) -> Path:
        folder = self._scratch / str(len(list(self._scratch.iterdir())))
        folder.mkdir()
        return folder


async def _fetch(url: str, file: Path) -> bool:
    async with HttpClient(url, 60) as client, client.stream(url) as response:
        if response.status == 404:
            return False
        if not 200 <= response.status < 300:
            moved = response.headers.get("location")
            problem = f"HTTP {response.status}" + (f", moved to {moved}" if moved else "")
            raise UnreachableError(f"{redact(url)}: {problem}. {_AGAIN}")
        with file.open("wb") as stream:
            async for chunk in response.content.iter_any():
                stream.write(chunk)
                if stream.tell() > MAX_FILE:
                    raise GatebenchError(f"{redact(url)}: is larger than any data set.")
    return True


def _run(command: Sequence[str], subject: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError:
        raise NotInstalledError(f"{command[0]} is needed to fetch {subject}. Install it.") from None
    if done.returncode:
        said = last_words(done.stderr)
        raise UnreachableError(f"{redact(subject)}: could not be fetched ({said}). {_AGAIN}")
