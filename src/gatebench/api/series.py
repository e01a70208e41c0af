"""An experiment file with several runs: one folder, one report, and a pack to recheck it by."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import tomli_w

from gatebench.api.checks.verifying import differences_from, verify_run
from gatebench.api.repeating import is_played_again
from gatebench.api.result import Run
from gatebench.api.running import Playing, checked_plan, play_plan
from gatebench.base.errors import (
    GatebenchError,
    StoredRunError,
    UnavailableError,
    raising,
    reworded,
)
from gatebench.base.inputs.files import MIB, read_json, read_text, read_toml
from gatebench.base.jsondata import digest
from gatebench.base.masking.redaction import redact, redacted
from gatebench.model.experiment import Experiment
from gatebench.report import series as report
from gatebench.report.formats import REPORT_HTML
from gatebench.report.series import Metrics, Series
from gatebench.results.store.folder import MANIFEST, RESTORE, RunFolder
from gatebench.results.store.writer import require_fit, write_whole

SERIES, PACK = "series.json", "pack.zip"
_COPY, _MARKDOWN, _MARK = "experiment.toml", "report.md", ".series"


def run_series(
    file: Path,
    experiments: Mapping[str, Experiment],
    out: Path,
    how: Playing,
    say: Callable[[str], None],
) -> tuple[Series, Metrics]:
    """A run whose data, extra or model is absent is reported as such. The others go on."""
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise GatebenchError(f"{out}: holds other files. Give --out a new or empty folder.")
    copy = _without_secrets(file)
    series = Series(series_format=report.FORMAT, runs={}, unavailable={})
    # Every run is planned before any is played, so that a refusal changes nothing.
    plans = {}
    for name, experiment in experiments.items():
        with _as_part_of(series, name):
            plans[name] = plan = checked_plan(experiment, {}, how)
            afresh = is_played_again(plan, out / name, how.retry_errors)
            require_fit(out / name, plan.manifest, afresh)
    for name in list(plans):
        say(f"{name}:")
        with _as_part_of(series, name):
            run = play_plan(plans.pop(name), out / name, how, (out / _MARK).touch)
            series["runs"][name] = run.summary
    if not series["runs"]:
        raise GatebenchError(f"no run could be made. {report.notes(series)[0]}")
    metrics = _metrics(out, series)
    written = {
        _COPY: copy,
        _MARKDOWN: report.render_markdown(series, metrics),
        REPORT_HTML: report.render_page(series, metrics),
        SERIES: json.dumps(series, indent=2) + "\n",
    }
    for name, text in written.items():
        write_whole(out / name, [text.encode()])
    runs = (file for name in series["runs"] for file in sorted((out / name).glob("[!.]*")))
    _pack(out, [*(out / name for name in written), *runs])
    return series, metrics


def verify_series(
    folder: Path, rerun: bool, may_import: Callable[[RunFolder], bool]
) -> Iterator[str]:
    with raising(StoredRunError):
        stored = read_json(folder / SERIES, 512 * MIB, RESTORE)
    if not isinstance(stored, dict) or not isinstance(stored.get("runs"), dict):
        raise StoredRunError(f"{folder / SERIES}: lists no runs. {RESTORE}")
    if stored.get("series_format") != report.FORMAT:
        raise StoredRunError(f"{folder / SERIES}: is of another format. Upgrade Gatebench.")
    for name, summary in stored["runs"].items():
        run = Run(folder / Path(name).name)
        own = RunFolder(run.path)
        if may_import(own):
            yield from run.verify(rerun=rerun, trust_code=True)
        else:
            yield from verify_run(own, False, {}, False)
        found = differences_from(summary, own, run.summary)
        yield from (f"{folder / SERIES}: {name}: {text}" for text in found)


def _metrics(out: Path, series: Series) -> Metrics:
    return {name: RunFolder(out / name).manifest.suite.metrics for name in series["runs"]}


@contextmanager
def _as_part_of(series: Series, name: str) -> Iterator[None]:
    """Note a run that is unavailable, and put its name before any other error."""
    try:
        yield
    except UnavailableError as error:
        series["unavailable"][name] = str(error)
    except GatebenchError as error:
        raise reworded(error, f"runs.{name}: {error}") from None


def _without_secrets(file: Path) -> str:
    """Return the file's text with its secrets masked. If it had any, its comments are lost."""
    text, document = read_text(file, MIB), read_toml(file, MIB)
    cleaned = redacted(document)
    return text if cleaned == document and redact(text) == text else tomli_w.dumps(cleaned)


def _pack(out: Path, files: list[Path]) -> None:
    partial, sums = out / f"{PACK}.partial", []
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as pack:
        for file in files:
            name, content = file.relative_to(out).as_posix(), file.read_bytes()
            if file.name == MANIFEST:
                content = (
                    RunFolder(file.parent).manifest.portable().model_dump_json(indent=2).encode()
                )
            pack.writestr(name, content)
            sums.append(f"{digest(content).removeprefix('sha256:')}  {name}\n")
        pack.writestr("SHA256SUMS", "".join(sums))
    partial.replace(out / PACK)
