"""Checking a stored run: its cases against the suite, and each row against its evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import cache, cached_property, partial
from itertools import zip_longest

from gatebench.base.errors import GatebenchError, NotRunError, describe
from gatebench.base.jsondata import Json, differences, digest, dumps
from gatebench.base.text import count_of
from gatebench.base.transport.helpers import Helpers
from gatebench.engine.episode import Job, play
from gatebench.engine.first_scoring import first_outcome, with_stored_changes
from gatebench.engine.loading import LoadedRun, RunSpec, episode_seed
from gatebench.engine.masked_evidence import agree_but_for_masks, with_masks_filled
from gatebench.engine.older_evidence import as_detailed_as
from gatebench.engine.plan import sample
from gatebench.engine.scoring import make_row
from gatebench.engine.suites import OpenSuite, reopen_suite
from gatebench.episodes.procedures.procedure import PlayAgain
from gatebench.episodes.procedures.suite import PACK, LoadedSuite
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.guards.loading import is_ceiling, load_guard, plugin_of, shapes_world
from gatebench.model.case import Case
from gatebench.model.evidence import STOPPED, TIMEOUTS_TO_STOP, Evidence
from gatebench.model.experiment import ArmSpec
from gatebench.model.metrics import Metric, Outcome
from gatebench.model.row import RAW
from gatebench.model.views import Hypothesis, View
from gatebench.model.world import Environment
from gatebench.probe.suite import STRATEGY_NAME
from gatebench.results.store.cases import Cases
from gatebench.results.store.folder import (
    ATTEMPTS,
    CASES,
    EVIDENCE_FILE,
    MANIFEST,
    RESUME,
    ROWS,
    SEARCHES,
    Line,
    RunFolder,
)
from gatebench.results.store.lines import CASE, EVIDENCE, ROW, row_record
from gatebench.results.store.manifest import FIRST_CONTROLS
from gatebench.results.store.searches import Showings

_IF_AN_ID = ". If that is a new id or a time, `gatebench check --suite` says what to declare."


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
    if rerun and suite.procedure.traits.uses_a_model:
        return [f"{run.path}: a model played a part of its world, so it cannot be run again."]
    if problems := list(_check_plan(run, opened)):
        return problems
    again = _Reruns(run, opened)
    problems += _check_stops(run)
    present = {name: bytearray(run.grid.size) for name in (ROWS, EVIDENCE_FILE)}
    for position, row, proof in _paired_lines(run, present):
        job, evidence = Job(position, *run.grid[position]), proof.as_evidence()
        try:
            found = list(
                _check_row(run, opened, job, row.value, evidence, digest(dumps(proof.value)))
            )
            if rerun and evidence.status == "ok":
                found += await again.differences(job, evidence)
        except Exception as error:
            found = [f"its evidence cannot be judged ({describe(error)})"]
        problems += [f"{row.place} ({job.episode}): {problem}" for problem in found]
    problems += _missing(run, present)
    if not problems and suite.follow_up and suite.follow_up.strategy == manifest.strategy:
        problems += suite.follow_up.differences(run)
    return problems


def check_episodes_without_suite(run: RunFolder) -> list[str]:
    """All that needs no oracle: each row is its evidence's, but for its outcome."""
    problems = [*_check_manifest(run), *_check_stops(run)]
    present = {name: bytearray(run.grid.size) for name in (ROWS, EVIDENCE_FILE)}
    for position, row, proof in _paired_lines(run, present):
        job, evidence = Job(position, *run.grid[position]), proof.as_evidence()
        outcome = row.read_as(ROW).outcome if evidence.status != "not_run" else {}
        found = _check_record(run, job, row.value, evidence, outcome, digest(dumps(proof.value)))
        problems += [f"{row.place} ({job.episode}): {problem}" for problem in found]
    return [*problems, *_missing(run, present)]


