"""`gatebench data get`: each item is checked, and only then moved into the cache in one step."""

import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from gatebench.base.errors import GatebenchError
from gatebench.base.masking.redaction import redact
from gatebench.sources.data.finding import RECORD, cache_folder, problems
from gatebench.sources.data.pins import DataSet, Pin, content_of, matches, tree_files
from gatebench.sources.data.sources import Source


def get(data: DataSet, given: str | None, say: Callable[[str], None]) -> Path:
    """What is already whole is kept, so an interrupted command can simply be given again."""
    folder = cache_folder() / data.name
    scratch = folder.with_name(f".{data.name}.partial")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{data.name}.lock"), timeout=0):
            shutil.rmtree(scratch, ignore_errors=True)
            (scratch / "source").mkdir(parents=True)
            source = Source(data, given, scratch / "source")
            try:
                for name in (name for name in data.items if any(problems(data, folder, [name]))):
                    say(f"getting {name}")
                    _install(
                        _fetch(source, data, name, given), data.items[name], folder / name, scratch
                    )
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise GatebenchError(
            f"{folder}: another `data get` is writing here. Wait for it."
        ) from None
    except OSError as error:
        raise GatebenchError(
            f"{error.filename or folder}: cannot be written ({error.strerror}). "
            "Mend that, or set GATEBENCH_CACHE to another folder."
        ) from None
    return folder


def _fetch(source: Source, data: DataSet, name: str, given: str | None) -> Path:
    item, problem = data.items[name], "has no"
    for candidate in source.candidates(name, item):
        if matches(item, candidate):
            return candidate
        problem = "has an altered or partial"
    cure = f"Run `gatebench data get {data.name}` with no --from, or give another."
    if given is None:
        cure = "Give --from a copy that you have."
    raise GatebenchError(f"{redact(given or 'its origin')}: {problem} {name}. {cure}")


def _install(found: Path, item: Pin, target: Path, scratch: Path) -> None:
    staged = scratch / "staged"
    if item.kind == "file":
        staged.write_bytes(content_of(found))
    elif item.kind == "tree":
        for file in tree_files(found):
            (staged / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(found / file, staged / file)
    else:
        with zipfile.ZipFile(found) as wheel:
            names = wheel.namelist()
            wheel.extractall(scratch, [n for n in names if n.startswith(f"{target.name}/")])
            record = next(name for name in names if name.endswith(f".dist-info/{RECORD}"))
            target.with_name(RECORD).write_bytes(wheel.read(record))
        staged = scratch / target.name
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        shutil.rmtree(target)
    staged.replace(target)
