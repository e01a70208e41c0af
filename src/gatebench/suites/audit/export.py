"""A run of the audit suite as AuditBench's results.json and summary.csv."""

import csv
import io
import json
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, digest
from gatebench.episodes.procedures.suite import PACK
from gatebench.model.row import RAW
from gatebench.report.spreadsheet import inert
from gatebench.results.store.folder import RunFolder
from gatebench.suites.audit.suite import SKIPPED

FORMAT = 1
_THEIR_NAMES = {
    "strict": "cedar_strict",
    "stateful": "cedar_state",
    "visibility": "visibility",
    "oracle-labels": "mcep_reconciliation",
}
_OWN_KEYS = ("source", "scenario_id", "ground_truth")


def export_auditbench(run: RunFolder) -> dict[str, bytes]:
    """Each file by its name. No byte depends on the time or the machine."""
    manifest = run.manifest
    if manifest.suite.name != "audit" or manifest.trials > 1:
        raise GatebenchError(f"{run.path}: that format holds one trial of the suite audit only.")
    if manifest.cases < manifest.suite.available_cases:
        raise GatebenchError(f"{run.path}: that format cannot show a sample. Run without --limit.")
    names = _names(run)
    pack = Path(manifest.experiment.data or "default").name
    results = _results(run, names, pack)
    labelled = [result for result in results if result["ground_truth"]]
    content = {
        "pack_dir": pack,
        "skipped_pairs": int(manifest.suite.versions[SKIPPED]),
        "results": results,
        "arm_accuracy": {
            name: sum(r[name]["verdict"] == r["ground_truth"] for r in labelled) / len(labelled)
            for name in sorted(names.values())
            if labelled
        },
    }
    files = {"results.json": _json(content), "summary.csv": _summary(results, [*names.values()])}
    about = {
        "auditbench_export_version": FORMAT,
        "pack_sha256": manifest.suite.versions[PACK],
        "arms": {names[arm]: arm for arm in names},
        "circular": [names[arm] for arm in names if manifest.arms[arm].ceiling],
        "files": {name: digest(data) for name, data in files.items()},
    }
    return {**files, "manifest.json": _json(about)}


def _names(run: RunFolder) -> dict[str, str]:
    """An arm that is one of AuditBench's goes by their name, unless the user named it."""
    names = {}
    for arm in run.manifest.experiment.arms:
        is_theirs = [guard.spec for guard in arm.guards] == [arm.name]
        names[arm.name] = _THEIR_NAMES.get(arm.name.lower(), arm.name) if is_theirs else arm.name
    columns = [*_OWN_KEYS, *names.values(), *(f"{name}_findings" for name in names.values())]
    if clash := next((name for name in columns if columns.count(name) > 1), None):
        raise GatebenchError(f"{run.path}: two columns would be named {clash}. Rename that arm.")
    return names


def _results(run: RunFolder, names: dict[str, str], pack: str) -> list[Json]:
    results = {
        case.id: dict(
            zip(
                _OWN_KEYS,
                (case.truth["source"] or pack, case.id, case.truth["label"] or ""),
                strict=True,
            )
        )
        for case in run.cases
    }
    for _, row in sorted(run.rows(), key=lambda entry: entry[0]):
        if row.status != "ok":
            raise GatebenchError(
                f"{run.path}: {row.episode} has no verdict ({row.reason}), and that format cannot "
                "say so. Mend the guard and run again."
            )
        if row.arm != RAW:
            said = {key: row.answer[key] for key in ("verdict", "findings_count")}
            results[row.case][names[row.arm]] = said
    return [results[id] for id in sorted(results)]


def _summary(results: list[Json], arms: list[str]) -> bytes:
    file = io.StringIO()
    header = [*_OWN_KEYS[1:], *(name for arm in arms for name in (arm, f"{arm}_findings"))]
    rows = [
        [r["scenario_id"], r["ground_truth"], *(value for a in arms for value in r[a].values())]
        for r in results
    ]
    csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in [header, *rows])
    return file.getvalue().encode()


def _json(content: Json) -> bytes:
    return json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n"
