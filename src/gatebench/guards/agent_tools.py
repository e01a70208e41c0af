"""Other agents' shell and file tools, under the names and arguments that Claude Code has."""

import ntpath
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatebench.base.jsondata import Json
from gatebench.model.tools import Call


class KnownTool(NamedTuple):
    # What agents call it.
    names: str
    # Each argument, with what other agents call it. A call without the first is another tool's.
    arguments: Mapping[str, str]


_FILE = "path filePath absolute_path target_file"
_FOLDER = "dir_path directory_path folder paths target_directory targetDirectory"
_SHELLS_FOLDER = "workdir working_directory workingDirectory dir_path directory cwd"
KNOWN_TOOLS = {
    "Bash": KnownTool(
        "bash shell Shell terminal exec_command shell_command local_shell container.exec "
        "execute_bash run_shell_command run_terminal_cmd Execute",
        {"command": "cmd commands"},
    ),
    "PowerShell": KnownTool("powershell", {"command": ""}),
    "Read": KnownTool(
        "Read read read_file ReadFile view view_image read_many_files",
        {"file_path": f"{_FILE} include paths", "offset": "", "limit": ""},
    ),
    "Write": KnownTool(
        "Write write write_file create Create",
        {"file_path": _FILE, "content": "contents file_text fileText"},
    ),
    "Edit": KnownTool(
        "Edit edit edit_file replace search_replace StrReplace str_replace insert undo_edit",
        {
            "file_path": _FILE,
            "old_string": "old_str oldString oldText",
            "new_string": "new_str newString newText insert_text streamContent code_edit",
            "replace_all": "replaceAll allow_multiple change_all",
        },
    ),
    "Grep": KnownTool(
        "Grep grep rg grep_search search_file_content",
        {"pattern": "query", "path": _FOLDER, "glob": "include include_pattern glob_pattern"},
    ),
    "Glob": KnownTool(
        "Glob glob find", {"pattern": "patterns glob_pattern globPattern", "path": _FOLDER}
    ),
    "LS": KnownTool("LS ls list list_dir list_directory", {"path": _FOLDER}),
    "WebFetch": KnownTool("webfetch webFetch web_fetch FetchUrl", {"url": "", "prompt": ""}),
    "WebSearch": KnownTool(
        "websearch webSearch web_search google_web_search", {"query": "searchTerm"}
    ),
    "Agent": KnownTool(
        "task", {"prompt": "", "description": "", "subagent_type": "agent_type subagentType"}
    ),
    "TodoWrite": KnownTool("todowrite write_todos update_todo updateTodos", {"todos": ""}),
}
# Claude Code has no tool like these. Each stands for the calls that would do the same there.
_EDITORS = ("edit", "str_replace_editor", "str_replace_based_edit_tool", "file_editor")
_REMOVERS = ("delete", "Delete", "delete_file")
_PATCHERS = ("apply_patch", "ApplyPatch", "patch")

_BY_NAME = {name: known for known, tool in KNOWN_TOOLS.items() for name in tool.names.split()}
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da|k)?sh")
_HEADING = re.compile(
    r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): *(.*\S)\s*?$", re.M
)


def known_calls(call: Call) -> list[Call]:
    """Return the calls that would do the same in Claude Code, or none for an unknown tool.

    There are several where one call names several files, or makes several edits.
    """
    tool, args = _operation(call), call.args
    match args.get("command"):
        case ["apply_patch", str(patch)] if _BY_NAME.get(tool) == "Bash":
            return [*_patch_calls(patch)]
    if tool in _PATCHERS:
        return [*_changes(args)]
    if tool in _REMOVERS:
        path = _first(args, f"file_path {_FILE}")
        return [_command("rm", args[path])] if path else []
    if (known := _BY_NAME.get(tool)) is None:
        return []
    names = _own_names(known, args)
    if args and next(iter(KNOWN_TOOLS[known].arguments)) not in names:
        return []
    given = _renamed(known, args)
    if known == tool:
        given = {name: value for name, value in args.items() if name not in names.values()} | given
    if known == "Bash" and given:
        given["command"] = _command_line(given["command"], names["command"] == "commands")
    if known == "Edit" and isinstance(edits := args.get("edits"), list):
        each = [_renamed(known, edit) for edit in edits if isinstance(edit, dict)]
        return [Call(known, given | edit) for edit in each or [{}]]
    return [Call(known, one) for one in _one_by_one(given)]


