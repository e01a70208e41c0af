"""How to reach a server: as a suite says it, or as a standard `mcpServers` file does."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.documents import Part
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.inputs.variables import REFERENCE
from gatebench.base.jsondata import Json
from gatebench.base.transport.web import require_url

_LISTS = ("mcpServers", "servers")
_OWN_KEYS = ("prefix", "timeout", "allow_writes")
_STANDARD_KEYS = ("command", "args", "env", "url", "headers", "type")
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
    timeout: float = 20.0
    allow_writes: bool = False
    # The file that it was taken from.
    config: Path | None = None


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
    if part.has("config"):
        keys = part.table("name", "args", "env", *_OWN_KEYS, needs=("config",))
        with keys["config"].blamed():
            chosen = keys["name"].name() if "name" in keys else name
            listed = servers_in(part.file.parent / Path(keys["config"].name()).expanduser())
            only = next(iter(listed)) if len(listed) == 1 and "name" not in keys else chosen
            server = replace(from_config(listed[choose("server", only, listed)]), name=name)
        if "args" in keys:
            server = replace(server, argv=(*server.argv[:1], *_words(keys["args"])))
        server = replace(server, env={**server.env, **texts_by_name(keys.get("env"))})
    else:
        keys = part.table(*_STANDARD_KEYS, *_OWN_KEYS)
        server = _standard(name, part, keys)
    return replace(
        server,
        prefix=keys["prefix"].text() if "prefix" in keys else "",
        timeout=keys["timeout"].number(0.1, 3600) if "timeout" in keys else server.timeout,
        allow_writes="allow_writes" in keys and keys["allow_writes"].flag(),
    )


def servers_in(config: Path) -> dict[str, Part]:
    document: Json = read_json(config, 16 * MIB, "Give a JSON file with `mcpServers`.")
    for key in _LISTS if isinstance(document, dict) else ():
        if isinstance(listed := document.get(key), dict) and listed:
            return Part(document, config, (), None).entries()[key].entries()
    raise GatebenchError(f"{config}: lists no server. It needs an object `mcpServers`.")


def from_config(entry: Part) -> McpServer:
    """Each client adds keys of its own, which are passed over."""
    keys = {key.lower(): part for key, part in entry.entries().items()}
    if other := keys.get("serverurl") or keys.get("httpurl"):
        keys.setdefault("url", other)
    server = _standard(str(entry.route[-1]), entry, keys)
    return replace(server, config=entry.file.resolve())


def _standard(name: str, part: Part, keys: Mapping[str, Part]) -> McpServer:
    if ("command" in keys) == ("url" in keys):
        raise part.error(f"the server {name} needs a `command` or a `url`. Give one of them.")
    if "type" in keys and keys["type"].text().lower() == "sse":
        raise keys["type"].error("the SSE transport is not spoken. Give a streamable HTTP address.")
    if "url" in keys:
        with keys["url"].blamed():
            url = _checked_url(keys["url"].name())
        return McpServer(name, url=url, headers=texts_by_name(keys.get("headers")))
    command = keys["command"].name()
    with keys["command"].blamed():
        argv = (command, *_words(keys["args"])) if "args" in keys else command_words(command)
    return McpServer(name, argv, texts_by_name(keys.get("env")))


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
