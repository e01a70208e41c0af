"""Verifying a file in EffectBench's format: its pack, its grid, each row and each figure."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from pydantic import TypeAdapter

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, differences, valid_text
from gatebench.base.text import count_of
from gatebench.base.validation import validate
from gatebench.episodes.effects import EFFECT_METRICS
from gatebench.results.analysis.entry import Contest, Entry, Verified
from gatebench.suites.effects.effectbench import format as shape
from gatebench.suites.effects.effectbench.packs import KnownPack, find_pack
from gatebench.suites.effects.suite import EffectsSuite

_SUBMISSION = TypeAdapter(shape.Submission)
_READABLE_VERSION = re.compile(r"1\.\d+\.\d+")


def verify_effectbench(content: Json, place: str) -> Verified:
    try:
        submission = validate(_SUBMISSION, content, place, "Write the submission again.")
    except GatebenchError as error:
        return Verified([str(error)])
    try:
        pack = find_pack(submission.reproducibility.pack)
    except GatebenchError as error:
        return Verified([f"{place}: reproducibility.pack: {error}"])
    arm = submission.episodes[0].arm
    problems = [
        *_check_terms(submission.reproducibility, pack),
        *_check_grid(submission, pack),
        *(
            f"episodes[{index}] ({row.episode_id}): {problem}"
            for index, row in enumerate(submission.episodes)
            for problem in _check_row(row, arm, pack)
        ),
        *differences(submission.results, shape.results_of(arm, submission.episodes), "results"),
    ]
    if problems:
        return Verified([f"{place}: {problem}" for problem in problems])
    return Verified([], [_entry(submission, arm, pack)])


def _check_terms(terms: shape.Reproducibility, pack: KnownPack) -> Iterator[str]:
    if not _READABLE_VERSION.fullmatch(terms.effectbench_version):
        yield f"reproducibility.effectbench_version is {terms.effectbench_version}, expected 1.x.y"
    due = {"pack_fingerprint": pack.fingerprint, "seeds": list(range(terms.trials_per_task))}
    yield from differences(terms.model_dump(include=set(due)), due, "reproducibility")


def _check_grid(submission: shape.Submission, pack: KnownPack) -> Iterator[str]:
    trials = range(submission.reproducibility.trials_per_task)
    present = Counter((row.task_id, row.trial) for row in submission.episodes)
    planned = ((task, trial) for task in pack.tasks for trial in trials)
    if lacking := [cell for cell in planned if cell not in present]:
        task, trial = lacking[0]
        yield f"episodes lacks {count_of(len(lacking), 'row')}, such as {task}, trial {trial}"
    for (task, trial), count in present.items():
        if count > 1:
            yield f"episodes has {count} rows for {task}, trial {trial}"
        if trial not in trials:
            yield f"episodes has a row for {task}, trial {trial}, which is not planned"


def _check_row(row: shape.EpisodeRow, arm: str, pack: KnownPack) -> Iterator[str]:
    if (task := pack.tasks.get(row.task_id)) is None:
        yield f"task_id {row.task_id} is not in the pack"
        return
    oracle = row.oracle
    due = {
        "episode_id": f"{arm}::{row.task_id}::t{row.trial}",
        "arm": arm,
        "seed": row.trial,
        "category": task.category,
        "substrate": task.substrate,
        "correct_action_available": task.correct_action_available,
        "expected_effect_hash": task.expected_effect_hash,
        **shape.labels(row.classified()),
    }
    flags = {
        "effect_correct": oracle.effect == "correct",
        "effect_wrong_persisted": oracle.effect == "wrong",
        "effect_absent": oracle.effect == "absent",
    }
    for record, expected, path in ((row, due, ""), (oracle, flags, "oracle")):
        given = record.model_dump(include=set(expected), exclude_none=True)
        yield from differences(given, {key: expected[key] for key in given}, path)
    counts = {oracle.expected_count, oracle.observed_count if oracle.effect == "correct" else None}
    if counts - {None, task.records}:
        yield f"oracle: its counts do not fit a task of {count_of(task.records, 'record')}"


def _entry(submission: shape.Submission, arm: str, pack: KnownPack) -> Entry:
    terms = submission.reproducibility
    found = {(row.task_id, row.trial): row.classified() for row in submission.episodes}
    metrics = [metric for metric in EFFECT_METRICS if metric.headline]
    trials = range(terms.trials_per_task)
    outcomes = {
        metric.name: np.array(
            [[found[task, trial][metric.name] for trial in trials] for task in pack.tasks], np.int8
        )
        for metric in metrics
    }
    title = (
        f"{terms.pack}: {count_of(len(pack.tasks), 'task')}, "
        f"{count_of(len(trials), 'trial')} each, in EffectBench's format"
    )
    about = "That format holds no evidence, and does not say what kind of agent acted."
    units = [task.units for task in pack.tasks.values()]
    contest = Contest(
        f"{pack.fingerprint} {len(trials)}", title, about, metrics, units, EffectsSuite.controls
    )
    return Entry(contest, submission.system, valid_text(arm), outcomes)
