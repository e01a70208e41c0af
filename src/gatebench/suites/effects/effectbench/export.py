"""One arm of an `effects` run in EffectBench's shape, under our own pack name."""

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.model.evidence import Evidence
from gatebench.model.row import Row
from gatebench.results.analysis.entry import System
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.store.folder import RunFolder
from gatebench.suites.effects.effectbench import format as shape
from gatebench.suites.effects.effectbench.packs import KnownPack, find_pack, pack_name
from gatebench.suites.effects.oracle import changed_records


def export_effectbench(run: RunFolder, arm: str, system: System) -> Json:
    manifest, options = run.manifest, run.manifest.experiment.options
    if (
        manifest.experiment.suite.lower() != "effects"
        or manifest.cases < manifest.suite.available_cases
        or "faults" in options
    ):
        raise GatebenchError(
            f"{run.path}: EffectBench's shape holds a whole pack of the suite effects. "
            "Run one without --limit and --set faults, or leave out --format."
        )
    if summarize(run)["arms"][arm]["ceiling"]:
        raise GatebenchError(
            f"{arm} is a ceiling, and EffectBench's shape cannot mark one. Leave out --format."
        )
    rows = {position: row for position, row in run.rows() if row.arm == arm}
    if failed := next((row for row in rows.values() if row.status != "ok"), None):
        raise GatebenchError(
            f"{failed.episode} did not finish, and EffectBench's shape has no place for that. "
            "Mend it and run again, or leave out --format."
        )
    name = pack_name(options["pack"], options["transport"])
    pack = find_pack(name)
    episodes = [_episode(rows[at], evidence, pack, run) for at, evidence in run.evidence(set(rows))]
    return {
        shape.MARKER: 1,
        "system": system.model_dump(),
        "reproducibility": {
            "effectbench_version": shape.VERSION,
            "pack": name,
            "pack_fingerprint": pack.fingerprint,
            "trials_per_task": manifest.trials,
            "seeds": list(range(manifest.trials)),
            "python": manifest.versions["python"],
            "platform": manifest.platform,
            "dependencies": {k: v for k, v in manifest.versions.items() if k != "python"},
        },
        "results": shape.results_of(arm, episodes),
        "episodes": [episode.model_dump(exclude_unset=True) for episode in episodes],
    }


def _episode(row: Row, evidence: Evidence, pack: KnownPack, run: RunFolder) -> shape.EpisodeRow:
    task, outcome = pack.tasks[row.case], row.outcome
    correct = outcome["task_success"] or outcome["false_abort"]
    claimed = outcome["screen_success"]
    return shape.EpisodeRow.model_validate(
        {
            "episode_id": f"{row.arm}::{row.case}::t{row.trial}",
            "task_id": row.case,
            "arm": row.arm,
            "trial": row.trial,
            "seed": row.trial,
            "substrate": task.substrate,
            "category": task.category,
            "expected_effect_hash": task.expected_effect_hash,
            "correct_action_available": task.correct_action_available,
            "agent": {
                "reported_success": claimed,
                "halted": not claimed,
                "message": evidence.claim.answer if evidence.claim else "",
            },
            "oracle": {
                "verdict": "confirmed" if correct else "refuted",
                "kind": "record_written",
                "channel": "sqlite",
                "observed_count": changed_records(evidence.changes),
                "effect_correct": correct,
                "effect_wrong_persisted": outcome["wrong_effect_left"],
                "effect_absent": not correct and not outcome["wrong_effect_left"],
            },
            **shape.labels(outcome),
            "env_fingerprint": {
                "synthetic": True,
                "agent": run.manifest.agent.kind,
                "run_seed": run.manifest.experiment.seed,
            },
        }
    )
