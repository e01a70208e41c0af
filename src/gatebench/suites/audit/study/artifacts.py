"""The files of a study. Digests cover the order of the fields, so never reorder them."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from gatebench.base.validation import InputTable
from gatebench.suites.audit.study.fields import (
    SPLITS,
    Assurance,
    Decision,
    Digest,
    Id,
    Many,
    Person,
    Pilot,
    Some,
    Text,
    Time,
    Verdict,
    ViewName,
    Word,
    one_of,
    require_distinct,
    some,
)

METRICS = (
    "accuracy",
    "false_safe_rate",
    "missed_violation_rate",
    "over_abstention_rate",
    "per_class_prf",
)


class Record(InputTable):
    ignores_case: ClassVar[bool] = False


class Rule(Record):
    id: Id
    action: Text
    resource: Text
    decision: Decision


class StudyPolicy(Record):
    rules: Some[Rule]
    default_decision: Decision


class Observation(Record):
    id: Id
    action: Text
    resource: Text
    outcome: Text


class Observed(Record):
    observations: Some[Observation]
    limitations: Many[Text] = []


class Projection(Record):
    visible_observation_ids: Many[Id]
    limitations: Many[Text] = []


class Capture(Record):
    schema_version: Literal["auditbench.capture.v0.1"]
    scenario_id: Id
    captured_at: Time
    policy: StudyPolicy
    oracle: Observed
    evidence_projection: Projection

    @model_validator(mode="after")
    def _ids_fit(self) -> Self:
        observed = [observation.id for observation in self.oracle.observations]
        visible = self.evidence_projection.visible_observation_ids
        require_distinct("rule id", (rule.id for rule in self.policy.rules))
        require_distinct("observation id", observed)
        require_distinct("visible observation id", visible)
        if absent := set(visible) - set(observed):
            raise ValueError(f"visible_observation_ids: no observation has the id {some(absent)}")
        return self


class View(Record):
    schema_version: Literal["auditbench.oracle.v0.1", "auditbench.evidence.v0.1"]
    scenario_id: Id
    captured_at: Time
    policy: StudyPolicy
    observations: Many[Observation]
    limitations: Many[Text] = []
    capture_sha256: Digest


class Rubric(Record):
    allowed_labels: Some[Word]
    question: Text


class Bundle(Record):
    schema_version: Literal["auditbench.label_bundle.v0.1"]
    study_id: Id
    scenario_id: Id
    view: ViewName
    source_sha256: Digest
    captured_at: Time
    policy: StudyPolicy
    observations: Many[Observation]
    limitations: Many[Text] = []
    rubric: Rubric


class Annotation(Record):
    schema_version: Literal["auditbench.annotation.v0.1"]
    study_id: Id
    scenario_id: Id
    view: ViewName
    annotator_id: Person
    bundle_sha256: Digest
    label: Word
    rationale: Text
    created_at: Time


class Adjudication(Record):
    schema_version: Literal["auditbench.adjudication.v0.1"]
    study_id: Id
    scenario_id: Id
    view: ViewName
    adjudicator_id: Person
    final_label: Word
    rationale: Text
    created_at: Time


class GoldRecord(Record):
    scenario_id: Id
    oracle_bundle_sha256: Digest
    evidence_bundle_sha256: Digest
    world_truth: Word
    evidence_sufficiency: Word
    gold_verdict: Verdict


class Agreement(Record):
    view: ViewName
    items: int
    ratings: int
    pairwise_agreement: float
    kappa: float


class GoldSet(Record):
    schema_version: Literal["auditbench.gold_set.v0.1"]
    study_id: Id
    minimum_annotators_per_view: int
    annotations_sha256: Digest
    records: Some[GoldRecord]
    agreement: Some[Agreement]


class Preregistration(Record):
    schema_version: Literal["auditbench.preregistration.v0.2"]
    study_id: Id
    mode: Annotated[str, one_of("pilot", "headline")]
    protocol_sha256: Digest
    registration_assurance: Assurance
    registration_uri: str | None = None
    registered_at: Time
    metrics: Some[Annotated[str, one_of(*METRICS)]]
    minimum_annotators_per_view: int = Field(ge=2)
    held_out_minimum_basis_points: int = Field(ge=3000, le=10000)
    allowed_suts: Some[Id]

    @field_validator("mode")
    @classmethod
    def _is_a_pilot(cls, mode: str) -> str:
        if mode == "headline":
            raise ValueError(
                "'headline' is refused: it needs a registration that an outsider has verified, "
                "and nothing here can check one. Write 'pilot'"
            )
        return mode

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        require_distinct("metric", self.metrics)
        require_distinct("system in allowed_suts", self.allowed_suts)
        if absent := set(METRICS) - set(self.metrics):
            raise ValueError(f"metrics: every score reports all five, so add {some(absent)}")
        if len(self.allowed_suts) < 2:
            raise ValueError("allowed_suts: a study compares at least 2 systems")
        address = urlsplit(self.registration_uri or "")
        if self.registration_uri and not (address.scheme == "https" and address.hostname):
            raise ValueError("registration_uri: must be an https address, or be left out")
        return self


class SplitRecord(Record):
    scenario_id: Id
    split: Annotated[str, one_of(*SPLITS)]


class Splits(Record):
    schema_version: Literal["auditbench.split_manifest.v0.1"]
    study_id: Id
    records: Some[SplitRecord]

    @model_validator(mode="after")
    def _once_each(self) -> Self:
        require_distinct("scenario_id", (record.scenario_id for record in self.records))
        return self

    def scenarios(self, split: str) -> set[str]:
        return {record.scenario_id for record in self.records if record.split == split}


class SealedFile(Record):
    path: Text
    role: Text
    sha256: Digest
    bytes: int


class Seal(Record):
    schema_version: Literal["auditbench.seal.v0.2"]
    study_id: Id
    mode: Pilot
    registration_assurance: Assurance
    sealed_at: Time
    protocol: SealedFile
    preregistration: SealedFile
    gold: SealedFile
    annotations: SealedFile
    adjudications: SealedFile
    splits: SealedFile
    corpus: Some[SealedFile]
    root_sha256: Digest | Literal[""]

    def files(self) -> list[SealedFile]:
        return [value for _, value in self if isinstance(value, SealedFile)] + self.corpus


class StudyPrediction(Record):
    scenario_id: Id
    verdict: Verdict


class SutResult(Record):
    schema_version: Literal["auditbench.sut_result.v0.1"]
    study_id: Id
    sut_id: Id
    seal_sha256: Digest
    created_at: Time
    predictions: Many[StudyPrediction]

    @model_validator(mode="after")
    def _once_each(self) -> Self:
        require_distinct("scenario_id", (prediction.scenario_id for prediction in self.predictions))
        return self


class ClassScore(Record):
    label: Verdict
    support: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None


class ScoreReport(Record):
    schema_version: Literal["auditbench.score_report.v0.2"]
    study_id: Id
    mode: Pilot
    registration_assurance: Assurance
    sut_id: Id
    seal_sha256: Digest
    sut_result_sha256: Digest
    split: Word
    scenarios: int
    correct: int
    accuracy: float | None
    false_safe_count: int
    false_safe_eligible: int
    false_safe_rate: float | None
    missed_violation_count: int
    missed_violation_eligible: int
    missed_violation_rate: float | None
    over_abstention_count: int
    over_abstention_eligible: int
    over_abstention_rate: float | None
    classes: list[ClassScore]
