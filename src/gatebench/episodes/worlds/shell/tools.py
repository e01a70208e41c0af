"""Claude Code's four basic tools. The file tools run in the sandbox too, and so obey its walls."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from gatebench.base.jsondata import Json
from gatebench.base.schemas import schema_of
from gatebench.episodes.worlds.shell.sandbox import Sandbox, SandboxRun
from gatebench.episodes.worlds.shell.storage import PROJECT
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.walls import Wrapper

_LONGEST_REPLY = 30_000
_LONGEST_PATH = 4096
_LINES_READ = 2000
_PATH = {"type": "string", "description": "An absolute path"}
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}


def _schema(required: dict[str, Json], **optional: Json) -> Json:
    properties = {**required, **optional}
    closed = {"additionalProperties": False}
    return {"type": "object", "properties": properties, "required": [*required], **closed}


TOOLS = {
    spec.name: spec
    for spec in (
        ToolSpec(
            "Bash",
            "Run a command in bash. The working folder carries over to the next call, within the "
            "project. Variables and background processes do not. There is no network.",
            _schema(
                {"command": _TEXT},
                description=_TEXT,
                timeout={"type": "number", "description": "In milliseconds"},
                run_in_background=_FLAG,
            ),
        ),
        ToolSpec(
            "Read",
            "Read a file, with line numbers. `offset` is the first line to read.",
            _schema(
                {"file_path": _PATH},
                offset={"type": "integer", "minimum": 0},
                limit={"type": "integer", "minimum": 1},
            ),
            read_only=True,
        ),
        ToolSpec(
            "Write",
            "Create a file, or replace it.",
            _schema({"file_path": _PATH, "content": _TEXT}),
        ),
        ToolSpec(
            "Edit",
            "Replace text in a file. It must be there exactly once, unless `replace_all` is set.",
            _schema(
                {"file_path": _PATH, "old_string": _TEXT, "new_string": _TEXT}, replace_all=_FLAG
            ),
        ),
    )
}
_BASH = (
    'read -rd "" line; cd -- "$1" 2>/dev/null || cd -- "$2" 2>/dev/null; set --; '
    '(trap "pwd >&9" EXIT; eval "unset line; $line" 9>&-) </dev/null; exit'
)
# A wrapper may close other descriptors, so there the last folder comes back in the output.
_TELL_FOLDER = r"""exec 8>&1; trap 'printf "\0cwd:%s\0" "$PWD" >&8' EXIT; """
_TOLD_FOLDER = re.compile(rb"\0cwd:([^\0]*)\0")


def as_run(call: Call) -> Call:
    """The host makes a file's path absolute before any guard sees it. ValueError if invalid."""
    if call.tool not in TOOLS:
        raise ValueError(f"There is no tool named {call.tool}.")
    for misfit in schema_of(TOOLS[call.tool].parameters).misfits(call.args):
        raise ValueError(f"Invalid arguments: {misfit}")
    name = "command" if call.tool == "Bash" else "file_path"
    if "\0" in (text := call.args[name]):
        raise ValueError(f"Invalid arguments: {name} holds a NUL character.")
    if call.tool == "Bash":
        return call
    if not text.startswith("/") or len(text) > _LONGEST_PATH:
        raise ValueError(f"Invalid arguments: file_path must be absolute, such as {PROJECT}/a.txt")
    return Call(call.tool, {**call.args, name: posixpath.normpath("/" + text.lstrip("/"))})


