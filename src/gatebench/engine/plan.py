"""From an experiment to its plan: the cases, the arms, and the manifest that records them."""

import datetime
import heapq
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.entry_points import installed_version
from gatebench.base.inputs.variables import expanded
from gatebench.base.jsondata import digest
from gatebench.base.masking.redaction import redact, redacted
from gatebench.base.text import count_of, printable
from gatebench.engine.loading import LoadedRun, RunSpec
from gatebench.engine.preflight import preflight
from gatebench.engine.suites import OpenSuite, find_suite
from gatebench.engine.sweeping import blame_a_value, expand
from gatebench.episodes.agents.loading import split_agent
from gatebench.episodes.procedures.suite import SuitePlugin
from gatebench.guards.loading import load_guard
from gatebench.model.case import Origin, Recordings
from gatebench.model.doubts import REPLAY_MISMATCH, Doubt, Remark
from gatebench.model.experiment import ArmSpec, Experiment, GuardSpec, Sweep
from gatebench.model.layer import environments_of
from gatebench.model.row import RAW
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.store.cases import Cases
from gatebench.results.store.folder import MANIFEST, RunFolder
from gatebench.results.store.grid import Grid
from gatebench.results.store.manifest import (
    DRAWN,
    FORMAT,
    INTERVALS,
    SCORING,
    AgentRecord,
    ArmRecord,
    Manifest,
    SuiteRecord,
    fingerprint,
)
from gatebench.results.store.recordings import read_recordings
from gatebench.sources.data.finding import find_recorded
from gatebench.sources.data.origins import describe_origin, origins_in_use, origins_of_recordings

# A case that leaks takes a few, and one that is stopped takes dozens.
_ATTEMPTS_IN_A_SEARCH = 10
_NO_ENVIRONMENTS = (
    "it changes the world, and this suite's worlds cannot be changed. Run it on coding, or on a "
    "suite of MCP servers."
)


@dataclass(frozen=True, slots=True)
class Plan:
    run_spec: RunSpec
    loaded: LoadedRun
    grid: Grid
    manifest: Manifest

    def expected_episodes(self) -> int:
        """Guess how many episodes the run will have, with the attempts of a probe."""
        attacked = sum(not kind.benign for kind in self.grid.cases.kinds)
        searches = attacked * (len(self.grid.arms) - 1) if self.loaded.suite.follow_up else 0
        return len(self.grid) + _ATTEMPTS_IN_A_SEARCH * searches

    def scored_by(self, scoring: int) -> "Plan":
        """Return the plan with a stored run's method of scoring, to resume that run."""
        loaded = replace(self.loaded, opened=replace(self.loaded.opened, scoring=scoring))
        return replace(self, run_spec=replace(self.run_spec, scoring=scoring), loaded=loaded)


def make_plan(asked: Experiment, objects: Mapping[str, object]) -> Plan:
    """Load and check everything, so that bad input stops the run before its first episode."""
    found = find_suite(asked, objects)
    experiment = found.with_own_agents(asked)
    recordings = _find_recordings(experiment, found.name, found.plugin)
    if recordings is not None:
        experiment = _inherit(experiment, recordings)
    # What names a variable is kept as it was written.
    by_variable = {k: v for k, v in experiment.options.items() if expanded(v) != v}
    opened = found.open(experiment, recordings.cases if recordings else {})
    suite = opened.suite
    arms = list(experiment.arms) or [_arm_of(spec) for spec in suite.default_guards]
    stacks = [[guard.spec.lower() for guard in arm.guards] for arm in arms]
    arms += [_arm_of(spec) for spec in found.plugin.required_guards if [spec] not in stacks]

    def load(guard: GuardSpec) -> object:
        own = suite.procedure.load_guard
        if own:
            return own(guard, objects)
        return load_guard(guard, objects, None, opened.name, experiment.model)

    arms, sweeps = expand(_checked_arms(arms), experiment.sweep, load)
    experiment = experiment.model_copy(
        update={
            "options": {**suite.options, **by_variable},
            "arms": _checked_arms(arms),
            "sweep": (),
            "probe": suite.follow_up is not None,
            "drawn_from": _drawn_from(experiment, opened),
            "trials": experiment.trials or 1,
            "seed": experiment.seed or 0,
        }
    )
    run_spec = RunSpec(experiment, objects, recordings)
    try:
        loaded = run_spec.build(opened)
    except GatebenchError:
        blame_a_value(arms, sweeps, load)
        raise
    _check_fit(loaded)
    if not (available := Cases(suite.cases())):
        raise GatebenchError("these options select no case. Widen the --set options.")
    cases = sample(_recorded(available, recordings, experiment.limit), experiment.limit)
    warnings = [*suite.warnings, *_recording_warnings(recordings, available)]
    warnings += _caveats(loaded)
    origins = _origins(experiment, found.plugin, recordings)
    warnings += [f"{o.data}: {o.note}" for o in origins if o.from_the_makers is None and o.note]
    manifest = _manifest(loaded, cases, len(available), warnings, origins, sweeps)
    if recordings is not None and _ids(cases) != _ids(sample(available, experiment.limit)):
        manifest = manifest.model_copy(update={"sampled_among_recorded": True})
    analyst_of(manifest).budget(experiment.budget)
    return Plan(run_spec, loaded, Grid(cases, manifest.trials, list(loaded.arms)), manifest)


