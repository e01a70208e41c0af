"""`gatebench.backtest`: read the logs into a run's folder, and walk their calls past the guards."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from gatebench.api.experiments import Guards, Sweeps, arms_in, build_experiment
from gatebench.api.marking import Marking
from gatebench.api.progress import reading_logs
from gatebench.api.result import Run
from gatebench.api.running import Playing, new_folder, play_experiment
from gatebench.base.errors import GatebenchError
from gatebench.base.transport.machine import usable_cores
from gatebench.base.transport.scratch import held
from gatebench.guards.loading import plugin_of
from gatebench.model.experiment import Experiment, GuardSpec
from gatebench.report.backtest import gaps_in
from gatebench.results.store.folder import MANIFEST, holds_a_run
from gatebench.results.store.logged import (
    FOUND,
    LOGS,
    NOTICE,
    Findings,
    read_findings,
)
from gatebench.results.store.writer import require_free
from gatebench.sources.logs.collecting import collect, write_findings

Place = str | os.PathLike[str]
_SUITE = "backtest"
_TRACES_AT_ONCE = 8
# In the run's folder, so that what was read there can be moved into place.
_READING = ".reading-"
_NOTICE = f"""This folder holds text from your logs: requests, arguments and results.

`{LOGS}` has it as it was logged, secrets included. In the other files, the known shapes of secrets
are masked, and the rest is not. To share the figures with no text of the logs':

    gatebench export THIS_FOLDER --format figures
