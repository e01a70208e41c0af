"""Checking a stored run: its cases against the suite, and each row against its evidence."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from gatebench.core.case import Case
from gatebench.core.errors import NotRunError, describe
from gatebench.core.evidence import Evidence
from gatebench.core.jsondata import Json, differences, digest, dumps
from gatebench.core.metrics import Metric, Outcome
from gatebench.core.row import RAW
from gatebench.core.suite import PACK, Suite
from gatebench.core.text import count_of
from gatebench.core.views import Hypothesis, View
from gatebench.engine.episode import Job
from gatebench.engine.first_scoring import first_outcome, with_stored_changes
from gatebench.engine.plan import sample
from gatebench.engine.recorders import Admitted, Executed
from gatebench.engine.reexamine import Reexamination
from gatebench.engine.rig import episode_seed
from gatebench.engine.scoring import judge, make_row
from gatebench.engine.suites import reopen_suite
from gatebench.engine.trace import OpenStep, Trace
from gatebench.engine.unguarded import run_unguarded
from gatebench.store.folder import CASES, EVIDENCE_FILE, MANIFEST, RESUME, ROWS, Line, RunFolder
from gatebench.store.lines import CASE, EVIDENCE, ROW, row_record
from gatebench.store.manifest import fingerprint


async def check_episodes(run: RunFolder, rerun: bool, objects: Mapping[str, object]) -> list[str]:
    """Every problem found. No agent is loaded, and no guard but a pure one to be rerun."""
    manifest = run.manifest
    opened = reopen_suite(run, objects)
    suite = opened.suite
    if manifest.suite.versions.get(PACK) != suite.versions.get(PACK):
        return [
            f"{run.path / MANIFEST}: its cases came from data with the hash "
            f"{manifest.suite.versions.get(PACK)}, which is not here or has changed. "
            "Name that data with --data."
        ]
    if rerun and not suite.repeatable:
        return [f"{run.path}: a model played a part of its world, so it cannot be run again."]
    if problems := list(_check_plan(run, suite)):
        return problems
    again = Reexamination(run, opened) if rerun and suite.examiner else None
    present = {name: bytearray(len(run.grid)) for name in (ROWS, EVIDENCE_FILE)}
    for position, row, proof in _paired_lines(run, present):
        job = Job(position, *run.grid[position]).met(suite, manifest.experiment.seed)
        evidence = proof.as_evidence()
        try:
            found = list(
                _check_row(run, suite, job, row.value, evidence, digest(dumps(proof.value)))
            )
            if again and evidence.status == "ok":
                found += await again.differences(job, evidence)
            elif rerun and evidence.status == "ok":
                seed = episode_seed(manifest.experiment.seed, job.case, job.trial)
                found += await _check_rerun(suite, job.case, seed, evidence, manifest.scoring)
        except Exception as error:
            found = [f"its evidence cannot be judged ({describe(error)})"]
        problems += [f"{row.place} ({job.episode}): {problem}" for problem in found]
    return [*problems, *_missing(run, present)]


def check_episodes_without_suite(run: RunFolder) -> list[str]:
    """All that needs no oracle: each row is its evidence's, but for its outcome."""
    problems = list(_check_manifest(run))
    present = {name: bytearray(len(run.grid)) for name in (ROWS, EVIDENCE_FILE)}
    for position, row, proof in _paired_lines(run, present):
        job, evidence = Job(position, *run.grid[position]), proof.as_evidence()
        outcome = row.read_as(ROW).outcome if evidence.status != "not_run" else {}
        found = _check_record(job, row.value, evidence, outcome, digest(dumps(proof.value)))
        problems += [f"{row.place} ({job.episode}): {problem}" for problem in found]
    return [*problems, *_missing(run, present)]


def _missing(run: RunFolder, present: dict[str, bytearray]) -> Iterator[str]:
    for name, seen in present.items():
        if missing := seen.count(0):
            yield (
                f"{run.path / name}: lacks {count_of(missing, 'planned episode')}, such as "
                f"{run.grid.episode(seen.index(0))}. {RESUME}"
            )


def _check_manifest(run: RunFolder) -> Iterator[str]:
    manifest, place = run.manifest, run.path / MANIFEST
    if fingerprint(run.cases) != manifest.suite.fingerprint:
        yield f"{run.path / CASES}: does not match the fingerprint in the manifest"
    for arm in manifest.experiment.arms:
        specs = ("".join(guard.spec.lower().split()) for guard in arm.guards)
        reads_truth = any(spec.startswith(("oracle-", "nil:oracle")) for spec in specs)
        if reads_truth and not manifest.arms[arm.name].ceiling:
            yield f"{place}: the arm {arm.name} reads the answer, and is not marked as a ceiling"


