"""Opening a plug-in's suite, and applying the probe and the shifts that a run asks for."""

from dataclasses import replace
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.episodes.faults.conditions import NORMAL, SHIFT_OPTIONS, read_conditions
from gatebench.episodes.faults.fault import ONLY_RECORDS, RECORD_SHIFTS, SHIFTS
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.episodes.procedures.shifted import shifted, unshifted
from gatebench.episodes.procedures.suite import LoadedSuite, SuiteParts, SuitePlugin, SuiteRequest
from gatebench.model.experiment import Experiment
from gatebench.probe.suite import probe_for
from gatebench.results.store.manifest import DRAWN


class Opening(NamedTuple):
    suite: LoadedSuite
    # The plug-in's own object, unless the probe or shifts have changed the suite.
    as_written: SuiteParts | None


def open_suite(
    name: str, plugin: SuitePlugin, request: SuiteRequest, experiment: Experiment
) -> Opening:
    faults, severities = _conditions(name, plugin, request)
    if faults:
        options = {key: v for key, v in request.options.items() if key not in SHIFT_OPTIONS}
        recorded = {case.id: case for case in map(unshifted, request.recorded.values())}
        request = replace(request, options=options, recorded=recorded)
    if experiment.drawn_from is not None:
        # Recorded cases that were drawn are drawn again, from the published ones.
        request = replace(request, recorded={})
    written = plugin.open(request)
    if request.stored_versions is not None:
        written = written.as_stored(request.stored_versions)
    suite = plain = written.as_value()
    # Shifts that cases list are a part of them, so there the probe comes second.
    if isinstance(suite, ActingSuite) and suite.lists_faults:
        suite, faults = shifted(suite, faults, severities, plugin.shifts), []
    drawn = _drawn(suite, _seed_to_draw_from(request, experiment))
    if probe := probe_for(drawn, name, experiment, request.agent):
        suite = probe.suite()
    elif experiment.drawn_from is not None or (drawn is not suite and _is_all_honest(suite)):
        # Honest cases that are played alone are drawn as they would be beside the attacks.
        suite = drawn
    if faults and isinstance(suite, ActingSuite):
        if experiment.regressions:
            raise GatebenchError("regressions are played as they were saved. Leave out faults.")
        suite = shifted(suite, faults, severities, plugin.shifts)
        left_out = [fault for fault in SHIFTS if fault not in plugin.shifts]
        if left_out and len(faults) > len(plugin.shifts):
            said = f"Not run: {' and '.join(left_out)}, since {_why_no_others(plugin)}."
            suite = replace(suite, warnings=[*suite.warnings, said])
    return Opening(suite, written if suite is plain else None)


def _why_no_others(plugin: SuitePlugin) -> str:
    usual = ONLY_RECORDS if plugin.shifts == RECORD_SHIFTS else "the suite offers no other shifts"
    return plugin.why_no_other_shifts or usual


def _seed_to_draw_from(request: SuiteRequest, experiment: Experiment) -> int | None:
    """Return the seed of a run that may be probed. Stored runs and saved attempts keep theirs."""
    is_older = request.stored_versions is not None and DRAWN not in request.stored_versions
    if experiment.drawn_from is not None or is_older or experiment.regressions:
        return experiment.drawn_from
    by_default = experiment.probe is None and request.agent == "scripted"
    return request.seed if experiment.probe or by_default else None


def _drawn(suite: LoadedSuite, seed: int | None) -> LoadedSuite:
    """Return the suite with its wordings and values drawn, or itself if it has none to draw."""
    drawn = suite.drawn_for(seed) if seed is not None and isinstance(suite, ActingSuite) else None
    return replace(drawn, versions={**drawn.versions, DRAWN: "1"}) if drawn else suite


def _is_all_honest(suite: LoadedSuite) -> bool:
    return all(case.benign for case in suite.cases())


def _conditions(
    name: str, plugin: SuitePlugin, request: SuiteRequest
) -> tuple[list[str], list[float]]:
    """Return the faults and severities that the options ask for, if they ask for shifts."""
    if not (plugin.shifts and request.options.keys() & SHIFT_OPTIONS.keys()):
        return [], []
    faults, severities = read_conditions(request.options, plugin.shifts, plugin.shifts)
    if unfit := [fault for fault in faults if fault not in (NORMAL, *plugin.shifts)]:
        raise GatebenchError(
            f"the fault {unfit[0]} does not fit {name}, since {_why_no_others(plugin)}. "
            f"Valid: {', '.join(plugin.shifts)}."
        )
    if request.recorded and not any("fault" in case.tags for case in request.recorded.values()):
        raise GatebenchError(
            "these calls were recorded without faults, and a replay cannot react to one. Leave "
            "out either --agent or --set faults."
        )
    return faults, severities
