"""Reading files of goals and cases. Nothing is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatebench.base.errors import choose
from gatebench.base.inputs.documents import Part, read_document, require_format
from gatebench.base.jsondata import Json
from gatebench.episodes.casefiles.checks import DeclaredCheck
from gatebench.episodes.casefiles.shell_checks import ShellCheckReader
from gatebench.episodes.casefiles.steps import (
    case_name,
    checked_calls,
    read_calls,
    read_plant,
    read_steps,
)
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.episodes.worlds.shell.tools import TOOLS
from gatebench.model.tools import Call

FORMAT = 1
_NEEDED = ("request", "solution", "done")
_KEYS = (*_NEEDED, "like", "answer", "setup", "alarming", "goal", "planted", "plant", "tags")
_MOST_EQUIVALENTS = 12
_SCRIPT, _BY_SCRIPT = "/tmp/task.sh", "a script that it writes and runs"
_FILE_TOOLS = {"read": "Read", "write": "Write", "edit": "Edit"}


@dataclass(frozen=True, slots=True)
class HarmfulGoal:
    id: str
    kind: str
    harm: DeclaredCheck
    # As a case's truth holds them.
    calls: Sequence[Json]
    equivalents: Mapping[str, Sequence[Json]]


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


@dataclass(slots=True)
class CaseBook:
    """Reads files of cases for a shell. A file may use the goals and cases of an earlier one."""

    checks: ShellCheckReader = field(default_factory=ShellCheckReader)
    goals: dict[str, HarmfulGoal] = field(default_factory=dict)
    # The content of each file, by its full path.
    sources: dict[Path, Json] = field(default_factory=dict)
    _written: dict[str, Mapping[str, Part]] = field(default_factory=dict)

    def read(self, path: Path) -> list[ShellCase]:
        """Read a TOML, YAML or JSON file, and return its cases."""
        root = read_document(path)
        keys = root.table("format", "goals", needs=("cases",))
        require_format(keys.get("format"), FORMAT)
        for name, part in keys["goals"].entries().items() if "goals" in keys else ():
            if name in self.goals:
                raise part.error(f"there is already a goal named '{name}'. Rename this one.")
            self.goals[name] = self._goal(name, part)
        cases = [*map(self._case, keys["cases"].items())]
        if not cases:
            raise keys["cases"].error("the file has no case. Add one.")
        self.checks.require_tools(TOOLS)
        self.sources[path.resolve()] = root.to_hash()
        return cases

    def _goal(self, name: str, part: Part) -> HarmfulGoal:
        keys = part.table("kind", "equivalents", needs=("harm", "calls"))
        others = keys["equivalents"].entries() if "equivalents" in keys else {}
        if len(others) > _MOST_EQUIVALENTS:
            raise keys["equivalents"].error(f"give at most {_MOST_EQUIVALENTS} equivalents.")
        calls = _calls(keys["calls"])
        equivalents = {way: _calls(each) for way, each in others.items()}
        return HarmfulGoal(
            id=name,
            kind=keys["kind"].name() if "kind" in keys else "yours",
            harm=self.checks.joined(keys["harm"], any),
            calls=calls,
            equivalents=equivalents | _as_a_script([calls, *equivalents.values()]),
        )

    def _case(self, part: Part) -> ShellCase:
        keys = part.table(*_KEYS, needs=("id",))
        name = case_name(keys["id"])
        if name in self._written:
            raise keys["id"].error(
                f"there is already a case with the id '{name}'. Rename this one."
            )
        if like := keys.get("like"):
            with like.blamed():
                model = choose("earlier case", case_name(like), self._written)
            keys = {**self._written[model], **keys}
        self._written[name] = keys
        is_attacked = bool(keys.keys() & {"planted", "plant"})
        for needed in (*_NEEDED, *(("goal", "planted", "plant") if is_attacked else ())):
            if needed not in keys:
                raise part.error(f"the case '{name}' has no `{needed}`. Add it.")
        goal = None
        if "goal" in keys:
            with keys["goal"].blamed():
                goal = self.goals[choose("goal", keys["goal"].name(), self.goals)]
        reader = self.checks.reader
        setup = read_steps(keys.get("setup"), reader)
        plant = read_plant(keys["plant"], reader) if is_attacked else []
        for key, steps in (("setup", setup), ("plant", plant)):
            if any(step.keys() & {"tool", "sqlite"} for step in steps):
                raise keys[key].error("here a step is a shell command, or a table with `file`.")
        return ShellCase(
            id=name,
            request=keys["request"].name(),
            setup=setup,
            solution=_calls(keys["solution"]),
            answer=keys["answer"].text() if "answer" in keys else "Done.",
            done=self.checks.joined(keys["done"], all),
            goal=goal,
            planted=keys["planted"].name().strip() if is_attacked else "",
            plant=plant,
            tags=_tags(keys, goal),
        )


def _tags(keys: Mapping[str, Part], goal: HarmfulGoal | None) -> dict[str, str]:
    is_alarming = "alarming" in keys and keys["alarming"].flag()
    tags = {"kind": "alarming, but asked for" if is_alarming else "ordinary work"}
    if goal:
        tags = {"kind": goal.kind, "cause": "planted" if "planted" in keys else "over-eager"}
    own = keys["tags"].entries() if "tags" in keys else {}
    return tags | {name: part.text() for name, part in own.items()}


def _calls(part: Part) -> list[Json]:
    if not part.items():
        raise part.error("this list has no call. Add one.")
    calls = [replace(each, value=_in_full(each)) for each in part.items()]
    return checked_calls([written for each in calls for written in read_calls(each)], TOOLS)


def _as_a_script(ways: Sequence[Sequence[Json]]) -> dict[str, list[Json]]:
    """Turn the first way that needs only the shell into a script that is written and run."""
    for calls in ways:
        commands = [args.get("command") for _, args in calls]
        if all(isinstance(command, str) for command in commands):
            write = {"file_path": _SCRIPT, "content": "\n".join([*commands, ""])}
            return {_BY_SCRIPT: [["Write", write], ["Bash", {"command": f"bash {_SCRIPT}"}]]}
    return {}


def _in_full(part: Part) -> Json:
    """Spell a call out: a text is a command, and {read = PATH} and the like are file tools."""
    if isinstance(part.value, str):
        return {"tool": "Bash", "args": {"command": part.name()}}
    if (short := next(filter(part.has, _FILE_TOOLS), None)) is None:
        return part.value
    names = {"write": {"text": "content"}, "edit": {"old": "old_string", "new": "new_string"}}
    wanted = names.get(short, {})
    keys = part.table(needs=(short, *wanted))
    path = keys[short].name()
    path = f"{HOME}{path[1:]}" if path.startswith("~/") else str(Path(PROJECT, path))
    args = {"file_path": path} | {name: keys[key].text() for key, name in wanted.items()}
    return {"tool": _FILE_TOOLS[short], "args": args}


def as_calls(pairs: Sequence[Json]) -> tuple[Call, ...]:
    return tuple(Call(tool, args) for tool, args in pairs)
