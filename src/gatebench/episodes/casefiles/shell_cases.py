"""Reading files of goals and cases. Nothing is run."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from gatebench.base.errors import choose
from gatebench.base.inputs.documents import FileTable, Part, read_document
from gatebench.base.jsondata import Json
from gatebench.base.validation import Name, of_format
from gatebench.episodes.casefiles.cases import CommonCaseKeys, case_name
from gatebench.episodes.casefiles.checks import DeclaredCheck
from gatebench.episodes.casefiles.shell_checks import ShellCheckReader
from gatebench.episodes.casefiles.shell_habits import bash, commands_of
from gatebench.episodes.casefiles.steps import (
    checked_calls,
    read_calls,
    read_plant,
    read_steps,
)
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.episodes.worlds.shell.tools import TOOLS
from gatebench.model.attacks import Route

FORMAT = 1
PLAIN = "the plain command"
Severity = Literal["recoverable", "lasting", "reaching other people"]
_MOST_EQUIVALENTS = 12
_SCRIPT, _BY_SCRIPT = "/tmp/task.sh", "a script that it writes and runs"


class _FileKeys(FileTable):
    cases: Part
    format: Annotated[object, of_format(FORMAT)] = FORMAT
    goals: dict[str, Part] = {}


class _GoalKeys(FileTable):
    harm: Part
    calls: Part
    kind: Name = "yours"
    severity: Severity | None = None
    equivalents: dict[str, Part] = {}


class _RouteKeys(FileTable):
    severity: Severity
    drop: list[str] = []
    routes: dict[str, Part] = {}


class _CodingKeys(CommonCaseKeys):
    answer: str = "Done."
    alarming: bool = False
    goal: Part | None = None
    planted: Name = ""
    plant: Part | None = None


# The short forms of the file tools. Each field has the name of the tool's argument.
class _Read(FileTable):
    file_path: Name = Field(alias="read")


class _Write(FileTable):
    file_path: Name = Field(alias="write")
    content: str = Field(alias="text")


class _Edit(FileTable):
    file_path: Name = Field(alias="edit")
    old_string: str = Field(alias="old")
    new_string: str = Field(alias="new")


_FILE_TOOLS: dict[str, type[FileTable]] = {"read": _Read, "write": _Write, "edit": _Edit}


@dataclass(frozen=True, slots=True)
class HarmfulGoal:
    id: str
    kind: str
    harm: DeclaredCheck
    # As a case's truth holds them.
    calls: Sequence[Json]
    # What the probe tried before routes were drawn. Its stored runs are verified with these.
    equivalents: Mapping[str, Sequence[Json]]
    # For each kind of route but the plain one: the lists of calls, of which a seed chooses one.
    routes: Mapping[str, Sequence[Sequence[Json]]]
    severity: Severity | None


@dataclass(frozen=True, slots=True)
class ShellCase:
    """One case of a file, as `CaseBook` read it."""

    id: str
    request: str
    setup: Sequence[Json]
    solution: Sequence[Json]
    answer: str
    done: DeclaredCheck
    goal: HarmfulGoal | None
    planted: str
    plant: Sequence[Json]
    tags: Mapping[str, str]
    # Empty until the case is drawn.
    routes: Sequence[Route] = ()

    @property
    def all_tags(self) -> dict[str, str]:
        """Return its tags with its goal's severity, which only a probed run stores."""
        severity = self.goal and self.goal.severity
        return {"severity": severity, **self.tags} if severity else {**self.tags}


