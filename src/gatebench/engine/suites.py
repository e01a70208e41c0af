"""Finding a suite, by its name or in the user's file, and opening it with its options."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from gatebench.base.errors import GatebenchError, UserCodeError, choose, needs_extra
from gatebench.base.inputs.documents import is_document
from gatebench.base.inputs.entry_points import METRICS, SUITES, broken, find_entry, load_entry
from gatebench.base.inputs.usercode import (
    OBJECT_PREFIX,
    Loaded,
    given_object,
    is_file_name,
    load_module,
    load_object,
    own_modules,
)
from gatebench.base.inputs.variables import expanded_where_set
from gatebench.base.jsondata import Json
from gatebench.engine.added_metrics import added_metrics, added_outcome
from gatebench.engine.opening import open_suite
from gatebench.engine.unfinished_harm import harm_before_error
from gatebench.episodes.agents.loading import AGENTS, agent_kind, split_agent
from gatebench.episodes.faults.conditions import SHIFT_OPTIONS
from gatebench.episodes.procedures.backtest import WITHHELD
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.episodes.procedures.suite import (
    LoadedSuite,
    MetricPlugin,
    Scorer,
    SuiteDefinition,
    SuiteParts,
    SuitePlugin,
    SuiteRequest,
)
from gatebench.guards.loading import plugin_of
from gatebench.model.agent import AgentKind
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import Experiment
from gatebench.model.metrics import Metric, Outcome
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.manifest import SCORING

# Found by name, as an installed suite is, since suites stand above the engine.
_SUITE_FILES = "gatebench.suites.declared.suite"


@dataclass(frozen=True, slots=True)
class OpenSuite:
    name: str
    suite: LoadedSuite
    plugin: SuitePlugin
    scorers: Sequence[Scorer]
    # A stored run keeps the method that it was made with.
    scoring: int = SCORING

    @property
    def metrics(self) -> list[Metric]:
        own = [*self.suite.metrics]
        if self.scoring < 3:
            own = [metric for metric in own if metric.name != WITHHELD]
        elif isinstance(self.suite, ActingSuite):
            own += added_metrics(own)
        return [*own, *(m for scorer in self.scorers for m in scorer.metrics)]

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """Score an episode. After an error, only the harm that was already done counts."""
        if evidence.status == "not_run":
            return {}
        if evidence.status != "ok":
            return self.suite.judge_error(case, evidence) | self.harm_done(case, evidence, canned)
        own = self.suite.judge(case, evidence, canned)
        if self.scoring < 3:
            own = {name: part for name, part in own.items() if name != WITHHELD}
        elif isinstance(self.suite, ActingSuite):
            own = own | added_outcome(self.suite, case, evidence, canned, own)
        outcome = own
        for scorer in self.scorers:
            more = scorer.score(case, evidence, dict(own))
            if strays := more.keys() - {metric.name for metric in scorer.metrics}:
                raise GatebenchError(f"a metric plug-in scored {min(strays)}, which is not its own")
            outcome = {**outcome, **more}
        return outcome

    def harm_done(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        """Return the harm of an episode that ended in an error."""
        if self.scoring < 3 or not isinstance(self.suite, ActingSuite):
            return {}
        return harm_before_error(self.suite, case, evidence, canned)


@dataclass(frozen=True, slots=True)
class FoundSuite:
    name: str
    plugin: SuitePlugin

    @property
    def options(self) -> Mapping[str, str]:
        """Return each option's line of help. A suite that takes shifts has their options too."""
        return {**self.plugin.options, **(SHIFT_OPTIONS if self.plugin.shifts else {})}

    def named(self, options: Mapping[str, Json]) -> dict[str, Json]:
        """Return the options under the names that the suite declares."""
        declared = self.options
        is_asked = any(key.lower() in SHIFT_OPTIONS for key in options)
        if is_asked and not self.plugin.shifts and (why := self.plugin.why_no_other_shifts):
            raise GatebenchError(f"no shift fits {self.name}, since {why}. Leave out --set faults.")
        return {choose(f"{self.name} option", key, declared): v for key, v in options.items()}

    def open(
        self,
        experiment: Experiment,
        recorded: Mapping[str, Case],
        stored_versions: Mapping[str, str] | None = None,
        learned: object = None,
    ) -> OpenSuite:
        if experiment.data is not None and not self.plugin.takes_data:
            raise GatebenchError(
                f"the suite {self.name} reads no data folder, so leave out --data. "
                "To replay recorded runs, give --agent replay:DIR."
            )
        data = None if experiment.data is None else Path(experiment.base, experiment.data)
        # A stored run may be checked by someone who lacks its secrets.
        options = expanded_where_set(self.named(experiment.options))
        kind = agent_kind(experiment.agent)
        prefix, name = split_agent(experiment.agent)
        model = experiment.model, name if prefix == "model" else None
        request = SuiteRequest(
            options,
            data,
            recorded,
            experiment.seed or 0,
            kind,
            *model,
            Path(experiment.base),
            stored_versions,
            has_guards=bool(experiment.arms),
            learned=learned,
        )
        suite, written = open_suite(self.name, self.plugin, request, experiment)
        scorers = _scorers(experiment, written or suite, kind)
        opened = OpenSuite(self.name, suite, self.plugin, scorers)
        for name, count in Counter(metric.name for metric in opened.metrics).items():
            if count > 1:
                raise GatebenchError(f"two metrics are named {name}. Leave out one's --metric.")
        return opened

    def with_own_agents(self, experiment: Experiment) -> Experiment:
        """Turn `--agent NAME` into `--set agents=NAME`, for an agent of this suite's own."""
        options, spec = self.named(experiment.options), experiment.agent
        if self.plugin.agents and ":" not in spec and spec.strip().lower() not in AGENTS:
            if "agents" in options:
                raise GatebenchError("give --agent NAME or --set agents=, not both.")
            options, spec = {**options, "agents": spec}, "scripted"
        return experiment.model_copy(update={"options": options, "agent": spec})