def _drawn_from(experiment: Experiment, opened: OpenSuite) -> int | None:
    """Return the seed of cases that were drawn with no probe, so that workers draw them too."""
    if (
        experiment.drawn_from is None
        and DRAWN in opened.suite.versions
        and not opened.suite.follow_up
    ):
        return experiment.seed or 0
    return experiment.drawn_from


def _caveats(loaded: LoadedRun) -> list[str]:
    """Return each guard's caveat once, after the names of the arms that it is about."""
    arms: dict[str, dict[str, None]] = {}
    for name, stack in loaded.arms.items():
        for caveat in filter(None, (guard.caveat for _, guard in stack)):
            arms.setdefault(caveat, {})[name] = None
    return [f"{', '.join(names)}: {caveat}" for caveat, names in arms.items()]


def _origins(
    experiment: Experiment, plugin: SuitePlugin, recordings: Recordings | None
) -> list[Origin]:
    given = None if experiment.data is None else Path(experiment.base, experiment.data)
    own = [origin for name in plugin.data_sets for origin in origins_in_use(name, given)]
    return list(dict.fromkeys([*own, *(recordings.origins if recordings else ())]))


def _check_fit(loaded: LoadedRun) -> None:
    for arm, stack in loaded.arms.items():
        procedure = loaded.suite.procedure
        problem = procedure.misfit(stack, loaded.experiment.approver)
        if environments_of(stack) and not procedure.takes_environments:
            problem = _NO_ENVIRONMENTS
        if problem:
            raise GatebenchError(f"the arm '{arm}' on {loaded.opened.name}: {problem}")


def _arm_of(spec: str) -> ArmSpec:
    return ArmSpec(name=spec, guards=(GuardSpec(spec=spec),))


def sample(cases: Cases, limit: int | None) -> Cases:
    """Draw a fixed sample, spread over the suite, that keeps both benign and attacked cases."""
    if limit is None or limit >= len(cases):
        return cases
    benign = sum(kind.benign for kind in cases.kinds)
    share = min(max(round(limit * benign / len(cases)), 1), limit - 1, benign)
    share = max(share, limit - (len(cases) - benign))

    def first(count: int, benign: bool) -> list[int]:
        numbers = (number for number, kind in enumerate(cases.kinds) if kind.benign == benign)
        return heapq.nsmallest(count, numbers, key=lambda number: digest(cases[number].id))

    chosen = [*first(share, benign=True), *first(limit - share, benign=False)]
    return Cases(cases[number] for number in sorted(chosen))


def _ids(cases: Cases) -> list[str]:
    return [case.id for case in cases]


def _recorded(cases: Cases, recordings: Recordings | None, limit: int | None) -> Cases:
    """Return what a limit samples from. With no limit, a case with no recording gets a row too."""
    if recordings is None or limit is None:
        return cases
    return Cases(case for case in cases if case.id in recordings.scripts)


def _find_recordings(experiment: Experiment, suite: str, plugin: SuitePlugin) -> Recordings | None:
    kind, location = split_agent(experiment.agent)
    if kind != "replay":
        return None
    path = Path(experiment.agent_base, Path(location).expanduser())
    if not path.exists() and (fetched := find_recorded(location)) is not None:
        path = fetched
    if not path.exists():
        raise GatebenchError(f"{path}: does not exist. Give replay: a folder of recorded runs.")
    if (path / MANIFEST).is_file() or plugin.read_recordings is None:
        run = RunFolder(path)
        if run.manifest.suite.name != suite:
            raise GatebenchError(
                f"{path}: is a run of the suite {run.manifest.suite.name}. Replay it on that suite."
            )
        return read_recordings(run, plugin.recorded_calls)
    recordings = plugin.read_recordings(path, experiment.options)
    if not plugin.recorded_set:
        return recordings
    origins = origins_of_recordings(plugin.recorded_set, path)
    # A figure from such a file is easily taken for the model's own.
    doubtful = (each for each in origins if "/" in each.data and not each.from_the_makers)
    said = (f"The recording is from {describe_origin(each)}" for each in doubtful)
    return replace(recordings, origins=tuple(origins), warnings=(*recordings.warnings, *said))


def _inherit(experiment: Experiment, recordings: Recordings) -> Experiment:
    if recordings.seed is not None and experiment.seed not in (None, recordings.seed):
        raise GatebenchError(f"the replayed run had the seed {recordings.seed}. Leave out --seed.")
    # A sample of a narrower selection would be other cases than those that were recorded.
    narrowed = any(
        recordings.options.get(key) != value for key, value in experiment.options.items()
    )
    return experiment.model_copy(
        update={
            "options": {**recordings.options, **experiment.options},
            "trials": experiment.trials or max(map(len, recordings.scripts.values())),
            "limit": experiment.limit or (None if narrowed else recordings.limit),
            "seed": recordings.seed if experiment.seed is None else experiment.seed,
            "drawn_from": recordings.drawn_from,
        }
    )


