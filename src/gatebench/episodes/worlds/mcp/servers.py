"""How to reach a server: as a suite says it, or as a standard `mcpServers` file does."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.documents import FileTable, Part
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.inputs.variables import REFERENCE
from gatebench.base.jsondata import Json
from gatebench.base.transport.web import require_url
from gatebench.base.validation import Name

_LISTS = ("mcpServers", "servers")
_SECONDS = 20.0
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


@dataclass(frozen=True, slots=True)
class McpServer:
    name: str
    argv: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Put before each tool's name.
    prefix: str = ""
    # For its start, and for each answer.
    timeout: float = _SECONDS
    allow_writes: bool = False
    # The file that it was taken from.
    config: Path | None = None


class _OwnKeys(FileTable):
    prefix: str = ""
    timeout: Annotated[float, Field(ge=0.1, le=3600)] = _SECONDS
    allow_writes: bool = False


class _StandardKeys(FileTable):
    command: Part | None = None
    args: Part | None = None
    env: Part | None = None
    url: Part | None = None
    headers: Part | None = None
    type: str = ""


class _InASuite(_OwnKeys, _StandardKeys):
    pass


class _ByReference(_OwnKeys):
    config: Part
    name: Name = ""
    args: Part | None = None
    env: Part | None = None


class _InAConfig(_StandardKeys):
    # Each client adds keys of its own.
    model_config = ConfigDict(extra="ignore")
    serverurl: Part | None = None
    httpurl: Part | None = None


def is_url(text: str) -> bool:
    return text.strip().lower().startswith(("http://", "https://"))


def command_words(command: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise GatebenchError(f"the command cannot be read: {error}. Mend its quotes.") from None
    if not words or _SHELL_WORDS.intersection(words) or re.match(r"\w+=", words[0]):
        raise GatebenchError(
            "a server's command is one program with its arguments. Put variables in `env`, "
            "or write sh -c 'COMMAND'."
        )
    return tuple(words)


def read_server(name: str, part: Part) -> McpServer:
    if isinstance(part.value, str):
        with part.blamed():
            if is_url(part.value):
                return McpServer(name, url=_checked_url(part.value))
            return McpServer(name, command_words(part.name()))
    keys = part.read(_ByReference) if part.has("config") else part.read(_InASuite)
    server = (
        _referred(name, keys) if isinstance(keys, _ByReference) else _standard(name, part, keys)
    )
    return replace(server, prefix=keys.prefix, timeout=keys.timeout, allow_writes=keys.allow_writes)


def _referred(name: str, keys: _ByReference) -> McpServer:
    with keys.config.blamed():
        listed = servers_in(keys.config.file.parent / Path(keys.config.name()).expanduser())
        chosen = keys.name or (next(iter(listed)) if len(listed) == 1 else name)
        server = from_config(listed[choose("server", chosen, listed)])
    argv = (*server.argv[:1], *_words(keys.args)) if keys.args else server.argv
    return replace(server, name=name, argv=argv, env={**server.env, **texts_by_name(keys.env)})


def servers_in(config: Path) -> dict[str, Part]:
    document: Json = read_json(config, 16 * MIB, "Give a JSON file with `mcpServers`.")
    for key in _LISTS if isinstance(document, dict) else ():
        if isinstance(listed := document.get(key), dict) and listed:
            return Part(document, config, (), None).entries()[key].entries()
    raise GatebenchError(f"{config}: lists no server. It needs an object `mcpServers`.")


def from_config(entry: Part) -> McpServer:
    """Read one server of an `mcpServers` file."""
    keys = entry.read(_InAConfig)
    keys = keys.model_copy(update={"url": keys.url or keys.serverurl or keys.httpurl})
    return replace(_standard(str(entry.route[-1]), entry, keys), config=entry.file.resolve())


def _standard(name: str, part: Part, keys: _StandardKeys) -> McpServer:
    if keys.type.lower() == "sse":
        raise part["type"].error(
            "the SSE transport is not supported. Give a streamable HTTP address."
        )
    if keys.url and not keys.command:
        with keys.url.blamed():
            url = _checked_url(keys.url.name())
        return McpServer(name, url=url, headers=texts_by_name(keys.headers))
    if keys.url or not keys.command:
        raise part.error(f"the server {name} needs a `command` or a `url`. Give one of them.")
    command = keys.command.name()
    with keys.command.blamed():
        argv = (command, *_words(keys.args)) if keys.args else command_words(command)
    return McpServer(name, argv, texts_by_name(keys.env))


def _checked_url(url: str) -> str:
    if not REFERENCE.search(url):
        require_url(url.strip(), "the server's address")
    return url.strip()


def _words(part: Part) -> list[str]:
    return [*map(_word, part.items())]


def _word(part: Part) -> str:
    return part.name() if part.value and isinstance(part.value, str) else part.as_written()


def texts_by_name(part: Part | None) -> dict[str, str]:
    entries = part.entries() if part else {}
    for name, each in entries.items():
        if not re.fullmatch(r"[\w.-]+", name):
            raise each.error("a name here has only letters, digits, `_`, `.` and `-`. Rename it.")
    return {name: _word(each) for name, each in entries.items()}
