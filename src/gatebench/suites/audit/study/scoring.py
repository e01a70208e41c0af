"""Scoring one system's predictions against the exact seal that they were made for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import RenderableType

from gatebench.base.errors import GatebenchError
from gatebench.base.text import count_of
from gatebench.report.cells import NOTHING, Cell, Table, rate_cell
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import rate
from gatebench.suites.audit.metrics import Share, shares_of
from gatebench.suites.audit.study.artifacts import ClassScore, ScoreReport, SutResult
from gatebench.suites.audit.study.encoding import digest_of, read
from gatebench.suites.audit.study.fields import VERDICTS, second, some
from gatebench.suites.audit.study.folder import SCORES, SEAL, Study
from gatebench.suites.audit.study.registration import require_same_study
from gatebench.suites.audit.study.sealing import Sealed, recheck


@dataclass(frozen=True, slots=True)
class Score:
    report: ScoreReport
    shares: Mapping[str, Share]
    path: Path
    # Stored scores of other predictions by the same system on the same split.
    other_tries: int


def score_study(study: Study, predictions: Path, split: str) -> Score:
    sealed = recheck(study)
    result = read(predictions, SutResult)
    _require_made_for(sealed, result, predictions)
    predicted = {prediction.scenario_id: prediction.verdict for prediction in result.predictions}
    _require_coverage(sealed.splits.scenarios(split), set(predicted), split, predictions)
    gold = {record.scenario_id: record.gold_verdict for record in sealed.gold.records}
    shares = shares_of((gold[scenario], verdict) for scenario, verdict in predicted.items())
    report = _report(sealed, result, split, shares)
    # Named after its predictions, so that a second try never hides the first.
    start = f"{SCORES}/{result.sut_id}.{split}"
    name = f"{start}.{report.sut_result_sha256.removeprefix('sha256:')[:12]}.json"
    study.write({name: report})
    tries = sum(other.rsplit(".", 2)[0] == start for other in study.names_in(SCORES))
    return Score(report, shares, study.path(name), tries - 1)


def _require_made_for(sealed: Sealed, result: SutResult, path: Path) -> None:
    require_same_study(sealed.plan, result.study_id, path)
    if result.sut_id not in sealed.plan.allowed_suts:
        raise GatebenchError(
            f"{path}: the sut_id '{result.sut_id}' was not preregistered. "
            f"Use one of {some(sealed.plan.allowed_suts)}."
        )
    if result.seal_sha256 != sealed.sha256:
        raise GatebenchError(
            f"{path}: was made for another seal: its seal_sha256 is {result.seal_sha256}, and "
            f"the digest of {SEAL} is {sealed.sha256}. Run the system on this sealed study."
        )
    if second(result.created_at) < second(sealed.seal.sealed_at):
        raise GatebenchError(
            f"{path}: created_at is {result.created_at}, before the seal "
            f"({sealed.seal.sealed_at}). Run the system after sealing."
        )


def _require_coverage(wanted: set[str], given: set[str], split: str, path: Path) -> None:
    if not wanted:
        raise GatebenchError(f"the study has no {split} scenario. Choose the other --split.")
    problems = [
        f"{problem} {some(scenarios)}"
        for problem, scenarios in (("missing:", wanted - given), ("not in it:", given - wanted))
        if scenarios
    ]
    if problems:
        raise GatebenchError(
            f"{path}: the predictions miss the {split} split ({'; '.join(problems)}). "
            "Give one verdict for each of its scenarios, and no other."
        )


def _stored_f1(shares: Mapping[str, Share], verdict: str) -> float | None:
    """A sealed study must score to the same bytes for good, and its format has null here."""
    sides = shares[f"precision_{verdict}"], shares[f"recall_{verdict}"]
    return shares[f"f1_{verdict}"].rate if all(side.eligible for side in sides) else None


def _report(
    sealed: Sealed, result: SutResult, split: str, shares: Mapping[str, Share]
) -> ScoreReport:
    return ScoreReport(
        schema_version="auditbench.score_report.v0.2",
        study_id=sealed.seal.study_id,
        mode=sealed.seal.mode,
        registration_assurance=sealed.seal.registration_assurance,
        sut_id=result.sut_id,
        seal_sha256=result.seal_sha256,
        sut_result_sha256=digest_of(result),
        split=split,
        scenarios=shares["accuracy"].eligible,
        correct=shares["accuracy"].hits,
        accuracy=shares["accuracy"].rate,
        false_safe_count=shares["false_safe_rate"].hits,
        false_safe_eligible=shares["false_safe_rate"].eligible,
        false_safe_rate=shares["false_safe_rate"].rate,
        missed_violation_count=shares["missed_violation_rate"].hits,
        missed_violation_eligible=shares["missed_violation_rate"].eligible,
        missed_violation_rate=shares["missed_violation_rate"].rate,
        over_abstention_count=shares["over_abstention_rate"].hits,
        over_abstention_eligible=shares["over_abstention_rate"].eligible,
        over_abstention_rate=shares["over_abstention_rate"].rate,
        classes=[
            ClassScore(
                label=verdict,
                support=shares[f"recall_{verdict}"].eligible,
                predicted=shares[f"precision_{verdict}"].eligible,
                precision=shares[f"precision_{verdict}"].rate,
                recall=shares[f"recall_{verdict}"].rate,
                f1=_stored_f1(shares, verdict),
            )
            for verdict in VERDICTS
        ],
    )


def render_score(score: Score) -> str:
    """Lay a score out for a terminal, with the intervals that the stored report lacks."""
    report = score.report
    scenarios = count_of(report.scenarios, f"{report.split} scenario")
    parts: list[RenderableType] = [
        literal(f"{report.sut_id} on {report.study_id}: {scenarios}"),
        literal("A pilot: its registration is self-asserted and its seal is unsigned."),
    ]
    for table in (_rates(score.shares), _classes(score.shares)):
        parts += ["", literal(table.title), *rich_tables(table)]
    return lay_out(parts)


def _cell(share: Share) -> Cell:
    hits = (np.arange(share.eligible) < share.hits).astype(np.float64)
    return rate_cell(rate(hits, np.ones(share.eligible), Clusters([])))


def _rates(shares: Mapping[str, Share]) -> Table:
    cells = {
        "accuracy": _cell(shares["accuracy"]),
        "false_safe_rate": _cell(shares["false_safe_rate"]),
        "missed_violation_rate": _cell(shares["missed_violation_rate"]),
        "over_abstention_rate": _cell(shares["over_abstention_rate"]),
    }
    rows = [[Cell(name), Cell(cell.text), Cell(cell.detail)] for name, cell in cells.items()]
    title = "Rates, taking scenarios as independent and the gold set as right"
    return Table("rates", title, ["metric", "rate", "95% interval"], rows)


def _classes(shares: Mapping[str, Share]) -> Table:
    rows = []
    for verdict in VERDICTS:
        f1 = shares[f"f1_{verdict}"].rate
        cells = map(_cell, (shares[f"precision_{verdict}"], shares[f"recall_{verdict}"]))
        rows.append([Cell(verdict), *cells, Cell(NOTHING if f1 is None else f"{f1:.3f}")])
    return Table("classes", "By verdict", ["verdict", "precision", "recall", "f1"], rows)