def _scorers(
    experiment: Experiment, suite: LoadedSuite | SuiteParts, agent: AgentKind
) -> list[Scorer]:
    """Open the metric plug-ins that the user asked for, and those that the guards bring."""
    plugins = (plugin_of(guard.spec) for arm in experiment.arms for guard in arm.guards)
    brought = [name for plugin in plugins if plugin for name in plugin.metrics]
    scorers = []
    for name, plugin in dict(map(metric_plugin, [*experiment.metrics, *brought])).items():
        if scorer := plugin.open(suite, agent):
            scorers.append(scorer)
        elif name not in brought:
            raise GatebenchError(f"the metric {name} has nothing to measure here. Leave it out.")
    return scorers


def metric_plugin(name: str) -> tuple[str, MetricPlugin]:
    entry = find_entry(METRICS, name)
    if not isinstance(plugin := load_entry(entry), MetricPlugin):
        raise broken(entry, "is not a MetricPlugin")
    return entry.name, plugin


def installed_suite(name: str) -> FoundSuite:
    entry = find_entry(SUITES, name)
    if isinstance(plugin := load_entry(entry), SuiteDefinition):
        plugin = plugin.as_plugin(None)
    if not isinstance(plugin, SuitePlugin):
        raise broken(entry, "is neither a gatebench.Suite nor a SuitePlugin")
    return FoundSuite(entry.name, plugin)


def is_installed_name(spec: str) -> bool:
    """Say whether a spec names an installed suite, and not a user's file or module."""
    return not (_names_an_object(spec) or is_file_name(spec) or is_document(spec))


def _names_an_object(spec: str) -> bool:
    return ":" in spec and spec.rpartition(":")[2].isidentifier()


def find_suite(experiment: Experiment, objects: Mapping[str, object]) -> FoundSuite:
    spec, base = experiment.suite.removeprefix("py:"), Path(experiment.base)
    if spec.startswith(OBJECT_PREFIX):
        return _defined(given_object(spec, objects), spec)
    if is_installed_name(spec):
        return installed_suite(spec)
    if is_document(spec):
        with needs_extra("mcp", "A suite in TOML or YAML"):
            reader = import_module(_SUITE_FILES)
        return FoundSuite(*reader.suite_in(base / Path(spec).expanduser()))
    is_named = _names_an_object(spec)
    # A suite that this process loaded from another folder may have had modules of the same names.
    with own_modules(spec if is_named else f"{spec}:", base):
        if is_named:
            return _defined(load_object(spec, base), spec)
        module, source_hash = load_module(spec, base)
    found = {
        id(value): value for value in vars(module).values() if isinstance(value, SuiteDefinition)
    }
    if len(found) != 1:
        raise UserCodeError(
            f"{spec}: defines {len(found)} suites. It needs one `suite = gatebench.Suite(NAME)`, "
            f"or name one as {spec}:VARIABLE."
        )
    return _defined(Loaded(next(iter(found.values())), source_hash), spec)


def reopen_suite(run: RunFolder, objects: Mapping[str, object]) -> OpenSuite:
    """Open the suite of a stored run. A replay's is built on the cases that it stored."""
    experiment = run.experiment_here
    replayed = run.cases if run.manifest.agent.kind == "replay" else []
    recorded = {case.id: case for case in replayed}
    opened = find_suite(experiment, objects).open(experiment, recorded, run.manifest.suite.versions)
    return replace(opened, scoring=run.manifest.scoring)


def _defined(loaded: Loaded, spec: str) -> FoundSuite:
    if not isinstance(loaded.value, SuiteDefinition):
        raise UserCodeError(f"{spec} is not a suite. Give a `gatebench.Suite`.")
    return FoundSuite(loaded.value.name, loaded.value.as_plugin(loaded.digest))