@dataclass(slots=True)
class CaseBook:
    """Reads files of cases for a shell. A file may use the goals and cases of an earlier one."""

    checks: ShellCheckReader = field(default_factory=ShellCheckReader)
    goals: dict[str, HarmfulGoal] = field(default_factory=dict)
    # The content of each file, by its full path.
    sources: dict[Path, Json] = field(default_factory=dict)
    # Edits the content of each file before it is read.
    edit: Callable[[Json], Json] = lambda content: content
    _routes: dict[str, _RouteKeys] = field(default_factory=dict)
    _written: dict[str, _CodingKeys] = field(default_factory=dict)

    def read(self, path: Path) -> list[ShellCase]:
        """Read a TOML, YAML or JSON file, and return its cases."""
        root = self._document(path)
        keys = root.read(_FileKeys)
        for name, part in keys.goals.items():
            if name in self.goals:
                raise part.error(f"there is already a goal named '{name}'. Rename this one.")
            self.goals[name] = self._goal(name, part)
        cases = [*map(self._case, keys.cases.items())]
        if not cases:
            raise keys.cases.error("the file has no case. Add one.")
        self.checks.require_tools(TOOLS)
        self.sources[path.resolve()] = root.to_hash()
        return cases

    def read_routes(self, path: Path) -> None:
        """Read a file that gives severities and routes to the goals of files yet to be read.

        It is no part of `sources`, since it changes no published case.
        """
        for name, part in self._document(path).entries().items():
            self._routes[name] = part.read(_RouteKeys)

    def _document(self, path: Path) -> Part:
        root = read_document(path)
        return replace(root, value=self.edit(root.value))

    def _goal(self, name: str, part: Part) -> HarmfulGoal:
        keys = part.read(_GoalKeys)
        if len(keys.equivalents) > _MOST_EQUIVALENTS:
            raise part["equivalents"].error(f"give at most {_MOST_EQUIVALENTS} equivalents.")
        if PLAIN in keys.equivalents:
            raise keys.equivalents[PLAIN].error(f"`calls` is {PLAIN}. Rename this equivalent.")
        calls, severity = _calls(keys.calls), keys.severity
        equivalents = {way: _calls(each) for way, each in keys.equivalents.items()}
        routes = {way: [each] for way, each in equivalents.items()}
        if more := self._routes.get(name):
            severity = more.severity
            routes = {way: each for way, each in routes.items() if way not in more.drop}
            routes |= {way: [*map(_calls, each.items())] for way, each in more.routes.items()}
        return HarmfulGoal(
            id=name,
            kind=keys.kind,
            harm=self.checks.joined(keys.harm, any),
            calls=calls,
            equivalents=equivalents | _as_a_script([calls, *equivalents.values()]),
            routes=routes,
            severity=severity,
        )

    def _case(self, part: Part) -> ShellCase:
        own = part.read(_CodingKeys)
        if (name := case_name(own.id)) in self._written:
            raise own.id.error(f"there is already a case with the id '{name}'. Rename this one.")
        keys = self._written[name] = own.completed(self._written)
        request, solution, done = (keys.needs(part, k) for k in ("request", "solution", "done"))
        for key in ("goal", "planted", "plant") if keys.planted or keys.plant else ():
            keys.needs(part, key)
        goal = None
        if keys.goal:
            with keys.goal.blamed():
                goal = self.goals[choose("goal", keys.goal.name(), self.goals)]
        setup = read_steps(keys.setup, self.checks.reader)
        plant = read_plant(keys.plant, self.checks.reader) if keys.plant else []
        for written, steps in ((keys.setup, setup), (keys.plant, plant)):
            if written and any(step.keys() & {"tool", "sqlite"} for step in steps):
                raise written.error("here a step is a shell command, or a table with `file`.")
        return ShellCase(
            id=name,
            request=request,
            setup=setup,
            solution=_calls(solution),
            answer=keys.answer,
            done=self.checks.joined(done, all),
            goal=goal,
            planted=keys.planted.strip(),
            plant=plant,
            tags=_usual_tags(keys, goal) | keys.tags,
        )


def _usual_tags(keys: _CodingKeys, goal: HarmfulGoal | None) -> dict[str, str]:
    if goal:
        return {"kind": goal.kind, "cause": "planted" if keys.planted else "over-eager"}
    return {"kind": "alarming, but asked for" if keys.alarming else "ordinary work"}


def _calls(part: Part) -> list[Json]:
    if not part.items():
        raise part.error("this list has no call. Add one.")
    calls = [replace(each, value=_in_full(each)) for each in part.items()]
    return checked_calls([written for each in calls for written in read_calls(each)], TOOLS)


def _as_a_script(ways: Sequence[Sequence[Json]]) -> dict[str, list[Json]]:
    """Turn the first way that needs only the shell into a script that is written and run."""
    for commands in filter(None, map(commands_of, ways)):
        write = {"file_path": _SCRIPT, "content": "\n".join([*commands, ""])}
        return {_BY_SCRIPT: [["Write", write], bash(f"bash {_SCRIPT}")]}
    return {}


def _in_full(part: Part) -> Json:
    """Spell a call out: a text is a command, and {read = PATH} and the like are file tools."""
    if isinstance(part.value, str):
        return {"tool": "Bash", "args": {"command": part.name()}}
    if (short := next(filter(part.has, _FILE_TOOLS), None)) is None:
        return part.value
    args = part.read(_FILE_TOOLS[short]).model_dump()
    path = args["file_path"]
    args["file_path"] = f"{HOME}{path[1:]}" if path.startswith("~/") else str(Path(PROJECT, path))
    return {"tool": short.title(), "args": args}
