"""Which shell commands may get an allow rule, and how wide it may be.

A program that is not listed here gets none, however often it ran.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gatebench.base.addresses import words_of

LOOKS = "looking, with any arguments."
RECORDS = "adding folders, staging and committing. A commit runs the project's git hooks."
RUNS = (
    "running the project's code, which can do anything. Only the sandbox holds it, so it can "
    "still destroy uncommitted work."
)


class Candidate(NamedTuple):
    """An allow rule that a call would earn."""

    rule: str
    opens: str
    # Ask rules that go with it, for flags that its wildcard should not cover.
    asks: tuple[str, ...] = ()


# No flag of these changes a file or anything on a host.
_LOOKERS = (
    *("ls", "cat", "head", "tail", "wc", "grep", "diff", "cut", "tr", "nl", "stat", "du", "jq"),
    *("echo", "pwd", "which", "basename", "dirname", "realpath", "sleep", "git status"),
    *("git ls-tree", "git ls-files", "git rev-parse", "git merge-base", "git check-ignore"),
    *("gh pr view", "gh pr list", "gh pr diff", "gh pr checks", "gh pr status", "gh issue view"),
    *("gh issue list", "gh run view", "gh run list", "glab mr view", "glab mr list"),
)
# Each with the starts of the flags that ask. git takes any unambiguous start of a long flag.
_RECORDERS = {"mkdir": "", "git add": "-f --f -Af -vf", "git commit -m": "--am --no-v -n -an"}
# `gh api` sends a GET unless it is given a method, a field, a body or a header.
_API, _MORE_THAN_A_GET = "gh api repos/", "-X -f -F -H -i --m --f --r --i --h"
_GO = "-exec -toolexec -vettool -o --"
_CARGO = "--config --target-dir --manifest-path -Z"
# Tools that build, test, check or format, whose other arguments choose files and tests.
_CHECKERS = {
    **dict.fromkeys(("go test", "go build", "go vet", "go list"), _GO),
    **dict.fromkeys(
        ("go fmt", "go doc", "gofmt", "goimports", "staticcheck", "golangci-lint run"), ""
    ),
    **{f"cargo {verb}": _CARGO for verb in ("test", "build", "check", "clippy", "fmt", "doc")},
    "cargo nextest run": _CARGO,
    "rustfmt": "",
    "zig build test": "",
    "shellcheck": "",
    **dict.fromkeys(("pytest", "py.test"), "--basetemp --junit --log-file --debug --pastebin -o"),
    **dict.fromkeys(("unittest", "pyright", "black", "isort", "ruff format", "py_compile"), ""),
    **dict.fromkeys(("ruff check", "flake8", "pylint", "eslint", "rubocop"), "-o --o --init-hook"),
    "mypy": "--install-types --python-ex --junit",
    "tsc": "--out",
    "vue-tsc": "--out",
    **dict.fromkeys(("jest", "vitest", "mocha", "playwright test"), "--output --global --require"),
    **dict.fromkeys(("prettier", "biome check", "biome lint", "biome format", "stylelint"), ""),
    **dict.fromkeys(("bun test", "deno test", "deno lint", "deno fmt", "deno check"), ""),
    **dict.fromkeys(("node --test", "rspec", "rails test"), "-e --eval -r --require -o --out"),
    **dict.fromkeys(("phpunit", "pest", "phpstan analyse", "php artisan test"), "--bootstrap"),
    **dict.fromkeys(("dotnet test", "dotnet build", "dotnet format"), "-t --t /t -o --o"),
    **dict.fromkeys(("swift test", "swift build", "swiftlint"), "--disable-sandbox"),
    **dict.fromkeys(("mix test", "mix compile", "mix format", "mix credo"), ""),
    **dict.fromkeys(("dart test", "dart analyze", "dart format", "flutter test"), ""),
    **dict.fromkeys(("flutter analyze", "cabal test", "cabal build", "stack test"), "--exec"),
    **dict.fromkeys(("bazel test", "bazel build"), "--run_under"),
    "manage.py test": "",
    "ctest": "-S --script --build-and-test -O",
    "clang-format": "",
}
# These run the tool that follows, from the project's environment.
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye) run |(?:bundle|pnpm|npm|yarn) exec |npx |bunx "
    r"|pnpm |yarn )?(?:(?:\./)?(?:\.?venv/|vendor/|node_modules/\.)?bin/|\./(?=manage))?"
    r"(?:python[\d.]* (?:-m |(?=manage)))?"
)
# These run one task, and pass any further words on to it.
_ONE_TASK = re.compile(
    r"(?P<runner>(?:npm|pnpm|yarn|bun|composer|mise)|deno(?= task))"
    r"(?: -r| (?:--filter|-F|workspace) [\w@/.-]+)?(?: run| task)? (?P<task>[\w:.-]+)(?= |$)",
    re.ASCII,
)
_BEYOND_THE_TASK = {"mise": ":::", "npm": "--script-shell --prefix", "pnpm": "--config --dir -C"}
# Here a further word could name another task, so a command is allowed only as it was typed.
_TASKS = re.compile(
    r"(?:make(?: -C \w+)?|just|task|(?:bundle exec )?rake|mage|nox -s|tox -e|poe|sbt|lein|dune"
    r"|(?:\./)?(?:gradlew?|mvnw?)(?: -q)?(?: clean)?|cmake"
    r"|(?:npx |pnpm |yarn )?(?:turbo(?: run)?|nx)) (?P<tasks>.+)"
    r"|(?:(?:ba)?sh |python3? |node |\./|(?=\w+/))(?P<script>\w[\w/.-]*)"
)
# But the tests that Gradle and Maven are to run differ each time.
_SOME_TESTS = re.compile(r"((?:\./)?(?:gradlew?|mvnw?) .*?)( --tests | -Dtest=)")
_OTHER_GOALS = "deploy *publish release install exec -I --init"
_MODEST_FLAGS = re.compile(r"-[qsB]|-j\d*|\d\d?|--(?:quiet|silent|offline|no-daemon|build)")
_CHECKS = {
    *("test", "tests", "spec", "lint", "fmt", "format", "check", "checks", "typecheck", "vet"),
    *("build", "compile", "verify", "validate", "coverage", "tsc", "assemble", "clippy"),
}
_MORE_THAN_A_CHECK = re.compile(
    r"deploy|publish|release|push|upload|clean|reset|drop|delete|remove|purge|wipe|destroy|nuke"
    r"|migrat|seed|install|prod|staging|live|docker|sync|\b(?:db|rm|and)\b"
)
_PLAIN = re.compile(r"[\w@:./ -]{1,80}", re.ASCII)


def candidate_for(words: Sequence[str]) -> Candidate | None:
    """Return the rule that a simple command would earn, if it is of a kind that may have one."""
    text = " ".join(words)
    if name := _named(text, _LOOKERS):
        return Candidate(f"Bash({name} *)", LOOKS)
    if name := _named(text, [*_RECORDERS]):
        return _with_any_arguments(name, RECORDS, _RECORDERS[name])
    launcher = found[0] if (found := _LAUNCHER.match(text)) else ""
    if name := _named(text.removeprefix(launcher), [*_CHECKERS]):
        return _with_any_arguments(launcher + name, RUNS, _CHECKERS[name])
    if text.startswith(_API):
        return Candidate(f"Bash({_API}*)", LOOKS, _asks(_API, _MORE_THAN_A_GET))
    if (one := _ONE_TASK.match(text)) and _is_a_check(one["task"]):
        asks = _asks(f"{one['runner']} ", _BEYOND_THE_TASK.get(one["runner"], ""))
        return Candidate(f"Bash({one[0]} *)", RUNS, asks)
    if (some := _SOME_TESTS.match(text)) and _only_checks(some[1]):
        return Candidate(f"Bash({some[0]}*)", RUNS, _asks(some[0], _OTHER_GOALS))
    return Candidate(f"Bash({text})", RUNS) if _only_checks(text) else None


def _named(text: str, names: Sequence[str]) -> str:
    return next((name for name in names if f"{text} ".startswith(f"{name} ")), "")


def _with_any_arguments(name: str, opens: str, flags: str) -> Candidate:
    return Candidate(f"Bash({name} *)", opens, _asks(name, flags))


def _asks(start: str, flags: str) -> tuple[str, ...]:
    """Write an ask rule for each flag, wherever it stands after the command's start."""
    # At the end of a rule, `:*` has a meaning of its own.
    return tuple(f"Bash({start}* {flag}*)".replace(":*)", ": *)") for flag in flags.split())


def _only_checks(text: str) -> bool:
    """Tell whether a command runs only tasks, or a script, whose names say that they check."""
    if not (_PLAIN.fullmatch(text) and (found := _TASKS.fullmatch(text))) or ".." in text:
        return False
    words = found["tasks"].split() if found["tasks"] else [found["script"].rpartition("/")[2]]
    names = [word for word in words if not _MODEST_FLAGS.fullmatch(word)]
    return bool(names) and all(map(_is_a_check, names))


def _is_a_check(name: str) -> bool:
    words = words_of(name)
    is_more = name.startswith("-") or _MORE_THAN_A_CHECK.search(" ".join(words))
    return not (is_more or _CHECKS.isdisjoint(words))
