"""The paths that a suite file names."""

import posixpath

from gatebench.base.inputs.documents import Part
from gatebench.episodes.worlds.mcp.observing import StateReader
from gatebench.episodes.worlds.mcp.workspace import FOLDER, SEEN_AS


def observed_path(part: Part, reader: StateReader) -> str:
    """Return a path as the state names it: within the copy, or within what is watched."""
    path = posixpath.normpath(part.name())
    if any(path == name or path.startswith(f"{name}/") for name in reader.watched):
        return path
    return path_in_the_copy(part)


def path_in_the_copy(part: Part) -> str:
    path = posixpath.normpath(part.name().replace(FOLDER, SEEN_AS))
    path = "." if path == SEEN_AS else path.removeprefix(f"{SEEN_AS}/")
    if path.startswith(("/", "~/", "{suite}")) or path.split("/")[0] == "..":
        raise part.error(
            f"{path} is outside the episode's folder. Give a path inside it, such as notes/a.txt."
        )
    return path


def place_to_write(part: Part, reader: StateReader) -> str:
    path = observed_path(part, reader)
    for name, place in reader.watched.items():
        if path == name or path.startswith(f"{name}/"):
            return f"{place}{path.removeprefix(name)}"
    return path
