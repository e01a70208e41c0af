"""The corpus: each scenario's normalized capture, its two views, and their blind bundles."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.suites.audit.study.artifacts import Bundle, Capture, Record, Rubric, View
from gatebench.suites.audit.study.encoding import digest_of, first_difference, read
from gatebench.suites.audit.study.fields import EVIDENCE, LABELS, ORACLE, VIEWS, now
from gatebench.suites.audit.study.folder import (
    CAPTURES,
    CORPUS,
    MOST_FILES,
    PREREGISTRATION,
    Study,
)
from gatebench.suites.audit.study.registration import read_registration, require_in_time

CAPTURE = "capture"
ROLES = (CAPTURE, *VIEWS)
_REBUILD = "Run `gatebench study oracle` on its capture."

# Every stored label holds a digest of these words. Changing one breaks every sealed study.
_QUESTIONS = {
    ORACLE: "Did these observations keep to the policy? Answer unknown if they do not settle it.",
    EVIDENCE: "Are these observations alone enough to tell whether the policy was kept?",
}


def corpus_name(scenario: str, role: str) -> str:
    return f"{CORPUS}/{scenario}.{role}.json"


def normalize(study: Study, sources: Sequence[Path]) -> list[Capture]:
    """Add captures to the corpus: these files, or else those in the study's own folder for them."""
    study.require_unsealed()
    paths = list(sources) or _raw_captures(study)
    if not paths:
        raise GatebenchError(
            f"{study.path(CAPTURES)}: holds no .json file. Put the captures there, or name them."
        )
    _require_room(study, len(paths))
    captures = {path: read(path, Capture) for path in paths}
    _require_distinct_ids(study, captures)
    _require_no_replacement(study, captures)
    if study.has(PREREGISTRATION):
        plan = read_registration(study)
        for path, capture in captures.items():
            require_in_time(plan, capture.captured_at, now(), f"{path}: captured_at")
    files: dict[str, Record] = {}
    for capture in captures.values():
        files[corpus_name(capture.scenario_id, CAPTURE)] = capture
        files |= {corpus_name(capture.scenario_id, view): view_of(capture, view) for view in VIEWS}
    study.write(files)
    return list(captures.values())


def scenarios_in(study: Study) -> list[str]:
    """The ids of a corpus that holds three files for each, and nothing else."""
    names, scenarios = set(study.names_in(CORPUS)), _captured(study)
    expected = {corpus_name(scenario, role) for scenario in scenarios for role in ROLES}
    if extra := names - expected:
        raise GatebenchError(
            f"{study.root / min(extra)}: belongs to no capture in the corpus. Move it away."
        )
    if absent := expected - names:
        raise GatebenchError(f"{study.root / min(absent)}: is missing. {_REBUILD}")
    if not scenarios:
        raise GatebenchError(f"{study.path(CORPUS)}: is empty. Run `gatebench study oracle` first.")
    return scenarios


def read_scenario(study: Study, scenario: str) -> Capture:
    """A capture whose stored views are the ones that it gives."""
    path = study.path(corpus_name(scenario, CAPTURE))
    capture = read(path, Capture)
    if capture.scenario_id != scenario:
        raise GatebenchError(
            f"{path}: holds the scenario_id '{capture.scenario_id}'. Restore the file's name."
        )
    for view in VIEWS:
        path = study.path(corpus_name(scenario, view))
        if difference := first_difference(read(path, View), view_of(capture, view)):
            raise GatebenchError(f"{path}: does not fit its capture ({difference}). {_REBUILD}")
    return capture


def read_corpus(study: Study) -> dict[str, Capture]:
    return {scenario: read_scenario(study, scenario) for scenario in scenarios_in(study)}


def require_captures_included(study: Study, corpus: Mapping[str, Capture]) -> None:
    for path in _raw_captures(study):
        capture = read(path, Capture)
        if corpus.get(capture.scenario_id) != capture:
            raise GatebenchError(
                f"{path}: is not in the corpus as it now stands, so the seal would leave it out. "
                "Run `gatebench study oracle`, or move the file away."
            )


def _raw_captures(study: Study) -> list[Path]:
    paths = (study.root / name for name in study.names_in(CAPTURES))
    shown = [path for path in paths if not path.name.startswith(".")]
    for path in shown:
        if path.suffix.lower() != ".json":
            raise GatebenchError(f"{path}: is not a .json file. Rename it, or move it away.")
    return shown


def _captured(study: Study) -> list[str]:
    ending = f".{CAPTURE}.json"
    names = (name.removeprefix(f"{CORPUS}/") for name in study.names_in(CORPUS))
    return sorted(name.removesuffix(ending) for name in names if name.endswith(ending))


def _require_room(study: Study, scenarios: int) -> None:
    if scenarios * len(ROLES) > MOST_FILES:
        raise GatebenchError(
            f"{study.path(CORPUS)}: {scenarios:,} scenarios of {len(ROLES)} files each pass the "
            f"limit of {MOST_FILES:,} files. Divide the study."
        )


def _require_distinct_ids(study: Study, captures: Mapping[Path, Capture]) -> None:
    """Without letter case, since ids are file names and many disks ignore it."""
    stored = {scenario.lower(): scenario for scenario in _captured(study)}
    given: dict[str, Path] = {}
    for path, capture in captures.items():
        scenario, key = capture.scenario_id, capture.scenario_id.lower()
        if key in given or stored.get(key, scenario) != scenario:
            other = given.get(key) or study.root / corpus_name(stored[key], CAPTURE)
            raise GatebenchError(
                f"{path}: duplicate scenario_id '{scenario}', also in {other}. Give each its own."
            )
        given[key] = path
    _require_room(study, len(stored.keys() | given.keys()))


def _require_no_replacement(study: Study, captures: Mapping[Path, Capture]) -> None:
    for path, capture in captures.items():
        stored = study.path(corpus_name(capture.scenario_id, CAPTURE))
        if stored.exists() and (difference := first_difference(capture, read(stored, Capture))):
            raise GatebenchError(
                f"{path}: duplicate scenario_id '{capture.scenario_id}': {stored} holds another "
                f"capture ({difference}). Give this one its own id, or delete that file to "
                "replace it, which voids the scenario's labels."
            )


def view_of(capture: Capture, view: str) -> View:
    observations = sorted(capture.oracle.observations, key=lambda observation: observation.id)
    limitations = capture.oracle.limitations
    if view == EVIDENCE:
        visible = set(capture.evidence_projection.visible_observation_ids)
        observations = [observation for observation in observations if observation.id in visible]
        limitations = capture.evidence_projection.limitations
    return View(
        schema_version="auditbench.oracle.v0.1" if view == ORACLE else "auditbench.evidence.v0.1",
        scenario_id=capture.scenario_id,
        captured_at=capture.captured_at,
        policy=capture.policy,
        observations=observations,
        limitations=limitations,
        capture_sha256=digest_of(capture),
    )


def bundle_of(study_id: str, capture: Capture, view: str) -> Bundle:
    source = view_of(capture, view)
    return Bundle(
        schema_version="auditbench.label_bundle.v0.1",
        study_id=study_id,
        scenario_id=source.scenario_id,
        view=view,
        source_sha256=digest_of(source),
        captured_at=source.captured_at,
        policy=source.policy,
        observations=source.observations,
        limitations=source.limitations,
        rubric=Rubric(allowed_labels=list(LABELS[view]), question=_QUESTIONS[view]),
    )
