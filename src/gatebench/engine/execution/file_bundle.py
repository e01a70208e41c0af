"""The user's files that an experiment needs, to be laid out again on another machine."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.usercode import SPEC_WORD, is_installed, users_modules
from gatebench.base.jsondata import Json, strings
from gatebench.engine.loading import RunSpec
from gatebench.model.experiment import Experiment

MAX_BUNDLE = 256 * MIB


@dataclass(frozen=True, slots=True)
class FileBundle:
    # By absolute path, each file's bytes and mode.
    files: dict[str, tuple[bytes, int]]
    # The absolute paths that the experiment spells out, which must be respelled there.
    spelled: tuple[str, ...]
    here: str
    # Folders that must exist, though they may be empty.
    folders: tuple[str, ...] = ()

    def unpack(self, root: Path) -> Path:
        """Write each file to its own path beneath `root`, and return the folder to work in."""
        for name in self.folders:
            _beneath(root, name).mkdir(parents=True, exist_ok=True)
        for name, (content, mode) in self.files.items():
            (file := _beneath(root, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
        (here := _beneath(root, self.here)).mkdir(parents=True, exist_ok=True)
        return here

    def rebase(self, run_spec: RunSpec, root: Path) -> RunSpec:
        def respelled(value: Json) -> Json:
            if isinstance(value, dict):
                return {key: respelled(item) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return [respelled(item) for item in value]
            return SPEC_WORD.sub(moved, value) if isinstance(value, str) else value

        def moved(word: re.Match[str]) -> str:
            return str(_beneath(root, word[0])) if word[0] in self.spelled else word[0]

        content = run_spec.experiment.model_dump()
        guards = [guard for arm in content["arms"] for guard in arm["guards"]]
        for holder in (content, *guards):
            for key in holder.keys() & {"suite", "agent", "spec", "options"}:
                whole = isinstance(holder[key], str) and holder[key] in self.spelled
                holder[key] = str(_beneath(root, holder[key])) if whole else respelled(holder[key])
            for key in holder.keys() & {"base", "agent_base"}:
                (folder := _beneath(root, holder[key])).mkdir(parents=True, exist_ok=True)
                holder[key] = str(folder)
        if content["data"]:
            content["data"] = str(
                _beneath(root, str(Path(run_spec.experiment.base, content["data"])))
            )
        return replace(
            run_spec, experiment=Experiment.model_validate(content), as_written=run_spec.experiment
        )


def _beneath(root: Path, path: str) -> Path:
    return root.joinpath(*Path(path).parts[1:])


def gather(experiment: Experiment, loaded: Iterable[Path]) -> FileBundle:
    """Collect the files that a run names or lists, and the user's modules that it loaded."""
    found, spelled = {Path(os.path.normpath(f)) for f in loaded if not is_installed(f)}, []
    folders = {*filter(Path.is_dir, found)}
    bases, found = {Path.cwd()}, found - folders
    for base, word in _words(experiment):
        bases.add(base)
        if (path := _users_own(base, word)) and (path.is_file() or not base.is_relative_to(path)):
            found.update(_files_in(path))
            if Path(word).is_absolute():
                spelled.append(word)
    if experiment.data:
        found.update(_files_in(Path(experiment.base, experiment.data)))
    for name in experiment.files:
        if not (listed := Path(experiment.base, name)).exists():
            raise GatebenchError(f"{listed}: is among `files`, and does not exist. Check the path.")
        found.update(_files_in(listed))
    found.update(_imported(bases | {file.parent for file in found if file.suffix == ".py"}))
    if sum(file.stat().st_size for file in found) > MAX_BUNDLE:
        largest = max(found, key=lambda file: file.stat().st_size)
        raise GatebenchError(
            f"the files to send to the cluster, such as {largest}, come to over "
            f"{MAX_BUNDLE // MIB} MiB. Install them on the workers instead."
        )
    files = {str(file): (file.read_bytes(), file.stat().st_mode & 0o777) for file in found}
    return FileBundle(files, tuple(spelled), str(Path.cwd()), tuple(map(str, folders)))


def _words(experiment: Experiment) -> Iterator[tuple[Path, str]]:
    """Yield whatever may be a path in a run's specs and options."""
    agent = [] if experiment.agent.lower().startswith("replay:") else [experiment.agent]
    said = [
        (experiment.base, [experiment.suite, *strings(list(experiment.options.values()))]),
        (experiment.agent_base, agent),
        *(
            (guard.base, [guard.spec, *strings(list(guard.options.values()))])
            for arm in experiment.arms
            for guard in arm.guards
        ),
    ]
    for base, texts in said:
        for text in texts:
            for word in {text, text.partition(":")[2].rpartition(":")[0], *SPEC_WORD.findall(text)}:
                yield Path(base), word


def _users_own(base: Path, word: str) -> Path | None:
    with suppress(OSError, ValueError):
        path = base / word
        # A bare word such as `runs` is no path just because a folder has that name.
        named = path.is_file() or (path.is_dir() and "/" in word)
        if word and named and not is_installed(path):
            return path
    return None


def _files_in(path: Path) -> Iterable[Path]:
    if path.is_file():
        return [path]
    return (
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(p.startswith((".", "__pyc")) for p in file.relative_to(path).parts)
    )


def _imported(folders: set[Path]) -> Iterator[Path]:
    for file in users_modules().values():
        is_near = file.suffix == ".py" and any(map(file.is_relative_to, folders))
        if is_near and file.is_file():
            yield file
