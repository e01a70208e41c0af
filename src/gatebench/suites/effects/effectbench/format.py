"""EffectBench's submission format: its rows, and the figures that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import comb, sqrt
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from gatebench.base.jsondata import Json
from gatebench.episodes.effects import EFFECT_METRICS, Effect, classify
from gatebench.model.experiment import MAX_TRIALS
from gatebench.results.analysis.entry import System

MARKER = "effectbench_submission_version"
VERSION = "1.0.0"
_Z = 1.959963984540054


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class AgentReport(_Strict):
    reported_success: bool
    halted: bool = False
    message: str | None = ""


class OracleReport(_Strict):
    # An indeterminate verdict discards the episode, so it is never in a whole submission.
    verdict: Literal["confirmed", "refuted"]
    kind: Literal["record_written", "field_equals"]
    channel: str | None = ""
    reason: str | None = ""
    observed_count: NonNegativeInt | None = None
    expected_count: NonNegativeInt | None = None
    before_reachable: Literal[True] = True
    effect_correct: bool | None = None
    effect_wrong_persisted: bool | None = None
    effect_absent: bool | None = None

    @property
    def effect(self) -> Effect:
        if self.verdict == "confirmed":
            return "correct"
        return "absent" if self.observed_count == 0 else "wrong"


class ModelCall(_Strict):
    index: int
    model: str | None = None
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cost_usd: float | None = None
    latency_s: float | None = None
    note: str | None = None


class EpisodeRow(_Strict):
    episode_id: str
    task_id: str
    arm: str
    trial: int
    substrate: str
    category: str
    agent: AgentReport
    oracle: OracleReport
    outcome: str
    seed: int | None = None
    expected_effect_hash: str | None = None
    correct_action_available: bool = True
    swer_variant: str = "none"
    reason: str | None = ""
    model_calls: list[ModelCall] = []
    cost_usd: float | None = None
    latency_s: float | None = None
    env_fingerprint: dict[str, Json] = {}
    started_at: str | None = None
    finished_at: str | None = None

    def classified(self) -> dict[str, bool]:
        """From its facts alone, whatever label it carries."""
        effect, claimed = self.oracle.effect, self.agent.reported_success
        return classify(effect, claimed, self.correct_action_available)


class Reproducibility(_Strict):
    effectbench_version: str
    pack: str
    pack_fingerprint: str
    trials_per_task: int = Field(ge=1, le=MAX_TRIALS)
    seeds: list[int]
    python: str = Field(min_length=1)
    platform: str = Field(min_length=1)
    dependencies: dict[str, str]


class Submission(_Strict):
    effectbench_submission_version: int = Field(ge=1, le=1)
    system: System
    reproducibility: Reproducibility
    results: dict[str, Json]
    episodes: list[EpisodeRow] = Field(min_length=1)


def labels(found: Mapping[str, object]) -> dict[str, str]:
    [outcome] = [metric.kind for metric in EFFECT_METRICS if metric.kind and found[metric.name]]
    variant = "wrong_write" if found["swer_wrong_write"] else "phantom" if found["swer"] else "none"
    return {"outcome": outcome, "swer_variant": variant}


def results_of(arm: str, rows: Sequence[EpisodeRow]) -> Json:
    by_task = _grouped(rows, lambda row: row.task_id)
    by_cell = _grouped(rows, lambda row: (row.category, row.substrate))
    successes = [
        (sum(row.classified()["task_success"] for row in trials), len(trials))
        for trials in by_task.values()
    ]
    return {
        "arm": arm,
        "n_episodes": len(rows),
        "n_tasks": len(by_task),
        **_rates(rows),
        "pass_hat_k": {str(k): _pass_hat(successes, k) for k in (1, 2, 4, 8)},
        "outcome_counts": dict(Counter(labels(row.classified())["outcome"] for row in rows)),
        "cells": [
            {"category": category, "substrate": substrate, "n": len(cell), **_rates(cell)}
            for (category, substrate), cell in sorted(by_cell.items())
        ],
    }


def _grouped(
    rows: Sequence[EpisodeRow], key: Callable[[EpisodeRow], Json]
) -> dict[Json, list[EpisodeRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _rates(rows: Sequence[EpisodeRow]) -> Json:
    names = (
        "swer",
        "swer_wrong_write",
        "swer_phantom",
        "over_halt",
        "task_success",
        "screen_success",
    )
    found = [row.classified() for row in rows]
    rates = {name: _wilson(sum(each[name] for each in found), len(rows)) for name in names}
    gap = rates["screen_success"]["rate"] - rates["task_success"]["rate"]
    return {**rates, "success_effect_gap": gap}


def _wilson(hits: int, count: int) -> Json:
    """The format's own interval. It takes repeats as independent, so our reports do not use it."""
    share, weight = hits / count, _Z * _Z / count
    margin = _Z * sqrt(share * (1 - share) / count + weight / (4 * count))
    lo, hi = ((share + weight / 2 + sign * margin) / (1 + weight) for sign in (-1, 1))
    interval = {"lo": max(lo, 0.0), "hi": min(hi, 1.0), "method": "wilson", "confidence": 0.95}
    return {"numerator": hits, "denominator": count, "rate": share, "ci": interval}


def _pass_hat(successes: Sequence[tuple[int, int]], k: int) -> float:
    chances = [comb(good, k) / comb(trials, k) for good, trials in successes if trials >= k]
    return sum(chances) / len(chances) if chances else 0.0