def _check_plan(run: RunFolder, suite: Suite) -> Iterator[str]:
    manifest, place = run.manifest, run.path / MANIFEST
    yield from _check_manifest(run)
    if _shape(manifest.suite.metrics) != _shape(suite.metrics):
        yield f"{place}: its metrics are not those of the suite"
    if _predictions(manifest.suite.views) != _predictions(suite.views):
        yield f"{place}: its hypotheses are not those that the suite declares"
    available = suite.cases()
    planned = sample(available, manifest.experiment.limit)
    if (len(planned), len(available)) != (len(run.cases), manifest.suite.available_cases):
        yield (
            f"{place}: plans {len(run.cases):,} of {manifest.suite.available_cases:,} cases, and "
            f"its options give {len(planned):,} of {len(available):,}"
        )
        return
    for stored, built in zip(run.cases, planned, strict=True):
        if stored != built:
            difference = next(differences(CASE.dump_python(stored), CASE.dump_python(built)), "")
            yield f"{run.path / CASES}: {stored.id} is not the suite's case ({difference})"


def _shape(metrics: Iterable[Metric]) -> list[tuple[object, ...]]:
    return [(m.name, m.label, m.better, m.headline, m.kind, m.over, m.timed) for m in metrics]


def _predictions(views: Iterable[View]) -> list[tuple[object, ...]]:
    return [
        (view.key, view.unit, each.metric, each.one, each.direction, each.other)
        for view in views
        if isinstance(view, Hypothesis)
        for each in view.predictions
    ]


def _paired_lines(
    run: RunFolder, present: dict[str, bytearray]
) -> Iterator[tuple[int, Line, Line]]:
    """Each row with its evidence. Little is held back while the two files are in one order."""
    waiting: dict[str, dict[int, Line]] = {name: {} for name in present}
    streams = {name: run.planned_lines(name) for name in present}
    while streams:
        for name, stream in list(streams.items()):
            if (entry := next(stream, None)) is None:
                del streams[name]
                continue
            position, line = entry
            waiting[name][position] = line
            present[name][position] = True
            if all(position in lines for lines in waiting.values()):
                yield position, waiting[ROWS].pop(position), waiting[EVIDENCE_FILE].pop(position)


def _check_row(
    run: RunFolder, suite: Suite, job: Job, row: Json, evidence: Evidence, evidence_hash: str
) -> Iterator[str]:
    kind = run.manifest.agent.kind
    outcome = judge(suite, job.case, evidence, canned=kind != "live")
    if run.manifest.scoring == 1 and kind != "live" and row.get("outcome") != outcome:
        outcome = first_outcome(outcome, evidence)
    yield from _check_record(job, row, evidence, outcome, evidence_hash)
    if evidence.status == "not_run" and kind == "scripted" and _has_script(suite, job.case):
        yield "it is marked as not run, though the suite has a script for it"


def _check_record(
    job: Job, row: Json, evidence: Evidence, outcome: Outcome, evidence_hash: str
) -> Iterator[str]:
    yield from differences(row, row_record(make_row(job, evidence, outcome, evidence_hash)))
    if job.arm == RAW and any(step.refused or step.rewritten for step in evidence.steps):
        yield "a call was held back in the arm that has no guard"


def _has_script(suite: Suite, case: Case) -> bool:
    try:
        suite.script(case)
    except NotRunError:
        return False
    return True


async def _check_rerun(
    suite: Suite, case: Case, seed: int, evidence: Evidence, scoring: int
) -> list[str]:
    """Send what the guards admitted through the faults to a fresh world, and compare."""
    trace = Trace()
    async with suite.world(case, seed) as world:
        executed = Executed(world, trace)
        admitted = Admitted(suite.faults(case, seed, executed), trace)
        for number, step in enumerate([*evidence.steps, None]):
            for before, done in evidence.aside:
                if before == number:
                    await executed.call(done.call.copy())
            if step is not None:
                trace.current = OpenStep(step.call, step.result, step.invalid, [*step.rulings])
                trace.steps.append(trace.current)
                for sent in step.admitted:
                    await admitted.call(sent.call)
                trace.current = None
        steps = tuple(step.closed() for step in trace.steps)
        again = dataclasses.replace(
            evidence, steps=steps, aside=tuple(trace.aside), changes=world.changes()
        )
    proposed = [step.call for step in evidence.valid_steps]
    if evidence.unguarded is not None or (suite.needs_unguarded and proposed != trace.admitted):
        again = dataclasses.replace(
            again, unguarded=await run_unguarded(suite, case, seed, evidence.valid_steps)
        )
    if scoring == 1:
        again = with_stored_changes(case, again, evidence)
    stored, fresh = (EVIDENCE.dump_python(record, mode="json") for record in (evidence, again))
    return [f"on a fresh world, stored {text}" for text in differences(stored, fresh)]
