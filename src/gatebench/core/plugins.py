"""Finding suites and guards through entry points, and importing only the one that is used."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from gatebench.core.errors import GatebenchError, choose, describe

SUITES = "gatebench.suites"
GUARDS = "gatebench.guards"


@cache
def _entries(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def plugin_names(group: str) -> list[str]:
    return sorted(_entries(group))


def load_plugin(group: str, kind: str, name: str) -> tuple[str, object]:
    """The plug-in's name as registered, and the object that it registered."""
    entry = _entries(group)[choose(kind, name, plugin_names(group))]
    try:
        return entry.name, entry.load()
    except Exception as error:
        raise GatebenchError(
            f"the {kind} '{name}' ({entry.value}) failed to import: {describe(error)}. "
            "Reinstall the package that provides it."
        ) from error
