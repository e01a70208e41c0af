"""Where data comes from, and whether that is its makers: for `data list` and manifests."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatebench.model.case import Origin
from gatebench.sources.data.finding import is_pinned_install, locate
from gatebench.sources.data.pins import (
    DataSet,
    Pin,
    content_of,
    data_set,
    matches,
    present,
    sha256,
)

_OWN_COPY = "your own copy"
_NOT_PINNED = "It is not the pinned version, so figures may differ from ours."


def origins_of(data: DataSet, names: Iterable[str]) -> list[Origin]:
    """One for each source. It names its files if the set has several."""
    by_source: dict[tuple[str, bool, str], list[str]] = {}
    for name in names:
        by_source.setdefault(_source(data, data.items[name]), []).append(name)
    is_uniform = len({_source(data, item) for item in data.items.values()}) == 1
    return [
        Origin(data.name if is_uniform else f"{data.name}/{','.join(files)}", *source)
        for source, files in by_source.items()
    ]


def _source(data: DataSet, item: Pin) -> tuple[str, bool, str]:
    if item.kind == "wheel":
        place = f"the package {item.path}"
    elif not item.repository:
        place = "a copy that was given with --from"
    else:
        place = f"github.com/{item.repository} at {item.commit[:12]}"
    makers = data.from_the_makers if item.from_the_makers is None else item.from_the_makers
    return place, makers, item.note or data.note


def describe_origin(origin: Origin) -> str:
    whose = {True: "the makers' own", False: "not from the makers", None: "origin not checked"}
    return f"{origin.source}: {whose[origin.from_the_makers]}. {origin.note}".strip()


def origins_in_use(name: str, given: Path | None) -> Iterator[Origin]:
    """Of a data set that a suite has opened, and so has checked but for what may differ."""
    data = data_set(name)
    folder = locate(data, given)
    if folder is None or not is_pinned_install(data, folder):
        yield Origin(name, _OWN_COPY, None)
        return
    growing = [file for file, item in data.items.items() if item.grows]
    own = [f for f in growing if not matches(data.items[f], present(folder / f) or folder)]
    yield from origins_of(data, (file for file in data.items if file not in own))
    yield from (Origin(f"{name}/{file}", _OWN_COPY, None, _NOT_PINNED) for file in own)


def origins_of_recordings(name: str, path: Path) -> list[Origin]:
    """A recording is known by its content, wherever the user keeps it."""
    data, found = data_set(name), []
    content = sha256(content_of(path)) if path.is_file() else None
    for file, item in data.items.items():
        first, _, inner = file.partition("/")
        is_named_alike = first == path.resolve().name.removesuffix(".gz")
        place = present(path / inner) if is_named_alike else None
        if item.sha256 == content or (place and matches(item, place)):
            found.append(file)
    return origins_of(data, found) or [Origin("recordings", _OWN_COPY, None)]
