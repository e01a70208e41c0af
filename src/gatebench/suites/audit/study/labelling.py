"""Handing out bundles, and recording what comes back."""

from collections.abc import Sequence
from pathlib import Path

from gatebench.base.errors import GatebenchError, choose, placed
from gatebench.suites.audit.study.artifacts import Adjudication, Annotation, Bundle, Record
from gatebench.suites.audit.study.corpus import bundle_of, read_scenario, scenarios_in
from gatebench.suites.audit.study.encoding import (
    build,
    digest_of,
    first_difference,
    read,
    read_list,
)
from gatebench.suites.audit.study.fields import Id, Text, Word, now
from gatebench.suites.audit.study.folder import ADJUDICATIONS, ANNOTATIONS, BUNDLES, Study
from gatebench.suites.audit.study.labels import Labels
from gatebench.suites.audit.study.registration import read_registration

_TYPED = "the command line"


class LabelAnswer(Record):
    scenario_id: Id
    label: Word
    rationale: Text


# Each with the place that it came from.
Answers = Sequence[tuple[str, LabelAnswer]]


def read_answers(path: Path) -> Answers:
    if not (answers := read_list(path, LabelAnswer)):
        raise GatebenchError(f"{path}: holds no answer. Add one for each scenario.")
    return answers


def one_answer(scenario: str, label: str, rationale: str) -> Answers:
    fields = {"scenario_id": scenario, "label": label, "rationale": rationale}
    return [(_TYPED, build(LabelAnswer, fields, _TYPED))]


def write_bundles(study: Study, view: str, scenario: str | None = None) -> list[str]:
    plan, scenarios = read_registration(study), scenarios_in(study)
    if scenario is not None:
        scenarios = [choose("scenario", scenario, scenarios)]
    bundles = {
        _bundle_name(each, view): bundle_of(plan.study_id, read_scenario(study, each), view)
        for each in scenarios
    }
    study.write(bundles)
    return list(bundles)


def record_annotations(study: Study, view: str, annotator: str, answers: Answers) -> None:
    """All of the answers, or none."""
    labels, scenarios = _open_for_recording(study)
    for place, answer in answers:
        scenario = _known(answer.scenario_id, scenarios, place)
        bundle = bundle_of(labels.plan.study_id, read_scenario(study, scenario), view)
        _require_handed_out_unchanged(study, bundle)
        fields = _shared_fields(labels, scenario, view, answer) | {
            "schema_version": "auditbench.annotation.v0.1",
            "annotator_id": annotator,
            "bundle_sha256": digest_of(bundle),
            "label": answer.label,
        }
        labels.annotate(build(Annotation, fields, "--annotator"), place)
    study.write({ANNOTATIONS: labels.annotations})


def record_adjudications(study: Study, view: str, adjudicator: str, answers: Answers) -> None:
    labels, scenarios = _open_for_recording(study)
    for place, answer in answers:
        scenario = _known(answer.scenario_id, scenarios, place)
        fields = _shared_fields(labels, scenario, view, answer) | {
            "schema_version": "auditbench.adjudication.v0.1",
            "adjudicator_id": adjudicator,
            "final_label": answer.label,
        }
        labels.adjudicate(build(Adjudication, fields, "--adjudicator"), place)
    study.write({ADJUDICATIONS: list(labels.adjudications.values())})


def _open_for_recording(study: Study) -> tuple[Labels, list[str]]:
    study.require_unsealed()
    return Labels(study, read_registration(study), now()), scenarios_in(study)


def _shared_fields(labels: Labels, scenario: str, view: str, answer: LabelAnswer) -> dict[str, str]:
    return {
        "study_id": labels.plan.study_id,
        "scenario_id": scenario,
        "view": view,
        "rationale": answer.rationale,
        "created_at": labels.end,
    }


def _known(scenario: str, scenarios: Sequence[str], place: str) -> str:
    with placed(place):
        return choose("scenario", scenario, scenarios)


def _bundle_name(scenario: str, view: str) -> str:
    return f"{BUNDLES}/{view}/{scenario}.json"


def _require_handed_out_unchanged(study: Study, bundle: Bundle) -> None:
    """A label is stored with the digest of this bundle, so it must be the one that was read."""
    path = study.path(_bundle_name(bundle.scenario_id, bundle.view))
    if path.exists() and (difference := first_difference(read(path, Bundle), bundle)):
        raise GatebenchError(
            f"{path}: is not the bundle that the corpus now gives ({difference}). Make it again "
            f"with `gatebench study label --view {bundle.view}`, and have that one labelled."
        )