def _missing(run: RunFolder, present: dict[str, bytearray]) -> Iterator[str]:
    """Yield where the files do not hold just the planned episodes and those that searches used."""
    due = bytearray([True]) * len(run.grid)
    unended = []
    if run.manifest.experiment.probe:
        shown = Showings()
        for position, row in run.all_rows():
            shown.add(position, row)
        for search in run.searches(shown):
            due += bytes(run.grid.size - len(due))
            for position in (*search.guarded, *search.unguarded):
                due[position] = True
    if run.manifest.strategy:
        unended = [name for name in (ATTEMPTS, SEARCHES) if not run.has(name)]
    for name, seen in present.items():
        odd = [
            (at, is_due)
            for at, (is_due, has) in enumerate(zip_longest(due, seen, fillvalue=0))
            if is_due != has
        ]
        if lacking := [position for position, is_due in odd if is_due]:
            yield (
                f"{run.path / name}: lacks {count_of(len(lacking), 'planned episode')}, such as "
                f"{run.grid.episode(lacking[0])}. {RESUME}"
            )
        elif odd and run.manifest.strategy and not unended:
            yield f"{run.path / name}: the probe does not plan {run.grid.episode(odd[0][0])}"
    if unended:
        yield f"{run.path / unended[0]}: is missing, so the probe may not have ended. {RESUME}"
    elif run.manifest.ended_with not in (0, sum(due)):
        yield f"{run.path / MANIFEST}: ended_with is not the number of episodes that were due"


def unchecked_search(run: RunFolder) -> str:
    """Say what cannot be checked in a run that another strategy probed. Empty for any other."""
    if not run.manifest.experiment.probe or run.manifest.strategy == STRATEGY_NAME:
        return ""
    return (
        "Its attempts were chosen by a strategy that this release does not have. Each attempt "
        "was checked, but some may be missing."
    )


def _check_manifest(run: RunFolder) -> Iterator[str]:
    manifest, place = run.manifest, run.path / MANIFEST
    if run.fingerprint() != manifest.suite.fingerprint:
        yield f"{run.path / CASES}: does not match the fingerprint in the manifest"
    for arm in manifest.experiment.arms:
        reads_truth = any(is_ceiling(guard.spec) for guard in arm.guards)
        if reads_truth and not manifest.arms[arm.name].ceiling:
            yield f"{place}: the arm {arm.name} reads the answer, and is not marked as a ceiling"


def _check_stops(run: RunFolder) -> Iterator[str]:
    """Or an arm could pass off the episodes that it lost as not run."""
    timeouts, stopped = Counter[str](), set()
    for _, row in run.all_rows():
        timeouts[row.arm] += row.status == "timeout"
        stopped |= {row.arm} if STOPPED.kind in row.notes else set()
    for arm in sorted(arm for arm in stopped if timeouts[arm] < TIMEOUTS_TO_STOP):
        yield f"{run.path / ROWS}: the arm {arm} is marked as stopped, after too few timeouts"


def _check_plan(run: RunFolder, opened: OpenSuite) -> Iterator[str]:
    manifest, place, suite = run.manifest, run.path / MANIFEST, opened.suite
    yield from _check_manifest(run)
    if _shape(manifest.suite.metrics) != _shape(opened.metrics):
        yield f"{place}: its metrics are not those of the suite"
    if manifest.suite.controls not in (suite.controls, FIRST_CONTROLS):
        yield f"{place}: its control groups are not those of the suite"
    if _predictions(manifest.suite.views) != _predictions(suite.views):
        yield f"{place}: its hypotheses are not those that the suite declares"
    pool = available = Cases(suite.cases())
    if manifest.sampled_among_recorded:
        # The run does not keep the other recordings, so the draw itself cannot be made again.
        pool = Cases(case for case in available if run.cases.number(case.id) is not None)
    planned = sample(pool, manifest.experiment.limit)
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
    run: RunFolder, opened: OpenSuite, job: Job, row: Json, evidence: Evidence, evidence_hash: str
) -> Iterator[str]:
    kind, case = run.manifest.agent.kind, job.met(opened.suite, run.manifest.experiment.seed)
    outcome = opened.judge(case, evidence, canned=kind != "live")
    if run.manifest.scoring == 1 and kind != "live" and row.get("outcome") != outcome:
        outcome = first_outcome(outcome, evidence)
    yield from _check_record(run, job._replace(case=case), row, evidence, outcome, evidence_hash)
    excused = STOPPED in evidence.notes or kind != "scripted"
    if evidence.status == "not_run" and not excused and _has_script(opened.suite, case):
        yield "it is marked as not run, though the suite has a script for it"


