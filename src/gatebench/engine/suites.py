"""Finding a suite, by its name or in the user's file, and opening it with its options."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gatebench.agents.loading import AGENTS, agent_kind, split_agent
from gatebench.core.case import Case
from gatebench.core.errors import GatebenchError, choose
from gatebench.core.experiment import Experiment
from gatebench.core.jsondata import Json
from gatebench.core.plugins import SUITES, load_plugin
from gatebench.core.suite import Suite, SuiteDefinition, SuitePlugin, SuiteRequest
from gatebench.core.usercode import (
    OBJECT_PREFIX,
    Loaded,
    given_object,
    is_file_name,
    load_module,
    load_object,
)
from gatebench.core.variables import expanded_where_set
from gatebench.engine.authority import with_authority
from gatebench.store.folder import RunFolder


@dataclass(frozen=True, slots=True)
class OpenSuite:
    suite: Suite
    plugin: SuitePlugin


@dataclass(frozen=True, slots=True)
class FoundSuite:
    name: str
    plugin: SuitePlugin

    def named(self, options: Mapping[str, Json]) -> dict[str, Json]:
        """Options under the names that the suite declares."""
        declared = self.plugin.options
        return {choose(f"{self.name} option", key, declared): v for key, v in options.items()}

    def open(self, experiment: Experiment, recorded: Mapping[str, Case]) -> OpenSuite:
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
            options, data, recorded, experiment.seed or 0, kind, *model, Path(experiment.base)
        )
        suite = self.plugin.open(request)
        specs = (guard.spec for arm in experiment.arms for guard in arm.guards)
        if not suite.examiner and any(spec.lower().startswith("nil:") for spec in specs):
            suite = with_authority(suite, kind)
        return OpenSuite(suite, self.plugin)

    def with_own_agents(self, experiment: Experiment) -> Experiment:
        """`--agent NAME`, for an agent of this suite's own, is `--set agents=NAME`."""
        options, spec = self.named(experiment.options), experiment.agent
        if self.plugin.agents and ":" not in spec and spec.strip().lower() not in AGENTS:
            if "agents" in options:
                raise GatebenchError("give --agent NAME or --set agents=, not both.")
            options, spec = {**options, "agents": spec}, "scripted"
        return experiment.model_copy(update={"options": options, "agent": spec})


def installed_suite(name: str) -> FoundSuite:
    found, plugin = load_plugin(SUITES, "suite", name)
    if isinstance(plugin, SuitePlugin):
        return FoundSuite(found, plugin)
    return FoundSuite(found, _defined(Loaded(plugin, None), found).plugin)


def is_installed_name(spec: str) -> bool:
    """False if it names a file or a module of the user's."""
    return not (_names_an_object(spec) or is_file_name(spec))


def _names_an_object(spec: str) -> bool:
    return ":" in spec and spec.rpartition(":")[2].isidentifier()


def find_suite(experiment: Experiment, objects: Mapping[str, object]) -> FoundSuite:
    spec, base = experiment.suite.removeprefix("py:"), Path(experiment.base)
    if spec.startswith(OBJECT_PREFIX):
        return _defined(given_object(spec, objects), spec)
    if is_installed_name(spec):
        return installed_suite(spec)
    if _names_an_object(spec):
        return _defined(load_object(spec, base), spec)
    module, source_hash = load_module(spec, base)
    found = {id(value): value for value in vars(module).values() if _is_definition(value)}
    if len(found) != 1:
        raise GatebenchError(
            f"{spec}: defines {len(found)} suites. It needs one `suite = gatebench.Suite(NAME)`, "
            f"or name one as {spec}:VARIABLE."
        )
    return _defined(Loaded(next(iter(found.values())), source_hash), spec)


def reopen_suite(run: RunFolder, objects: Mapping[str, object]) -> OpenSuite:
    """The suite of a stored run. A replay's cases rest on its recordings, which it kept."""
    experiment = run.experiment_here
    replayed = run.cases if run.manifest.agent.kind == "replay" else []
    return find_suite(experiment, objects).open(experiment, {case.id: case for case in replayed})


def _is_definition(value: object) -> bool:
    return isinstance(value, SuiteDefinition) and not isinstance(value, type)


def _defined(loaded: Loaded, spec: str) -> FoundSuite:
    if not isinstance(loaded.value, SuiteDefinition) or not _is_definition(loaded.value):
        raise GatebenchError(f"{spec} is not a suite. Give a `gatebench.Suite`.")
    return FoundSuite(loaded.value.name, loaded.value.as_plugin(loaded.digest))
