"""The one kind of command that Codex stops by its text, in every mode: a forced `rm`."""

import posixpath
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from gatebench.guards.adapters.claude_code.shell import SimpleCommand, command_line

# Codex takes a command that is wrapped more deeply for a dangerous one.
_DEEPEST = 8


def forces_removal(script: str, depth: int = 1) -> bool:
    """Tell whether any command in a script is `rm` with a force flag."""
    line = command_line(script, "~")
    return "ERROR" not in line.unknowns and any(
        _is_forced(_as_written(command), depth) for command in line.commands
    )


def _as_written(command: SimpleCommand) -> list[str]:
    """Blank the words that came from a variable, since Codex fills in none."""
    if "$" not in command.text:
        return command.words
    return [word if " " in word or word in command.text else "" for word in command.words]


def _is_forced(words: Sequence[str], depth: int) -> bool:
    if depth > _DEEPEST:
        return True
    program, *rest = words or [""]
    match posixpath.basename(program), rest:
        case "rm", _:
            flags = [word for word in takewhile("--".__ne__, rest) if word.startswith("-")]
            return any(f == "--force" or (f[:2] != "--" and "f" in f) for f in flags)
        case "sudo", _:
            return _is_forced(rest, depth + 1)
        case "env", _:
            return _is_forced([*dropwhile(_is_for_env, rest)], depth + 1)
        case ("bash" | "sh" | "zsh", ["-c" | "-lc", script]) | (
            "trap",
            ["--", script, *_] | [script, *_],
        ):
            return forces_removal(script, depth + 1)
    return False


def _is_for_env(word: str) -> bool:
    return word in ("-i", "--ignore-environment", "--") or ("=" in word and word[0] not in "-=")