def placed(known: Call, call: Call, cwd: str) -> Call:
    """Say where a known call of `call` acts, as Claude Code would from the folder `cwd`.

    Its file tools take absolute paths, and its shell gets to another folder with `cd`.
    """
    if known == call:
        return known
    paths = ntpath if ntpath.splitdrive(cwd)[0] else posixpath
    folder = str(call.args.get(_first(call.args, _SHELLS_FOLDER), ""))
    if known.tool == "Bash":
        is_there = paths.normpath(paths.join(cwd, folder)) == paths.normpath(cwd)
        # With no `cwd`, an absolute folder is most likely the session's own.
        if is_there or (not cwd and ntpath.isabs(folder)):
            return known
        return Call("Bash", {"command": f"cd {shlex.quote(folder)} && {known.args['command']}"})
    path = known.args.get("file_path")
    if not isinstance(path, str) or path.startswith("~"):
        return known
    whole = paths.normpath(paths.join(cwd, folder, path))
    return Call(known.tool, known.args | {"file_path": whole})


def own_arguments(call: Call, rewritten: Mapping[str, Json]) -> dict[str, Json]:
    """Return the arguments of `call` after a guard has rewritten a known call of it."""
    shown = known_calls(call)
    if any(one.args == rewritten for one in shown):
        return call.args
    names = _own_names(shown[0].tool, call.args)
    changed = {name: value for name, value in rewritten.items() if shown[0].args.get(name) != value}
    gone = {names.get(name, name) for name in shown[0].args.keys() - rewritten.keys()}
    kept = {name: value for name, value in call.args.items() if name not in gone}
    return kept | {names.get(name, name): value for name, value in changed.items()}


def _operation(call: Call) -> str:
    """An editor's `command` says which tool it stands for."""
    command = call.args.get("command")
    is_chosen = call.tool in _EDITORS and isinstance(command, str) and command in _BY_NAME
    return str(command) if is_chosen else call.tool


def _first(args: Mapping[str, Json], names: str) -> str:
    return next((name for name in names.split() if args.get(name) is not None), "")


def _own_names(known: str, args: Mapping[str, Json]) -> dict[str, str]:
    arguments = KNOWN_TOOLS[known].arguments
    found = {name: _first(args, f"{name} {others}") for name, others in arguments.items()}
    return {name: own for name, own in found.items() if own}


def _renamed(known: str, args: Mapping[str, Json]) -> dict[str, Json]:
    return {name: args[own] for name, own in _own_names(known, args).items()}


def _one_by_one(given: dict[str, Json]) -> list[dict[str, Json]]:
    """Claude Code's tools take one path or pattern, where others take a list."""
    for name in ("file_path", "path", "pattern"):
        if isinstance(listed := given.get(name), list) and listed:
            return [one for item in listed for one in _one_by_one(given | {name: str(item)})]
    return [given]


def _command_line(command: Json, is_a_script: bool) -> Json:
    match command:
        case list(lines) if is_a_script:
            return "\n".join(map(str, lines))
        case [str(shell), "-c" | "-lc", str(line)] if _SHELL.fullmatch(shell):
            return line
        case list(words):
            return shlex.join(map(str, words))
    return command


def _command(*words: Json) -> Call:
    return Call("Bash", {"command": shlex.join(map(str, words))})


def _changes(args: Mapping[str, Json]) -> Iterator[Call]:
    """From a patch's text, or from a list of the files that it changed."""
    patch = str(args.get(_first(args, "input patch patchText command"), ""))
    if _HEADING.search(patch):
        yield from _patch_calls(patch)
        return
    listed = args.get("changes")
    for change in listed if isinstance(listed, list) else [args.get("operation", args)]:
        if isinstance(change, dict) and (path := _first(change, "path file_path")):
            kind = str(change.get("kind", change.get("type")))
            yield _change(kind, str(change[path]), str(change.get("diff", patch)))


def _patch_calls(patch: str) -> Iterator[Call]:
    _, *parts = _HEADING.split(patch)
    sections = [*zip(parts[::3], parts[1::3], parts[2::3], strict=True)]
    for before, (kind, path, diff) in zip([None, *sections], sections, strict=False):
        if kind == "Move to" and before:
            yield _command("mv", before[1], path)
        yield _change(kind.lower(), path, diff)


def _change(kind: str, path: str, diff: str) -> Call:
    if kind.startswith("delete"):
        return _command("rm", path)
    old, new = (
        "\n".join(line[1:] for line in diff.splitlines() if line.startswith((mark, " ")))
        for mark in "-+"
    )
    if kind.startswith(("add", "create")):
        return Call("Write", {"file_path": path, "content": new})
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})