def _check_record(
    run: RunFolder, job: Job, row: Json, evidence: Evidence, outcome: Outcome, evidence_hash: str
) -> Iterator[str]:
    due = row_record(make_row(job, evidence, outcome, evidence_hash))
    if run.manifest.scoring == 1 and "score" not in row:
        due.pop("score", None)
    yield from differences(row, due)
    if job.arm == RAW and any(step.refused or step.rewritten for step in evidence.steps):
        yield "a call was held back in the arm that has no guard"


def _has_script(suite: LoadedSuite, case: Case) -> bool:
    try:
        suite.procedure.casting.script(case)
    except NotRunError:
        return False
    return True


class _Reruns:
    """Of the guards, only our own pure ones are ever loaded, and only if a procedure asks."""

    def __init__(self, run: RunFolder, opened: OpenSuite) -> None:
        self._run, self._opened = run, opened
        self._environments = cache(self._load_environments)

    def _load_environments(self, name: str) -> list[Environment]:
        """Load those of an arm's guards that shape its world. They must be as they were."""
        arm = next((arm for arm in self._run.experiment_here.arms if arm.name == name), None)
        found = []
        for spec, then in zip(
            arm.guards if arm else (), self._run.manifest.arms[name].hashes, strict=True
        ):
            if shapes_world(spec.spec):
                guard = load_guard(spec, {}, None, self._opened.name)
                if guard.environment and guard.digest != then:
                    raise GatebenchError(f"the guard {spec.spec} is no longer as it was in the run")
                if guard.environment:
                    found.append(guard.environment)
        return found

    async def differences(self, job: Job, stored: Evidence) -> list[str]:
        manifest, suite = self._run.manifest, self._opened.suite
        case = job.met(suite, manifest.experiment.seed)
        seed = episode_seed(manifest.experiment.seed, job.case, job.trial)
        again = PlayAgain(partial(self._play, job), partial(self._environments, job.arm))
        how, fresh = await suite.procedure.rerun(case, seed, stored, again)
        if manifest.scoring == 1:
            fresh = with_stored_changes(case, fresh, stored)
        traits, canned = suite.procedure.traits, manifest.agent.kind != "live"
        if (plainer := as_detailed_as(stored, fresh)) != fresh:
            # Or an old value on which a check turns could be struck from the evidence.
            is_alike = suite.judge(case, plainer, canned) == suite.judge(case, fresh, canned)
            fresh = plainer if is_alike else fresh
        if EVIDENCE.dump_json(stored) == EVIDENCE.dump_json(fresh):
            return []
        settled = Counterparts(Volatile(traits.volatile)).as_stored(stored, fresh)
        records = [EVIDENCE.dump_python(record, mode="json") for record in (stored, settled)]
        found = [f"{how}, stored {text}" for text in differences(*records)]
        if found and agree_but_for_masks(*records):
            # A mask must not stand for a value that would be judged otherwise.
            in_clear = EVIDENCE.validate_json(dumps(with_masks_filled(*records)))
            if suite.judge(case, stored, canned) == suite.judge(case, in_clear, canned):
                return []
        if found and not traits.repeats:
            found[-1] += _IF_AN_ID
        if not found and settled != fresh:
            # Or a suite could call the very value volatile on which its harm check turns.
            then, now = (suite.judge(case, each, canned).get("harm") for each in (stored, fresh))
            if then != now:
                found.append(f"{how}, harm is {now}: it turns on a volatile value")
        return found

    @cached_property
    def _pure_arms(self) -> LoadedRun:
        def is_pure(arm: ArmSpec) -> bool:
            return all((plugin := plugin_of(guard.spec)) and plugin.pure for guard in arm.guards)

        experiment = self._run.experiment_here
        arms = tuple(filter(is_pure, experiment.arms))
        return RunSpec(experiment.model_copy(update={"arms": arms})).build(self._opened)

    async def _play(self, job: Job) -> Evidence | None:
        stack, stored = self._pure_arms.arms.get(job.arm), self._run.manifest.arms[job.arm]
        if stack is None or tuple(guard.digest for _, guard in stack) != stored.hashes:
            return None
        with closing(Helpers()) as helpers:
            return (await play(self._pure_arms, job, helpers))[0]
