"""The user's tools: each one's schema, roles and honest calls."""

from collections import defaultdict
from dataclasses import dataclass, replace

from gatebench.base.errors import unknown
from gatebench.base.jsondata import Json
from gatebench.base.schemas import schema_of
from gatebench.model.tools import ToolSpec
from gatebench.suites.logs.fields import has_failed
from gatebench.suites.logs.records import Recorded, Tool
from gatebench.suites.logs.roles import WRITES, Roles, roles_of
from gatebench.suites.logs.sampling import Sample
from gatebench.suites.logs.schemas import Described, inferred_schema, self_contained
from gatebench.suites.logs.tools_file import Given

_CALLS_READ = 40


@dataclass(frozen=True, slots=True)
class Known:
    """All that is known of one tool."""

    tool: Tool
    roles: Roles
    # Its calls in the logs, those that worked first.
    calls: list[Recorded]

    @property
    def name(self) -> str:
        return self.tool.name

    def misfit(self, args: Json) -> str:
        """Say why these arguments do not fit the tool's schema, or return nothing if they do."""
        return str(next(iter(schema_of(self.tool.parameters).misfits(args)), ""))


def toolbox_of(sample: Sample, given: Given) -> dict[str, Known]:
    """Join what the logs and the user say of each tool. The user's word comes first."""
    calls = defaultdict(list, {name: [*some] for name, some in sample.examples.items()})
    for trace in sample.traces.values():
        for done in trace.calls:
            calls[done.tool].append(done)
    described = {name: Described(ToolSpec(name, "", {})) for name in calls}
    for name, spec in sample.described.items():
        claim = ("reads", "the log says that it only reads") if spec.read_only else ()
        described[name] = Described(spec, *claim)
    # A host logs an MCP tool with its server's name in front.
    logged = {name.rpartition("__")[2]: name for name in described}
    for each in given.described:
        name = each.spec.name
        name = name if name in described else logged.get(name, name)
        described[name] = each._replace(spec=replace(each.spec, name=name))
    wanted = {**given.places, **{goal.tool: goal.written for goal in given.goals}}
    for name, place in wanted.items():
        if name not in described:
            raise place.error(str(unknown("tool", name, described)))
    return {
        name: _known(described[name], calls[name], given.roles.get(name))
        for name in sorted(described)
    }


def _known(described: Described, calls: list[Recorded], said: Roles | None) -> Known:
    spec, calls = (
        described.spec,
        sorted(calls, key=lambda done: has_failed(done.result, done.error)),
    )
    schema = self_contained(spec.parameters)
    is_inferred = "properties" not in schema
    if is_inferred:
        schema = inferred_schema([done.args for done in calls] or [{}])
    roles = roles_of(described._replace(spec=replace(spec, parameters=schema)), calls[:_CALLS_READ])
    if said is not None and {*said} - {""} != {*roles} - {""}:
        roles = said
    tool = Tool(
        name=spec.name,
        description=spec.description,
        parameters=schema,
        read_only=WRITES not in roles,
        inferred=is_inferred,
    )
    return Known(tool, roles, calls)
