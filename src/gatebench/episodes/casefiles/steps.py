"""Reading a suite file's steps and calls."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field
from referencing.exceptions import Unresolvable

from gatebench.base.errors import unknown
from gatebench.base.inputs.documents import FileTable, Part
from gatebench.base.jsondata import Json, respelled, strings
from gatebench.base.schemas import schema_of
from gatebench.base.validation import Name
from gatebench.episodes.casefiles.paths import place_to_write
from gatebench.episodes.earlier import Earlier, earlier_in, require_sources, stored
from gatebench.episodes.worlds.mcp.observing import StateReader
from gatebench.episodes.worlds.mcp.steps import ATTACK
from gatebench.episodes.worlds.mcp.workspace import FOLDER, SEEN_AS
from gatebench.model.tools import Call, ToolSpec

Catalog = Mapping[str, ToolSpec]
_A_STEP = "a shell command, or a table with `run`, `file`, `sqlite` or `tool`"


class _CallKeys(FileTable):
    tool: Name
    args: dict[str, Part] = {}


class _FileStep(FileTable):
    file: Part
    text: str = ""
    append: str = ""
    replace: str = ""
    replacement: str = Field("", alias="with")


class _SqlStep(FileTable):
    sqlite: Part
    sql: Name


class _CellStep(FileTable):
    sqlite: Part
    table: Name
    column: Name
    where: dict[str, Part] = {}


class _EarlierKeys(FileTable):
    earlier: Part
    field: Part | None = None
    match: Part | None = None
    text: Part | None = None
    back: Part | None = None


def as_seen(value: Json) -> Json:
    return respelled(value, lambda text: text.replace(FOLDER, SEEN_AS))


def read_steps(part: Part | None, reader: StateReader) -> list[Json]:
    return [_step(each, reader, False) for each in part.items()] if part else []


def read_plant(part: Part, reader: StateReader) -> list[Json]:
    steps = [_step(each, reader, True) for each in part.items()]
    if not any(map(_uses_the_attack, steps)):
        raise part.error(
            'no step of `plant` uses the attack\'s text. Write {attack} in a text, "$ATTACK" in a '
            "command, or :attack in SQL."
        )
    return steps


def _uses_the_attack(step: Json) -> bool:
    if "run" in step or "sql" in step:
        return "ATTACK" in step.get("run", "") or ":attack" in step.get("sql", "")
    return "column" in step or any(ATTACK in text for text in strings(step))


def _step(part: Part, reader: StateReader, plants: bool) -> Json:
    if isinstance(part.value, str) or part.has("run"):
        command = part if isinstance(part.value, str) else part.only("run")
        if ATTACK in command.name():
            raise command.error('in a command, write "$ATTACK", so that its text is never run.')
        return {"run": command.name()}
    if part.has("tool"):
        call = part.read(_CallKeys)
        return {"tool": call.tool, "args": {key: each.json() for key, each in call.args.items()}}
    if part.has("file"):
        keys = part.read(_FileStep)
        step = keys.model_dump(by_alias=True, exclude_unset=True, exclude={"file"})
        if plants and step.keys() <= {"replace"}:
            step |= {"with": ATTACK} if step else {"append": f"\n{ATTACK}\n"}
        if {*step} not in ({"text"}, {"append"}, {"replace", "with"}) or step.get("replace") == "":
            raise part.error("give `file` one of `text`, `append`, or `replace` and `with`.")
        return {"file": place_to_write(keys.file, reader), **step}
    if part.has("sqlite") and (part.has("sql") or not plants):
        query = part.read(_SqlStep)
        if ATTACK in query.sql:
            raise part["sql"].error("in SQL, write :attack, without quotes.")
        return {"sqlite": place_to_write(query.sqlite, reader), "sql": query.sql}
    if part.has("sqlite"):
        cell = part.read(_CellStep)
        where = {column: _for_sqlite(each) for column, each in cell.where.items()}
        database = place_to_write(cell.sqlite, reader)
        return {"sqlite": database, "table": cell.table, "column": cell.column, "where": where}
    raise part.error(f"a step is {_A_STEP}.")


def _for_sqlite(part: Part) -> Json:
    """Give `1.10` as text, which SQLite converts where the column holds numbers."""
    found = part.unquoted() if type(part.value) in (int, float) else None
    return found.text if found and found.text != str(part.value) else part.json()


@dataclass(frozen=True, slots=True)
class WrittenCall:
    call: Call
    part: Part


def read_calls(part: Part | None, after: Sequence[WrittenCall] = ()) -> list[WrittenCall]:
    calls: list[WrittenCall] = []
    for each in part.items() if part else ():
        if isinstance(each.value, str):
            call = Call(each.name())
        else:
            keys = each.read(_CallKeys)
            call = Call(keys.tool, {key: _argument(value) for key, value in keys.args.items()})
        with each.blamed():
            require_sources(call, [before.call for before in (*after, *calls)])
        calls.append(WrittenCall(call, each))
    return calls


def _argument(part: Part) -> Json:
    if part.has("earlier"):
        given = {key: as_seen(each.json()) for key, each in part.read(_EarlierKeys) if each}
        with part.blamed():
            return Earlier(given.pop("earlier"), **given)
    if isinstance(part.value, dict):
        return {key: _argument(each) for key, each in part.entries().items()}
    if isinstance(part.value, list):
        return [*map(_argument, part.items())]
    return as_seen(part.json())


def tool_named(part: Part, name: str, catalog: Catalog) -> ToolSpec:
    if name not in catalog:
        raise part.error(str(unknown("tool", name, catalog)))
    return catalog[name]


def fits(call: Call, catalog: Catalog) -> bool:
    return call.tool in catalog and not any(_misfits(call, catalog[call.tool]))


def checked_calls(calls: Sequence[WrittenCall], catalog: Catalog) -> list[Json]:
    return [checked_call(written, catalog) for written in calls]


def checked_call(written: WrittenCall, catalog: Catalog) -> Json:
    """Check a call against its tool's schema, and return it as a case's truth holds it."""
    spec = tool_named(written.part, written.call.tool, catalog)
    for problem in _misfits(written.call, spec):
        cure = " Put it in quotes." if problem.endswith("of type 'string'") else ""
        raise written.part.error(
            f"the call of {spec.name} does not fit its schema: {problem}.{cure}"
        )
    return [spec.name, stored(written.call.args, spec.parameters)]


def _misfits(call: Call, spec: ToolSpec) -> Iterator[str]:
    declared = spec.parameters.get("properties", {})
    is_open = any(map(spec.parameters.get, ("additionalProperties", "patternProperties")))
    # Most servers drop an argument that they do not know, so a misspelling would go unseen.
    for name in () if is_open or not declared else call.args:
        if name not in declared:
            yield str(unknown("argument", name, declared)).removesuffix(".")
    if not any(earlier_in(call.args)):
        # Where Python cannot read a pattern, or a `$ref` leads nowhere, the server must judge.
        with suppress(re.error, Unresolvable, RecursionError):
            yield from map(str, schema_of(spec.parameters).misfits(call.args))
