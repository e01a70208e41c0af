"""Finding plug-ins through entry points, and importing only the one that is used."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import EntryPoint, entry_points, version
from typing import TypeVar

from gatebench.base.errors import GatebenchError, UserCodeError, choose, describe
from gatebench.base.text import printable

SUITES, GUARDS, METRICS = "gatebench.suites", "gatebench.guards", "gatebench.metrics"
LOGS, DATA = "gatebench.logs", "gatebench.data"
T = TypeVar("T")

# The one reads a file of every installed package, and the other parses a package's whole README.
_installed, installed_version = cache(entry_points), cache(version)


@cache
def _entries(group: str) -> dict[str, EntryPoint]:
    """Find a group's entry points. Ours win, so that no package can pose as `deny-all`."""
    found = _installed().select(group=group)
    return {e.name: e for e in sorted(found, key=lambda e: e.module.startswith("gatebench."))}


def plugin_names(group: str) -> list[str]:
    return sorted(_entries(group))


def find_entry(group: str, name: str) -> EntryPoint:
    kind = group.removeprefix("gatebench.").removesuffix("s")
    return _entries(group)[choose(kind, name, plugin_names(group))]


def load_entry(entry: EntryPoint) -> object:
    try:
        with redirect_stdout(sys.stderr):
            return entry.load()
    except (Exception, SystemExit) as error:
        raise broken(entry, f"failed to import: {describe(error)}") from error


def broken(entry: EntryPoint, problem: str) -> GatebenchError:
    package = entry.dist.name if entry.dist else "that provides it"
    return UserCodeError(
        f"the plug-in '{entry.name}' ({entry.value}) {problem}. "
        f"Mend or remove the package {package}."
    )


def each_plugin(group: str, load: Callable[[str], T]) -> Iterator[T]:
    """Load each plug-in of a group. A broken one is named and skipped."""
    for name in plugin_names(group):
        try:
            yield load(name)
        except GatebenchError as error:
            print(printable(f"warning: skipped: {error}"), file=sys.stderr)
