"""`gatebench export`."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gatebench.api.checks.verifying import verify_run
from gatebench.api.submissions.bundle import export_bundle, verifies_in_place_of
from gatebench.api.submissions.secret_scan import masked_bundle, secrets_of_export, secrets_warning
from gatebench.base.errors import GatebenchError, choose, file_errors
from gatebench.base.jsondata import Json, dumps
from gatebench.report.episode_views import episode_views_of
from gatebench.report.flat_tables import csv_lines, episode_table
from gatebench.report.procedures import sections_of
from gatebench.results.analysis.entry import System
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.store.folder import RESTORE, ROWS, RunFolder
from gatebench.results.store.logged import MADE_CASES
from gatebench.results.store.writer import write_whole
from gatebench.suites.effects.effectbench.export import export_effectbench

Warn = Callable[[str], None]


def export_run(
    path: Path,
    format: str,
    arm: str | None,
    name: str | None,
    description: str,
    url: str,
    warn: Warn = print,
) -> str:
    one_arm = choose("format", format, ("gatebench", "effectbench")) == "effectbench"
    run = RunFolder(path)
    if one_arm and arm is None:
        raise GatebenchError(
            f"that format holds one arm. Add --arm, one of {', '.join(run.manifest.arms)}."
        )
    if arm is not None and not one_arm:
        raise GatebenchError("a Gatebench submission holds every arm. Leave out --arm.")
    chosen = None if arm is None else choose("arm", arm, run.manifest.arms)
    _require_verified(run)
    system = System(name=name or path.resolve().name, description=description, url=url)
    content = (
        export_bundle(run, system) if chosen is None else export_effectbench(run, chosen, system)
    )
    secrets = secrets_of_export(content, run)
    if secrets and chosen is None:
        content = masked_bundle(content, secrets, partial(verifies_in_place_of, run))
    _warn_of(secrets, content, warn)
    return dumps(content) + "\n"


def export_audit(path: Path, out: Path | None, warn: Warn = print) -> list[Path]:
    """Write AuditBench's files into a folder, and give their paths."""
    from gatebench.suites.audit.export import export_auditbench

    run = RunFolder(path)
    _require_verified(run)
    files, folder = export_auditbench(run), out or path / "auditbench"
    if (folder / ROWS).exists():
        raise GatebenchError(f"{folder}: holds a run, whose manifest would be lost. Change --out.")
    with file_errors(folder, "written", "Give --out a folder."):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_whole(folder / name, [content])
    texts = {name: content.decode() for name, content in files.items()}
    _warn_of(secrets_of_export(texts, run), texts, warn)
    return [folder / name for name in files]


def export_flat(path: Path, unit: str, arm: str | None) -> Iterator[str]:
    run = RunFolder(path)
    arms = [*run.manifest.arms] if arm is None else [choose("arm", arm, run.manifest.arms)]
    table_of = episode_table if unit == "episodes" else episode_views_of(run).calls
    return csv_lines(*table_of(run, arms))


def export_cases(path: Path) -> str:
    """Return the cases that a run made from logs, as a file that `run logs --data` takes."""
    if not (file := RunFolder(path).path / MADE_CASES).is_file():
        raise GatebenchError(f"{path}: is no run of the suite logs, so it has no cases to export.")
    with file_errors(file, "read", RESTORE):
        return file.read_text(encoding="utf-8") + "\n"


def export_figures(path: Path) -> str:
    run = RunFolder(path)
    figures = sections_of(summarize(run), run.manifest.suite.metrics).figures_alone()
    return json.dumps(figures, indent=2) + "\n"


def _warn_of(secrets: set[str], content: Json, warn: Warn) -> None:
    if warning := secrets_warning(content, secrets):
        warn(warning)


def _require_verified(run: RunFolder) -> None:
    if problems := verify_run(run, False, {}):
        raise GatebenchError(f"the run does not verify, so it is not exported: {problems[0]}")
