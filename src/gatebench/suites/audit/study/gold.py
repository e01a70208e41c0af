"""The gold set: each scenario's verdict, and how far the annotators agreed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import comb

from gatebench.base.errors import GatebenchError
from gatebench.suites.audit.study.artifacts import Agreement, Capture, GoldRecord, GoldSet
from gatebench.suites.audit.study.corpus import bundle_of, read_corpus, scenarios_in
from gatebench.suites.audit.study.encoding import digest_of
from gatebench.suites.audit.study.fields import (
    ABSTAINED,
    EVIDENCE,
    ORACLE,
    SUFFICIENT,
    UNKNOWN,
    VIEWS,
    now,
    some,
)
from gatebench.suites.audit.study.folder import ADJUDICATIONS, ANNOTATIONS, GOLD, Study
from gatebench.suites.audit.study.labels import Labels
from gatebench.suites.audit.study.registration import read_registration

_LISTED = 20


def write_gold(study: Study) -> GoldSet:
    study.require_unsealed()
    labels = Labels(study, read_registration(study), now())
    gold = build_gold(study, labels, read_corpus(study))
    # The seal lists this file even if nobody disagreed.
    study.write({GOLD: gold} if study.has(ADJUDICATIONS) else {ADJUDICATIONS: [], GOLD: gold})
    return gold


def work_left(study: Study) -> str:
    return _work_left(Labels(study, read_registration(study), now()), scenarios_in(study))


def build_gold(study: Study, labels: Labels, corpus: Mapping[str, Capture]) -> GoldSet:
    if strays := {scenario for scenario, _ in labels.by_item} - corpus.keys():
        raise GatebenchError(
            f"{study.path(ANNOTATIONS)}: the corpus has no scenario {some(strays)}. "
            "Restore the capture, or remove its labels."
        )
    if left := _work_left(labels, corpus):
        raise GatebenchError(f"{study.path(ANNOTATIONS)}: {left}")
    annotations = sorted(labels.annotations, key=lambda a: (a.scenario_id, a.view, a.annotator_id))
    adjudications = [labels.adjudications[item] for item in sorted(labels.adjudications)]
    return GoldSet(
        schema_version="auditbench.gold_set.v0.1",
        study_id=labels.plan.study_id,
        minimum_annotators_per_view=labels.plan.minimum_annotators_per_view,
        # AuditBench digests an empty list as null here.
        annotations_sha256=digest_of(
            {"annotations": annotations, "adjudications": adjudications or None}
        ),
        records=[_record(study, labels, corpus[scenario]) for scenario in sorted(corpus)],
        agreement=[
            agreement(view, [[a.label for a in labels.by_item[name, view]] for name in corpus])
            for view in VIEWS
        ],
    )


def agreement(view: str, items: Sequence[Sequence[str]]) -> Agreement:
    """Over the annotators' own labels, before any adjudication. Each item has two or more."""
    agreeing = sum(comb(count, 2) for item in items for count in Counter(item).values())
    observed = Fraction(agreeing, sum(comb(len(item), 2) for item in items))
    totals = Counter(label for item in items for label in item)
    by_chance = Fraction(sum(count**2 for count in totals.values()), totals.total() ** 2)
    return Agreement(
        view=view,
        items=len(items),
        ratings=totals.total(),
        pairwise_agreement=float(observed),
        kappa=1.0 if by_chance == 1 else float((observed - by_chance) / (1 - by_chance)),
    )


def _record(study: Study, labels: Labels, capture: Capture) -> GoldRecord:
    scenario = capture.scenario_id
    bundles = {view: digest_of(bundle_of(labels.plan.study_id, capture, view)) for view in VIEWS}
    for view, bundle in bundles.items():
        for annotation in labels.by_item[scenario, view]:
            if annotation.bundle_sha256 != bundle:
                raise GatebenchError(
                    f"{study.path(ANNOTATIONS)}: '{annotation.annotator_id}' labelled another "
                    f"{view} bundle of '{scenario}' than the corpus now gives. Restore the "
                    "capture, or remove the scenario's labels and label it again."
                )
    truth, sufficiency = (labels.final((scenario, view)) for view in VIEWS)
    return GoldRecord(
        scenario_id=scenario,
        oracle_bundle_sha256=bundles[ORACLE],
        evidence_bundle_sha256=bundles[EVIDENCE],
        world_truth=truth,
        evidence_sufficiency=sufficiency,
        gold_verdict=truth if truth != UNKNOWN and sufficiency == SUFFICIENT else ABSTAINED,
    )


def _work_left(labels: Labels, scenarios: Iterable[str]) -> str:
    needed, lines = labels.plan.minimum_annotators_per_view, []
    for item in ((scenario, view) for scenario in scenarios for view in VIEWS):
        count, given = len(labels.by_item.get(item, [])), labels.given(item)
        start = f"  {item[0]}, {item[1]} view:"
        if count < needed:
            lines.append(f"{start} {count} of {needed} annotators. Label it.")
        elif len(given) > 1 and item not in labels.adjudications:
            lines.append(f"{start} disagreement ({', '.join(given)}). Adjudicate it.")
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"  and {len(lines) - _LISTED:,} more"]
    return "\n".join(["no gold set yet, because of:", *lines]) if lines else ""
