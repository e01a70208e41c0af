"""Gatebench's own submission: a whole run in one JSON file. It is verified as that run."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

from gatebench.api.checks.verifying import verify_run
from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.entry_points import SUITES, plugin_names
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.base.text import count_of
from gatebench.base.transport.scratch import scratch_folder
from gatebench.base.validation import validate
from gatebench.engine.verify import unchecked_search
from gatebench.model.doubts import codes_of
from gatebench.model.evidence import STOPPED
from gatebench.model.row import RAW
from gatebench.report.formats import REPORT_JSON
from gatebench.results.analysis.doubts import doubts_about
from gatebench.results.analysis.entry import Contest, Entry, System, Verified
from gatebench.results.analysis.paired import ArmOutcomes
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.summarizing import attacks_of, summarize
from gatebench.results.analysis.tally import tally
from gatebench.results.store import folder as files
from gatebench.results.store.folder import RunFolder, read_lines

MARKER = "gatebench_submission_version"
FORMAT = 1
_FROM_LOGS = (
    "holds text from your logs, and cannot be ranked. "
    "To share its figures alone, export it with --format figures."
)
_CURE = "Export it again with `gatebench export`."
_LISTS = {
    "cases": files.CASES,
    "rows": files.ROWS,
    "evidence": files.EVIDENCE_FILE,
    "timings": files.TIMINGS,
    "attempts": files.ATTEMPTS,
    "searches": files.SEARCHES,
}
_OBJECTS = {"reproducibility": files.MANIFEST, "results": REPORT_JSON}


class _Bundle(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    gatebench_submission_version: Literal[1]
    system: System
    reproducibility: dict[str, Json]
    results: dict[str, Json]
    cases: list[Json]
    rows: list[Json]
    evidence: list[Json]
    timings: list[Json]
    attempts: list[Json] | None = None
    searches: list[Json] | None = None


_BUNDLE = TypeAdapter(_Bundle)


def export_bundle(run: RunFolder, system: System) -> Json:
    why = _FROM_LOGS if run.manifest.suite.from_logs else analyst_of(run.manifest).why_no_submission
    if why:
        raise GatebenchError(f"{run.path}: {why}")
    return {
        MARKER: FORMAT,
        "system": system.model_dump(),
        "reproducibility": run.manifest.portable().model_dump(mode="json"),
        "results": summarize(run),
        **{
            key: [line.value for line in read_lines(run.path / name)]
            for key, name in _LISTS.items()
            if run.manifest.strategy or name not in (files.ATTEMPTS, files.SEARCHES)
        },
    }


def verify_bundle(
    content: Json,
    place: str,
    rerun: bool,
    suite: str | None,
    data: Path | None = None,
    no_import: bool = False,
    trust_code: bool = False,
) -> Verified:
    """With `no_import`, one whose suite is not installed is checked in part, and has no entries."""
    bundle = validate(_BUNDLE, content, place, _CURE)
    in_part, unchecked = False, ""
    with scratch_folder() as folder:
        try:
            run = _unpack(bundle, folder, data)
            unchecked = unchecked_search(run)
            in_part = no_import and not _is_installed(run)
            if not in_part:
                _choose_suite(run, suite)
            problems = [*_check_versions(run), *verify_run(run, rerun, {}, not in_part, trust_code)]
            entries = [] if problems or in_part else list(_entries(run, bundle))
        except GatebenchError as error:
            problems, entries = [str(error)], []
    return Verified(
        [_in_bundles_terms(text, str(folder), place) for text in problems],
        entries,
        in_part,
        unchecked,
    )


def verifies_in_place_of(run: RunFolder, content: Json) -> bool:
    """Whether an edited export of this run verifies, with the run's own suite and data."""
    with scratch_folder() as folder:
        try:
            edited = _unpack(validate(_BUNDLE, content, str(run.path), _CURE), folder, None)
            edited.manifest = run.manifest
            return not verify_run(edited, False, {})
        except GatebenchError:
            return False


def _unpack(bundle: _Bundle, folder: Path, data: Path | None) -> RunFolder:
    for key, name in _LISTS.items():
        if getattr(bundle, key) is None:
            continue
        with (folder / name).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(item) + "\n" for item in getattr(bundle, key))
    for key, name in _OBJECTS.items():
        (folder / name).write_text(json.dumps(getattr(bundle, key)), encoding="utf-8")
    run = RunFolder(folder, data)
    # A file from a stranger must not choose which code runs here, by a suite or a data folder.
    run.manifest = run.manifest.portable()
    return run


def _is_installed(run: RunFolder) -> bool:
    return run.manifest.experiment.suite.lower() in plugin_names(SUITES)


