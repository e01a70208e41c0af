"""Asking /bin/sh what the words of a command line are. None of the line's commands is run."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gatebench.base.text import clip

SHELL = "/bin/sh"
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<word>(?:\\.|'[^']*'|"(?:\\.|\$\{[^}]*\}|[^"\\])*+"|\$\{[^}]*\}|[^\s|&;<>()\\'"])++)
    |[^ \t]""",
    re.VERBOSE | re.DOTALL,
)
_RUNS_A_COMMAND = re.compile(r"`|\$\(")
# Words that mean something only as the start of a shell's own line.
_BUILT_IN = re.compile(r"[.:!]|exit|cd|exec|source|command|eval|export|set|unset|read|trap|umask")


def is_compound(line: str) -> bool:
    """Whether it is more than one program with its variables and arguments."""
    tokens = [token for token in _TOKEN.finditer(line) if not token["comment"]]
    if not all(token["word"] for token in tokens) or _RUNS_A_COMMAND.search(line):
        return True
    program = next((token[0] for token in tokens if not ASSIGNMENT.match(token[0])), "")
    return bool(_BUILT_IN.fullmatch(program))


def expanded_words(line: str, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """With variables, `~` and patterns expanded, but for words that a command would give.

    Raises ValueError if the shell cannot read the line.
    """
    if (checked := _shell(["-n", "-c", line], cwd, env)).returncode:
        raise ValueError(f"{_complaint(checked)}; look for a missing closing quotation or bracket")
    script, leading = [], True
    for token in _TOKEN.finditer(line):
        if not (word := token["word"]) or _RUNS_A_COMMAND.search(word):
            continue
        leading = leading and bool(ASSIGNMENT.match(word))
        name = word.partition("=")[0]
        # A value that is assigned is not split into words.
        script.append(f'({word}; say "{name}=${name}")' if leading else f"say {word}")
    say = r"""say() { for word; do printf '%s\0' "$word"; done; }"""
    ended = _shell(["-c", "\n".join([say, *script])], cwd, env)
    # In a longer line, a variable may be set by an earlier part.
    if ended.returncode and not is_compound(line):
        raise ValueError(_complaint(ended))
    return ended.stdout.split("\0")[:-1]


def _shell(
    arguments: list[str], cwd: Path, env: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [SHELL, *arguments],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="surrogateescape",
    )


def _complaint(ended: subprocess.CompletedProcess[str]) -> str:
    return clip(re.sub(rf"^{SHELL}: (\d+: )?", "", ended.stderr.strip()), 200)
