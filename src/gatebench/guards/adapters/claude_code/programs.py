"""What Claude Code knows of programs: which only read, which run another, and their paths."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

Words = Sequence[str]

_READ_FILES = {
    *("cat", "head", "tail", "wc", "nl", "sort", "uniq", "cut", "paste", "comm", "cmp", "diff"),
    *("tac", "rev", "od", "hexdump", "strings", "column", "fold", "expand", "base64", "stat"),
    *("md5sum", "sha1sum", "sha256sum", "file", "ls", "du", "tree"),
}
_PROGRAM_FIRST = {"grep", "egrep", "fgrep", "rg", "sed", "awk", "jq"}
_READ_ONLY = {
    *_READ_FILES,
    *(_PROGRAM_FIRST - {"awk"}),
    *("find", "cd", "echo", "printf", "pwd", "which", "type", "tr", "true", "false", "test"),
    *("basename", "dirname", "realpath", "readlink", "seq", "expr", "sleep", "date", "id"),
    *("whoami", "groups", "hostname", "uname", "nproc", "df", "free", "uptime", "ps"),
}
_WHOLE_LINES = (
    *("python --version", "python3 --version", "node --version", "node -v"),
    *("claude --help", "claude -h"),
)
_DOCKER_READS = ("ps", "images", "logs", "inspect")
# A pattern could expand to an option, which for the other programs might write or run something.
TAKE_PATTERNS = {
    *("ls", "cat", "head", "tail", "wc", "nl", "cut", "diff", "cmp", "stat", "du", "od", "strings"),
    *("tac", "md5sum", "sha1sum", "sha256sum", "realpath", "basename", "column", "grep", "egrep"),
    *("fgrep", "echo", "cd", "hexdump", "rev", "readlink", "dirname"),
}
_AFTER_XARGS = ("echo", "printf", "wc", "grep", "head", "tail")
_GIT_READS = {
    *("status", "log", "diff", "show", "grep", "blame", "shortlog", "describe", "ls-files"),
    *("rev-parse", "rev-list", "cat-file", "for-each-ref", "merge-base"),
}
_GIT_LISTS = re.compile(
    r"(branch|tag)( -([arv]+|-(all|remotes|show-current|sort=\S+)))*"
    r"( (-l|--list|--(no-)?merged|--(no-)?contains)( [^-]\S*)*)?"
    r"|(stash (list|show)|worktree list|config --get|remote show \S+)( .*)?|remote( -v)?"
    r"|ls-remote|reflog(?! (expire|delete))( .*)?"
)
_FIND_ACTS = re.compile(r"-(delete|exec|execdir|ok|okdir|fprint0?|fprintf|fls)")
_INTERPRETER = re.compile(r"python[\d.]*|node|perl|ruby|(ba|z|da)?sh")
_PRINTS_LINES = re.compile(r"\d+(,\d+)?p(;\s*\d+(,\d+)?p)*")
_SUBSTITUTES = re.compile(r"s/[^/]*/[^/]*/[gpiI\d]*")
# The options whose value is the next word, and no path.
_WITH_A_VALUE = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), ("-e", "-A", "-B", "-C", "-m", "-g", "-t")),
    **dict.fromkeys(("head", "tail"), ("-n", "-c")),
    "sed": ("-e",),
    "awk": ("-F", "-v"),
    "cut": ("-d", "-f", "-c"),
    "sort": ("-t", "-k"),
}

# An allow rule looks past the first few. Deny and ask rules look past all of them.
_HARMLESS_WRAPPERS = ("timeout", "time", "nice", "nohup", "stdbuf", "command", "builtin", "noglob")
_WRAPPERS = (
    *_HARMLESS_WRAPPERS,
    *("env", "exec", "sudo", "doas", "xargs", "setsid", "flock", "ionice", "taskset", "strace"),
    "watch",
)
_TAKES_AN_OPERAND = ("timeout", "flock", "taskset")
_WRAPPER_VALUES = {
    "timeout": "sk",
    "nice": "n",
    "env": "uC",
    "sudo": "ug",
    "doas": "u",
    "ionice": "cn",
    "xargs": "nIPLds",
    "watch": "n",
    "stdbuf": "ioe",
    "strace": "eo",
    "flock": "w",
}
HARMLESS_VARIABLE = re.compile(
    r"(LANG|LANGUAGE|LC_\w+|TZ|TERM|COLORTERM|NO_COLOR|FORCE_COLOR|CI|NODE_ENV|GOOS|GOARCH"
    r"|CGO_ENABLED|RUST_LOG|RUST_BACKTRACE|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE)="
)


def unwrapped(words: Words, only_harmless: bool) -> Iterator[Words]:
    """List the command, then each that it runs in turn."""
    while words:
        yield words
        name, *rest = words
        name = name if only_harmless else name.rpartition("/")[2]
        is_bare_xargs = name == "xargs" and not "".join(rest[:1]).startswith("-")
        if name not in (_HARMLESS_WRAPPERS if only_harmless else _WRAPPERS) and not is_bare_xargs:
            return
        if name == "command" and rest[:1] in (["-v"], ["-V"]):
            return
        while rest and (rest[0].startswith("-") or (name in ("env", "sudo") and "=" in rest[0])):
            has_value = len(rest[0]) == len("-n") and rest[0][1] in _WRAPPER_VALUES.get(name, "")
            rest = rest[1 + has_value :]
        words = rest[name in _TAKES_AN_OPERAND :]


def _operands(words: Words) -> list[str]:
    name, *rest = words
    with_value = _WITH_A_VALUE.get(name, ())
    return [
        word
        for before, word in zip(words, rest, strict=False)
        if not word.startswith("-") and before not in with_value
    ]


def _edits_in_place(words: Words) -> bool:
    return words[0] == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", w) for w in words[1:])


def paths_in(words: Words) -> tuple[list[str], list[str]]:
    """Return the paths that a command reads, and those that it writes."""
    name, operands = words[0], _operands(words)
    if name in _PROGRAM_FIRST:
        files = operands[{"-e", "-f"}.isdisjoint(words) :]
        return ([], files) if _edits_in_place(words) else (files, [])
    if name == "find":
        after_options = dropwhile(lambda word: word in ("-H", "-L", "-P"), words[1:])
        return [*takewhile(lambda word: word[:1] not in "-(!", after_options)], []
    if name == "cp":
        return operands[:-1], operands[-1:]
    if name in ("touch", "mkdir", "rm", "rmdir", "mv", "tee"):
        return operands[:-1] if name == "mv" else [], operands
    if name == "git" and operands[:1] == ["diff"]:
        return operands[1:], []
    return operands if name in _READ_FILES or name == "cd" else [], []


def acts_beyond_its_name(words: Words) -> bool:
    """Tell whether a command does more than its name says, so that no wildcard covers it."""
    return words[0] == "find" and any(map(_FIND_ACTS.fullmatch, words))


def stays_sandboxed(words: Words) -> bool:
    """Tell whether a command keeps its line in the sandbox, whatever `excludedCommands` says."""
    name = "".join(words[:1])
    is_inline_code = _INTERPRETER.fullmatch(name) and {"-c", "-e"} & {*words}
    return name == "cd" or bool(is_inline_code)


def is_never_auto_allowed(variables: Words, words: Words) -> bool:
    """Tell whether a sandboxed command still takes the usual way through the rules."""
    *_, inner = [[""], *unwrapped(words, only_harmless=False)]
    sets = [word for word in words if "=" in word] if words[:1] in (["env"], ["export"]) else []
    removes_the_unknown = inner[0] in ("rm", "rmdir") and "$" in "".join(inner)
    return (
        not all(map(HARMLESS_VARIABLE.match, (*variables, *sets)))
        or inner[0] in ("eval", "source", ".")
        or removes_the_unknown
        or acts_beyond_its_name(inner)
    )


def hides_its_target(words: Words) -> bool:
    """Tell whether an option of the command may name the folder to write in."""
    return words[0] in ("cp", "mv") and any(word.startswith("-") for word in words)


def only_edits(words: Words) -> bool:
    if words[0] == "sed":
        return bool(_SUBSTITUTES.fullmatch("".join(_operands(words)[:1])))
    return words[0] in ("touch", "mkdir", "rm", "rmdir", "cp")


def only_reads(words: Words) -> bool:
    name, *rest = words
    operands = _operands(words)
    if name == "timeout":
        return any(map(only_reads, [*unwrapped(words, only_harmless=True)][1:2]))
    if name == "xargs":
        return any(run[0] in _AFTER_XARGS for run in [*unwrapped(words, False)][1:2])
    if name == "git":
        reads = "".join(rest[:1]) in _GIT_READS or _GIT_LISTS.fullmatch(" ".join(rest))
        return bool(reads) and not any(word.startswith("--output") for word in rest)
    if name == "docker":
        return "".join(rest[:1]) in _DOCKER_READS
    if name == "sed":
        script = "".join(operands[:1])
        prints = "-n" in rest and _PRINTS_LINES.fullmatch(script)
        filters = len(operands) == 1 and _SUBSTITUTES.fullmatch(script)
        return bool(prints or filters) and not _edits_in_place(words)
    may_write = (name == "sort" and "-o" in rest) or (name == "uniq" and operands)
    if may_write or acts_beyond_its_name(words):
        return False
    return name in _READ_ONLY or " ".join(words) in _WHOLE_LINES