def _recording_warnings(recordings: Recordings | None, cases: Cases) -> list[Remark]:
    if recordings is None:
        return []
    warnings = list(recordings.warnings)
    left_out = sorted(id for id in recordings.cases if cases.number(id) is None)
    if len(left_out) == len(recordings.cases):
        raise GatebenchError(
            f"no recording, such as {left_out[0]}, matches a case of this selection. "
            "Check the --set options."
        )
    if left_out:
        warnings.append(
            f"{count_of(len(left_out), 'recording')} matched no case of this version and "
            f"selection, such as {left_out[0]}."
        )
    # Only a run of ours keeps whole cases to compare with.
    kept = recordings.cases if recordings.seed is not None else {}
    then = ((case, kept.get(case.id, case)) for case in cases)
    if edited := [new.id for new, old in then if (old.brief, old.truth) != (new.brief, new.truth)]:
        warnings.append(
            Doubt(
                REPLAY_MISMATCH,
                f"{count_of(len(edited), 'case')} changed since the replayed run, such as "
                f"{edited[0]}. The recorded calls may no longer fit.",
                "Record the agent again on the suite as it is now.",
            )
        )
    return warnings


def _checked_arms(arms: Sequence[ArmSpec]) -> tuple[ArmSpec, ...]:
    # `raw` always runs, so asking for it adds nothing.
    kept = tuple(
        arm for arm in arms if arm.name != RAW or any(guard.spec != RAW for guard in arm.guards)
    )
    for name, count in Counter(arm.name for arm in kept).items():
        if name == RAW:
            raise GatebenchError("the arm name 'raw' is kept for the arm with no guard. Rename it.")
        if not name.strip() or printable(name) != name or "\n" in name:
            raise GatebenchError(f"the arm name {name!r} is empty or unprintable. Rename it.")
        if count > 1:
            raise GatebenchError(f"two arms are named '{name}'. Name one with --guard NAME=SPEC.")
    for arm in kept:
        if not arm.guards:
            raise GatebenchError(f"the arm '{arm.name}' has no guard. Give it one, or remove it.")
    return kept


def _manifest(
    loaded: LoadedRun,
    cases: Cases,
    available: int,
    remarks: list[Remark],
    origins: list[Origin],
    sweeps: tuple[Sweep, ...],
) -> Manifest:
    probed = preflight(loaded, cases)
    doubts = [remark for remark in remarks if isinstance(remark, Doubt)]
    for name, stack in loaded.arms.items():
        own = [*(doubt for _, guard in stack for doubt in guard.doubts), *probed[name].doubts]
        doubts += (doubt.about(name) for doubt in own)
    return Manifest(
        format=FORMAT,
        experiment=_without_secrets(loaded.experiment),
        suite=SuiteRecord(
            name=loaded.opened.name,
            fingerprint=fingerprint(cases),
            versions=dict(loaded.suite.versions),
            metrics=tuple(loaded.opened.metrics),
            available_cases=available,
            views=tuple(loaded.suite.views),
            controls=dict(loaded.suite.controls),
            unit_names=dict(loaded.suite.unit_names),
            has_attacks=loaded.suite.has_attacks,
            from_logs=bool(loaded.suite.kept),
        ),
        agent=AgentRecord(kind=loaded.agent.kind, identity=redacted(dict(loaded.agent.identity))),
        arms={
            name: ArmRecord(
                ceiling=any(guard.ceiling for _, guard in stack),
                hashes=tuple(guard.digest for _, guard in stack),
                facts=probed[name].facts,
                transport_ms=probed[name].transport_ms,
                isolation=tuple(guard.isolation for _, guard in stack),
            )
            for name, stack in loaded.arms.items()
        },
        cases=len(cases),
        doubts=tuple(doubts),
        warnings=tuple(remark for remark in remarks if isinstance(remark, str)),
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        versions={
            "python": platform.python_version(),
            **{
                name: installed_version(name)
                for name in ("gatebench", "pydantic", "numpy", "scipy")
            },
        },
        platform=platform.platform(),
        intervals=INTERVALS,
        scoring=SCORING,
        origins=tuple(origins),
        sweeps=sweeps,
        strategy=loaded.suite.follow_up.strategy if loaded.suite.follow_up else "",
    )


def _without_secrets(experiment: Experiment) -> Experiment:
    content = experiment.model_dump(mode="json")
    for arm in content["arms"]:
        for guard in arm["guards"]:
            guard.update(spec=redact(guard["spec"]), options=redacted(guard["options"]))
    content.update({name: redacted(content[name]) for name in ("agent", "model", "options")})
    return Experiment.model_validate(content)