"""


def backtest(
    logs: Place | Sequence[Place],
    guards: Guards = (),
    *,
    cwd: Place | None = None,
    labels: Place | None = None,
    accept_skipped: bool = False,
    limit: int | None = None,
    timeout: float | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: Place | None = None,
    retry_errors: bool = False,
    quiet: bool = False,
    sweep: Sweeps | None = None,
    budget: str | Sequence[str] | None = None,
) -> Run:
    """Show logged calls to guards without executing any, as `gatebench backtest` does.

    `logs` are files or folders, and `guards`, `sweep` and `budget` are as for `run`. What could not
    be read is in the run's `summary["backtest"]["found"]`, and raises nothing unless no call is
    left.
    """
    settings = {
        "limit": limit,
        "timeout": timeout,
        "concurrency": concurrency,
        "sweep": sweep,
        "budget": budget,
    }
    how = Playing(workers, cluster, retry_errors, quiet)
    places = [logs] if isinstance(logs, str | os.PathLike) else logs
    return Backtesting(places, cwd, labels, accept_skipped, out).play(guards, settings, how)


class Backtesting:
    def __init__(
        self,
        logs: Sequence[Place],
        cwd: Place | None,
        labels: Place | None,
        accept_skipped: bool,
        out: Place | None,
    ) -> None:
        self._logs = [Path(place).expanduser() for place in logs]
        self._cwd = None if cwd is None else Path(cwd).expanduser().absolute()
        self._labels = None if labels is None else Path(labels).expanduser()
        self._accept_skipped = accept_skipped
        self._out = new_folder(_SUITE) if out is None else Path(out).expanduser()
        if self._cwd is not None and not self._cwd.is_dir():
            raise GatebenchError(f"{cwd}: is not a folder. Give --cwd the project's folder.")

    def play(
        self,
        guards: Guards,
        settings: Mapping[str, object],
        how: Playing,
        arms: Path | None = None,
        on_found: Callable[[Findings], None] = lambda _: None,
    ) -> Run:
        """`arms` is an experiment file, whose [arms] come before `guards`, with its sweep."""
        path, options = self._out.absolute(), {"cwd": str(self._cwd)} if self._cwd else {}
        asked, objects = build_experiment(
            _SUITE, guards, options, {}, {**settings, "data": path / LOGS}
        )
        experiment = self._with_defaults(asked, arms, how)
        # Guards are run in --cwd, and a worker that is killed does not change back.
        with self._claimed() as scratch, chdir(Path.cwd()):
            marking = Marking(self._out, self._logs, self._labels)
            found = self._read(scratch / LOGS, how.quiet)
            with self._in_place(scratch, found):
                on_found(found)

                def on_start() -> None:
                    write_findings(path / LOGS, found)
                    marking.start()
                    for abandoned in {*path.glob(f"{_READING}*")} - {scratch}:
                        shutil.rmtree(abandoned, ignore_errors=True)

                result = play_experiment(experiment, objects, path, how, on_start)
            marking.end(result._folder)
        return result

    def _with_defaults(self, asked: Experiment, file: Path | None, how: Playing) -> Experiment:
        # The file's budget is left behind, since it is on the metrics of the file's suite.
        written = arms_in(file, _SUITE) if file else asked.model_copy(update={"arms": ()})
        arms = [
            arm.model_copy(update={"guards": tuple(map(self._as_in_its_host, arm.guards))})
            for arm in (*written.arms, *asked.arms)
        ]
        plugins = [plugin_of(guard.spec) for arm in arms for guard in arm.guards]
        # More programs than cores would only wait for each other, and be timed as slower.
        busy = any(plugin and plugin.starts_programs for plugin in plugins)
        usual = max(usable_cores() if busy else _TRACES_AT_ONCE, how.workers or 1)
        at_once = asked.concurrency or (None if how.cluster else usual)
        sweep = asked.sweep or written.sweep
        return asked.model_copy(
            update={"arms": tuple(arms), "concurrency": at_once, "sweep": sweep}
        )

    def _as_in_its_host(self, guard: GuardSpec) -> GuardSpec:
        if (plugin := plugin_of(guard.spec)) is None:
            return guard
        place = {"cwd": str(self._cwd)} if self._cwd and "cwd" in (plugin.options or ()) else {}
        return guard.model_copy(
            update={"options": {**plugin.in_backtests, **place, **guard.options}}
        )

    @contextmanager
    def _claimed(self) -> Iterator[Path]:
        """Hold the run's folder, and give a scratch folder in it. Nothing else there is changed."""
        path = self._out
        try:
            require_free(path)
            if (path / MANIFEST).exists() and not (path / LOGS).is_dir():
                what = "a run that is not a backtest" if holds_a_run(path) else "other files"
                raise GatebenchError(f"{path}: holds {what}. Choose another --out.")
            with ExitStack() as exits:
                for new in (p for p in (*reversed(path.parents), path) if not p.exists()):
                    exits.callback(_remove_if_empty, new.absolute())
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                exits.enter_context(held(path))
                scratch = TemporaryDirectory(prefix=_READING, dir=path.absolute())
                yield path.absolute() / Path(exits.enter_context(scratch)).name
        except BlockingIOError:
            raise GatebenchError(
                f"{path}: another run is writing here. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            problem = f"{error.filename or path}: cannot be written ({error.strerror or error})"
            raise GatebenchError(f"{problem}. Mend that, or choose another --out.") from None

    def _read(self, fresh: Path, quiet: bool) -> Findings:
        fresh.mkdir(mode=0o700)
        # So that `git add .` does not take the logs with it.
        (fresh / ".gitignore").write_text("*\n")
        if len(self._logs) == 1 and (self._logs[0] / LOGS / FOUND).is_file():
            shutil.copytree(self._logs[0] / LOGS, fresh, dirs_exist_ok=True)
            found = read_findings(fresh)
        else:
            with reading_logs(quiet) as on_file:
                found = collect(self._logs, fresh, on_file, self._out)
        if not any(count.calls for count in found.formats.values()):
            why = [*gaps_in(asdict(found))] or ["No file was found. Check the path."]
            raise GatebenchError("\n".join(["the logs hold no call to put to a guard.", *why]))
        found.accepted |= self._accept_skipped
        write_findings(fresh, found)
        return found

    @contextmanager
    def _in_place(self, scratch: Path, found: Findings) -> Iterator[None]:
        """Move the traces into a new run's folder, and out again unless the run starts."""
        path = scratch.parent
        with ExitStack() as undo:

            def move(source: Path, target: Path) -> None:
                source.rename(target)
                undo.callback(target.rename, source)

            if not (path / MANIFEST).exists():
                (scratch / NOTICE).write_text(_NOTICE)
                for name in (NOTICE, LOGS):
                    if (path / name).exists():
                        move(path / name, scratch / f"earlier-{name}")
                    move(scratch / name, path / name)
            elif read_findings(path / LOGS).hash != found.hash:
                raise GatebenchError(
                    f"{self._out}: holds a backtest of other logs, or of these before they grew. "
                    "Choose another --out. To use the traces stored there, give that folder as "
                    "the log."
                )
            try:
                yield
            finally:
                if (path / MANIFEST).exists():
                    undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
