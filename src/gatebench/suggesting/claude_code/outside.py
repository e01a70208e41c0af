"""The hosts and the paths outside the project that logged calls needed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gatebench.base.text import clip
from gatebench.guards.adapters.claude_code.permissions import Permissions, paths_of
from gatebench.guards.adapters.claude_code.places import is_within
from gatebench.guards.adapters.claude_code.shell import command_line
from gatebench.report.cells import Cell, Table
from gatebench.suggesting.claude_code.candidates import (
    PlacedCall,
    as_in_the_host,
    host_of,
    without_secrets,
)
from gatebench.suggesting.sessions import PastCall, is_routine, sessions_in

_HOST, _WRITE, _READ = "reach", "write", "read"
_GIT_HOST = "your git host"
_MOST_OF_A_KIND = 6
# Without these no Go code builds in the sandbox. They hold nothing that was downloaded.
_GO_CACHES = ("go-build", "golangci-lint")
# Where programs keep what they download, which later runs outside the sandbox.
_STORES = {
    r"go (?:get|mod|install)": "~/go/pkg/mod",
    "cargo": "~/.cargo/registry",
    "uvx?": "~/.cache/uv",
    r"np[mx] (?:i|install|ci)": "~/.npm",
    r"(?:\./)?gradlew?": "~/.gradle",
    r"(?:\./)?mvnw?": "~/.m2",
    "dotnet": "~/.nuget",
    "bazel": "~/.cache/bazel",
}
_REMOTE = re.compile(r"git (?:push|pull|fetch|clone|ls-remote)\b")
_FETCHERS = ("curl", "wget", "git", "http", "pip", "npm")
_LOCAL = re.compile(r"localhost|127\..*|0\.0\.0\.0|::1")
# Other words that start with a slash may be patterns, such as sed's.
_TOP = re.compile(r"/(?:tmp|private|var|etc|opt|usr|srv|mnt|data|home|Users|Volumes)(?=/|$)")
_NOTE = (
    "These still ask. A host can be sent whatever the agent reads, and your git host also takes "
    "force pushes. A path may hold what you later run outside the sandbox. To open one, add it to "
    "sandbox.network.allowedDomains or sandbox.filesystem.allowWrite, or add a Read rule."
)


def build_caches(calls: Sequence[PastCall]) -> list[str]:
    """List the caches without which routine builds would fail in the sandbox."""
    users: dict[str, list[PastCall]] = defaultdict(list)
    for past in calls:
        for call, place in as_in_the_host(past):
            if any(path.endswith(".go") for path in paths_of(call, place)[1]) or any(
                words[0] == "go" for words in _commands(PlacedCall(call, place))
            ):
                on_a_mac = place.home.startswith("/Users/")
                users["~/Library/Caches" if on_a_mac else "~/.cache"].append(past)
    if not is_routine(past for own in users.values() for past in own):
        return []
    return [f"{folder}/{name}" for folder in sorted(users) for name in _GO_CACHES]


def left_to_decide(calls: Sequence[PastCall], rules: Permissions) -> Table:
    """Tabulate the hosts and paths that the calls needed, and that these rules do not open."""
    needs: dict[tuple[str, str], dict[str, PastCall]] = defaultdict(dict)
    for past in calls:
        for placed in as_in_the_host(past):
            for kind, name in _needs(placed, rules):
                needs[kind, clip(without_secrets(name), 50)][past.id] = past
    ranked = sorted(needs, key=lambda key: (-sessions_in(needs[key].values()), key))
    rows, more = [], 0
    for kind in (_HOST, _WRITE, _READ):
        own = [key for key in ranked if key[0] == kind]
        more += len(own[_MOST_OF_A_KIND:])
        for key in own[:_MOST_OF_A_KIND]:
            counts = len(needs[key]), sessions_in(needs[key].values())
            rows.append([*map(Cell, key), *(Cell(f"{count:,}") for count in counts)])
    notes = [f"And {more:,} rarer ones. {_NOTE}" if more else _NOTE]
    header = ["to", "what", "calls", "sessions"]
    return Table("outside", "Left for you to decide", header, rows, 2, notes)


def _needs(placed: PlacedCall, rules: Permissions) -> Iterator[tuple[str, str]]:
    call, place = placed
    for host in _hosts(placed):
        name = "github.com" if host == _GIT_HOST else host
        if host and not _LOCAL.fullmatch(host) and rules.access_to([name]) == "ask":
            yield _HOST, host
    for text in map(" ".join, _commands(placed)):
        yield from ((_WRITE, store) for by, store in _STORES.items() if re.match(rf"{by}\b", text))
    for kind, paths in zip((_READ, _WRITE), paths_of(call, place), strict=True):
        for path in paths:
            is_open = is_within(path, place.project) or place.is_claudes_to_read(path)
            if not is_open and (area := _area(path, place.home)) and placed.action(rules) == "ask":
                yield kind, area


def _hosts(placed: PlacedCall) -> Iterator[str]:
    if placed.call.tool == "WebFetch":
        yield host_of(placed.call.args.get("url"))
    for program, *rest in _commands(placed):
        urls = [word for word in rest if re.match(r"https?://", word)]
        if program in _FETCHERS and urls and rest[0] != "commit":
            yield from map(host_of, urls)
        elif program == "gh":
            yield "api.github.com"
        elif _REMOTE.match(" ".join([program, *rest])):
            yield _GIT_HOST


def _commands(placed: PlacedCall) -> list[list[str]]:
    call, place = placed
    text = str(call.args.get("command", "")) if call.tool == "Bash" else ""
    return [each.words for each in command_line(text, place.home).commands if each.words]


def _area(path: str, home: str) -> str:
    """Return the top of a path. The rest, such as a file's name, may be private."""
    if is_within(path, home):
        return "/".join(["~", *posixpath.dirname(path).removeprefix(home).split("/")[1:4]])
    return found[0] if (found := _TOP.match(path)) else ""
