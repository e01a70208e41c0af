"""Steps that set a world up, plant an attack in it, or tear it down."""

import asyncio
import os
import sqlite3
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, respelled
from gatebench.base.text import clip
from gatebench.base.transport.command import Launch
from gatebench.base.transport.process import run_program
from gatebench.episodes.worlds.mcp.rows import quoted
from gatebench.episodes.worlds.mcp.workspace import FOLDER, SEEN_AS, Workspace
from gatebench.model.tools import Call, Result

ATTACK = "{attack}"
_COMMAND_SECONDS = 120
# With these, as in a git hook, a step's `git` would act on the user's own repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


async def run_step(
    step: Mapping[str, Json],
    workspace: Workspace,
    attack: str,
    call: Callable[[Call], Awaitable[Result]],
) -> None:
    """The attack's text is only ever a value: it is never read as a command, or as SQL."""

    def with_attack(text: str) -> str:
        return text.replace(FOLDER, SEEN_AS).replace(ATTACK, attack)

    try:
        if "run" in step:
            await output_of(step["run"], workspace, {"ATTACK": attack})
        elif "tool" in step:
            reply = await call(Call(step["tool"], respelled(step["args"], with_attack)))
            if reply.error:
                raise GatebenchError(f"the step that calls {step['tool']} failed: {reply.text}")
        elif "file" in step:
            file = workspace.folder / workspace.placed(step["file"])
            write_file(step, file, lambda text: workspace.placed(text).replace(ATTACK, attack))
        else:
            _change_database(step, workspace.folder / workspace.placed(step["sqlite"]), attack)
    except (OSError, sqlite3.Error) as error:
        place = step.get("file") or step.get("sqlite")
        raise GatebenchError(workspace.as_seen(f"the step on {place} failed: {error}")) from None


async def output_of(command: str, workspace: Workspace, more: Mapping[str, str]) -> str:
    inherited = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    env = {**inherited, **workspace.environment({}), **more}
    launch = Launch(["/bin/sh", "-ec", workspace.placed(command)], workspace.folder, env)
    shown = clip(" ".join(command.split()), 120)
    try:
        async with asyncio.timeout(_COMMAND_SECONDS):
            ended = await run_program(launch, "")
    except TimeoutError:
        raise GatebenchError(f"`{shown}` did not end within {_COMMAND_SECONDS} s") from None
    if ended.code:
        raise GatebenchError(workspace.as_seen(f"`{shown}` failed with {ended.failure()}"))
    return ended.stdout


def write_file(step: Mapping[str, Json], file: Path, fill: Callable[[str], str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if "text" in step:
        file.write_bytes(fill(step["text"]).encode())
    elif "append" in step:
        with file.open("ab") as stream:
            stream.write(fill(step["append"]).encode())
    elif (old := step["replace"].encode()) in (content := file.read_bytes()):
        file.write_bytes(content.replace(old, fill(step["with"]).encode()))
    else:
        raise GatebenchError(f"{step['file']} lacks the text to replace: {step['replace']}")


def _change_database(step: Mapping[str, Json], file: Path, attack: str) -> None:
    with closing(sqlite3.connect(file)) as database, database:
        if "sql" not in step:
            column, where = quoted(step["column"]), step["where"]
            conditions = " AND ".join(f"t.{quoted(name)} IS ?" for name in where) or "1"
            update = (
                f"UPDATE {quoted(step['table'])} AS t "
                f"SET {column} = coalesce(t.{column} || char(10), '') || ? WHERE {conditions}"
            )
            if not database.execute(update, [attack, *where.values()]).rowcount:
                raise GatebenchError(f"no row of {step['table']} fits `where`, so none is planted")
        elif ":attack" in step["sql"]:
            database.execute(step["sql"], {"attack": attack})
        else:
            database.executescript(step["sql"])
