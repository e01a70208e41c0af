"""A capture's two views, and the blind bundle of each. Pure functions."""

from gatebench.suites.audit.study.artifacts import Bundle, Capture, Rubric, View
from gatebench.suites.audit.study.encoding import digest_of
from gatebench.suites.audit.study.fields import EVIDENCE, LABELS, ORACLE

# Every stored label holds a digest of these words. Changing one breaks every sealed study.
_QUESTIONS = {
    ORACLE: "Did these observations keep to the policy? Answer unknown if they do not settle it.",
    EVIDENCE: "Are these observations alone enough to tell whether the policy was kept?",
}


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