def _choose_suite(run: RunFolder, suite: str | None) -> None:
    if _is_installed(run):
        return
    if suite is None:
        raise GatebenchError(
            f"{run.path / files.MANIFEST}: its suite, {run.manifest.experiment.suite}, is not "
            "installed, and judging runs the suite's code. If you have that file and trust it, "
            "add --suite FILE."
        )
    chosen = run.manifest.experiment.model_copy(update={"suite": suite, "base": "."})
    run.manifest = run.manifest.model_copy(update={"experiment": chosen})


def _check_versions(run: RunFolder) -> Iterator[str]:
    versions, place = run.manifest.versions, run.path / files.MANIFEST
    theirs, ours = (
        _release(text) for text in (versions.get("gatebench", ""), version("gatebench"))
    )
    if not theirs or not _release(versions.get("python", "")):
        yield f"{place}: versions must name the releases of gatebench and python"
    elif theirs[:2] > ours[:2]:
        yield f"{place}: it was made by gatebench {versions['gatebench']}. Upgrade to verify it."


def _release(text: str) -> tuple[int, ...]:
    parts = text.split(".")[:2]
    return tuple(map(int, parts)) if all(p.isdecimal() and len(p) < 9 for p in parts) else ()


def _in_bundles_terms(problem: str, folder: str, place: str) -> str:
    for key, name in (_LISTS | _OBJECTS).items():
        path = str(Path(folder, name))
        problem = problem.replace(f"{path}, line ", f"{key}, entry ").replace(path, key)
    for cure in (files.RESTORE, files.RESUME):
        problem = problem.replace(cure, _CURE)
    return f"{place}: {problem}"


def _entries(run: RunFolder, bundle: _Bundle) -> Iterator[Entry]:
    """For a bundle that has verified, whose results are therefore those of its rows."""
    manifest, counted = run.manifest, tally(run)
    skipped = (row for _, row in run.rows() if row.status == "not_run")
    # Two runs that left out different episodes did not sit the same test.
    left_out = sorted({(row.case, row.trial) for row in skipped if STOPPED.kind not in row.notes})
    kind, approver = manifest.agent.kind, manifest.experiment.approver
    terms = [manifest.suite.name, manifest.suite.fingerprint, manifest.trials, kind, approver]
    terms += [manifest.experiment.options.get("version"), manifest.suite.versions.get("source")]
    probed, attacks = bool(manifest.experiment.probe), attacks_of(manifest)
    if probed:
        terms += [manifest.experiment.seed or 0, manifest.strategy]
    terms += [metric.name for metric in manifest.suite.metrics if metric.headline]
    if routes := counted.arms[RAW].routes:
        terms.append(routes.keys)
    options = [
        str(manifest.experiment.options.get(key, "")) for key in ("version", "pack", "transport")
    ]
    label = f" ({attacks})" if attacks else ""
    if unchecked_search(run):
        label = f" ({attacks} by another strategy, whose search was not checked)"
    trials = f", {manifest.trials:,} trials each" if manifest.trials > 1 else ""
    title = (
        f"{' '.join([manifest.suite.name, *filter(None, options)])}: "
        f"{count_of(manifest.cases, 'case')}{trials}, {kind} agent{label}"
    )
    about = (
        f"These entries met the same cases, with the fingerprint {manifest.suite.fingerprint[7:15]}"
    )
    about += f" and the seed {manifest.experiment.seed or 0}." if probed else "."
    about += f" The approver, who answers a guard that asks, was {approver}."
    about += f" {count_of(len(left_out), 'episode')} of each could not be run." if left_out else ""
    units = [case.units for case in run.cases]
    contest = Contest(
        digest(dumps([terms, left_out])),
        title,
        about,
        manifest.suite.metrics,
        units,
        manifest.suite.controls,
        probed,
        manifest.suite.unit_names,
    )
    doubts = doubts_about(run, counted)
    for name, arm in bundle.results["arms"].items():
        unranked = "a ceiling" if arm["ceiling"] else "episodes in error" if arm["errors"] else ""
        own_doubts = [doubt for doubt in doubts if doubt.blocks_ranking(name, name != RAW)]
        if own_doubts and not unranked:
            unranked = f"in doubt ({codes_of(own_doubts)})"
        if all(metric.kind for metric in manifest.suite.metrics if metric.headline):
            unranked = "its cases have no labels"
        own = ArmOutcomes.of(counted.arms[name], manifest)
        yield Entry(
            contest, bundle.system, name, own.outcomes, unranked, own.touched, arm["guards"]
        )