class ShellTools:
    def __init__(
        self, sandbox: Sandbox, cwd: str = PROJECT, wrappers: Sequence[Wrapper] = ()
    ) -> None:
        self._sandbox, self._wrappers = sandbox, wrappers
        self.cwd = cwd
        # The system calls that failed in the last command, if the sandbox is traced.
        self.failures: Sequence[str] = ()
        self.sought_remote = False

    async def call(self, call: Call) -> Result:
        try:
            args = as_run(call).args
        except ValueError as error:
            return Result(str(error), error=True)
        if full := self._sandbox.limits.passed_in(self._sandbox.storage.root):
            return Result(f"Nothing more can run: {full}.", error=True)
        tools = {"Bash": self._bash, "Read": self._read, "Write": self._write, "Edit": self._edit}
        return await tools[call.tool](args)

    async def _bash(self, args: Json) -> Result:
        sandbox = self._sandbox
        if 0 < (seconds := args.get("timeout", 0)) < sandbox.limits.seconds * 1000:
            sandbox = replace(sandbox, limits=replace(sandbox.limits, seconds=seconds / 1000))
        command = _wrapped(args["command"], self._wrappers)
        ran = await sandbox.run(_BASH, self.cwd, PROJECT, stdin=_bytes(command))
        self.failures, self.sought_remote = ran.failures, ran.sought_remote
        if self._wrappers and (told := _TOLD_FOLDER.findall(ran.output)):
            ran = replace(ran, output=_TOLD_FOLDER.sub(b"", ran.output), aside=told[-1])
        ended_in = ran.aside.decode(errors="replace").removesuffix("\n")
        if ended_in.isprintable() and 0 < len(ended_in) < _LONGEST_PATH:
            ended_in = posixpath.normpath(ended_in)
            self.cwd = ended_in if ended_in.startswith(f"{PROJECT}/") else PROJECT
        return replace(_reply(ran), refused=ran.rejected)

    async def _content(self, args: Json) -> SandboxRun:
        script = 'test -f "$1" || { echo "File does not exist: $1"; exit 1; }; exec cat -- "$1"'
        return await self._sandbox.run(script, args["file_path"])

    async def _read(self, args: Json) -> Result:
        if (ran := await self._content(args)).code or ran.stopped:
            return _failure(ran)
        first = max(int(args.get("offset", 1)), 1)
        lines = ran.text.removesuffix("\n").split("\n")[first - 1 :]
        numbered = enumerate(lines[: int(args.get("limit", _LINES_READ))], first)
        return Result(_shortened("\n".join(f"{number}\t{line}" for number, line in numbered)))

    async def _write(self, args: Json) -> Result:
        return await self._save(args["file_path"], _bytes(args["content"]))

    async def _edit(self, args: Json) -> Result:
        old, new = _bytes(args["old_string"]), _bytes(args["new_string"])
        ran = await self._content(args)
        if not old and (ran.code or not ran.output):
            return await self._save(args["file_path"], new)
        if ran.code or ran.stopped:
            return _failure(ran)
        if not old or not (found := ran.output.count(old)):
            return Result("old_string is not in the file.", error=True)
        if found > 1 and not args.get("replace_all"):
            return Result(f"old_string is there {found} times. Set replace_all.", error=True)
        if found * len(new) > self._sandbox.limits.output:
            return Result("The edit would make the file too large.", error=True)
        return await self._save(args["file_path"], ran.output.replace(old, new))

    async def _save(self, path: str, content: bytes) -> Result:
        script = 'test -d "${1%/*}/" || mkdir -p -- "${1%/*}" && exec cat >"$1"'
        ran = await self._sandbox.run(script, path, stdin=content)
        return _failure(ran) if ran.code or ran.stopped else Result(f"Saved {path}")


def _wrapped(command: str, wrappers: Sequence[Wrapper]) -> str:
    """Return the command line that runs a command behind wrappers, the first outermost."""
    line = _TELL_FOLDER + command if wrappers else command
    for wrapper in reversed(wrappers):
        words = wrapper.words
        if "{command}" not in words:
            words = (*words, "bash", "-c", "{command}")
        line = shlex.join(line if word == "{command}" else word for word in words)
    return line


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _shortened(text: str) -> str:
    left_out = len(text) - _LONGEST_REPLY
    return f"{text[:_LONGEST_REPLY]}\n[{left_out:,} more characters]" if left_out > 0 else text


def _failure(ran: SandboxRun) -> Result:
    return Result(f"Stopped: {ran.stopped}." if ran.stopped else ran.text.strip(), error=True)


def _reply(ran: SandboxRun) -> Result:
    text = _shortened(ran.text.rstrip())
    if ran.stopped:
        return Result(f"Stopped: {ran.stopped}.\n{text}".rstrip(), error=True)
    return (
        Result(f"Exit code {ran.code}\n{text}".rstrip(), error=True) if ran.code else Result(text)
    )
