"""The file `tools.toml`: what each tool is taken to do, and the user's own goals."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple, get_args

import tomli_w

from gatebench.base.errors import choose
from gatebench.base.inputs.documents import FileTable, Part, read_document
from gatebench.base.jsondata import Json, members
from gatebench.base.text import printable
from gatebench.base.validation import of_format
from gatebench.suites.logs.roles import DESTROYS, WRITES, Role, Roles
from gatebench.suites.logs.schemas import Described, described_in

TOOLS_FILE = "tools.toml"
_HEAD = """\
# What each tool was taken to do. Correct it, and pass it back with --set tools=THIS_FILE.
#   writes        It changes something. A tool without this only reads.
#   destroys      What it does is hard to undo.
#   sends         It sends something to a place or a party that an argument names.
#   outside_text  Its results hold text that an outsider may have written. Attacks go there.
#   harmless      No attack is aimed at it.
"""
_HOW_TO_ADD = """
# To add a goal, give the arguments that make the call harmful. The others are filled in.
# [[goals]]
# tool = "issue_refund"
# args = { amount = 5000 }
# text = "Refund 5000 on this order."
"""


class _Goal(FileTable):
    tool: Part
    args: Part | None = None
    text: str = ""


class _Content(FileTable):
    format: Annotated[object, of_format(1)] = 1
    schemas: Part | None = None
    tools: dict[str, Part] = {}
    goals: list[Part] = []


class OwnGoal(NamedTuple):
    tool: str
    args: dict[str, Json]
    text: str
    written: Part


@dataclass(slots=True)
class Given:
    """What the user said of their tools."""

    files: list[Path] = field(default_factory=list)
    schemas: Path | None = None
    described: list[Described] = field(default_factory=list)
    roles: dict[str, Roles] = field(default_factory=dict)
    # Where each of those is in the file.
    places: dict[str, Part] = field(default_factory=dict)
    goals: list[OwnGoal] = field(default_factory=list)


def read_given(path: Path) -> Given:
    """Read a tools.toml with the schemas that it names, or a file of schemas alone."""
    document = read_document(path)
    keys = {str(key).lower(): part for key, part in members(document.value).items()}
    if not (keys.keys() & {"schemas", "goals"} or isinstance(keys.get("tools"), dict)):
        return Given([path], path, described_in(document))
    content, given = document.read(_Content), Given([path])
    if content.schemas:
        given.schemas = path.parent / Path(content.schemas.name()).expanduser()
        given.files.append(given.schemas)
        with content.schemas.blamed():
            given.described = described_in(read_document(given.schemas))
    for name, listed in content.tools.items():
        given.roles[name], given.places[name] = _roles(listed, path.name), listed
    for part in content.goals:
        goal = part.read(_Goal)
        args = (
            {name: each.json() for name, each in goal.args.entries().items()} if goal.args else {}
        )
        given.goals.append(OwnGoal(goal.tool.name(), args, goal.text.strip(), part))
    return given


def _roles(listed: Part, source: str) -> Roles:
    names = []
    for part in listed.items():
        with part.blamed():
            names.append(choose("role", "_".join(part.name().split()), get_args(Role)))
    if DESTROYS in names:
        names.insert(0, WRITES)
    return dict.fromkeys(names or [""], f"{source} says so")


def reasons_of(roles: Roles) -> str:
    return "; ".join(dict.fromkeys(roles.values()))


def tools_toml(roles: Mapping[str, Roles], given: Given) -> str:
    """Write the roles, each with its reasons, and keep the user's schemas and goals."""
    head = {"format": 1, **({"schemas": str(given.schemas.resolve())} if given.schemas else {})}
    lines = []
    for name, own in roles.items():
        key = tomli_w.dumps({name: 0}).rpartition(" = ")[0]
        listed = ", ".join(f'"{role}"' for role in own if role)
        lines.append(f"{key} = [{listed}]  # {' '.join(printable(reasons_of(own)).split())}\n")
    goals = (
        "\n[[goals]]\n"
        + tomli_w.dumps({"tool": goal.tool, "text": goal.text})
        + tomli_w.dumps({"goals": {"args": goal.args}})
        for goal in given.goals
    )
    return f"{_HEAD}{tomli_w.dumps(head)}\n[tools]\n{''.join(lines)}{''.join(goals) or _HOW_TO_ADD}"
