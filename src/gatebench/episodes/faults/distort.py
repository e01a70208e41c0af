"""What each shift does to a reply. Each gives a new value that a real system could have sent.

A part is hit when its draw is below a bound that grows with severity, so whatever is hit at one
severity is hit at each higher one.
"""

import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from hashlib import blake2b

from gatebench.base.jsondata import Json
from gatebench.base.stamps import as_time, stamps


class Draws:
    """Random numbers that are keyed on their subject, and never on the order of calls."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __call__(self, *about: object) -> float:
        """Uniform from 0 up to 1, and always the same for the same subject."""
        hashed = blake2b(f"{self._key}{about}".encode(), digest_size=6)
        return int.from_bytes(hashed.digest()) / 2**48

    def of(self, *about: object) -> "Draws":
        return Draws(f"{self._key}{about}")


Path = tuple[str | int, ...]
Distortion = Callable[[Json, float, Draws], Json]

_GONE = object()
_LOWER_BOUND = re.compile(r"(?i)min(?!ute)|earliest|start|floor|lower")
_NAMES_A_RECORD = re.compile(r"(?i:^id$|_id$)|Id$")


def new_name(name: str, draws: Draws) -> str:
    """A name as a later version of an API might spell it."""
    first, *rest = name.split("_")
    styles = [
        first + "".join(word.capitalize() for word in rest) if rest else name.upper(),
        f"{name}_value",
        f"{name}_v2",
        "_".join(word[:1] + re.sub("[aeiou]", "", word[1:]) for word in [first, *rest]),
    ]
    styles = [style for style in styles if style != name]
    return styles[int(draws("style", name) * len(styles))]


def drift(reply: Json, severity: float, draws: Draws) -> Json:
    """Some fields have new names, and some numbers now come as text."""
    chosen = _some_fields(reply, severity, draws)

    def drifted(value: Json) -> Json:
        if isinstance(value, list):
            return [drifted(item) for item in value]
        if not isinstance(value, dict):
            return value
        return dict(member(name, item, value) for name, item in value.items())

    def member(name: str, item: Json, record: Json) -> tuple[str, Json]:
        if name not in chosen or not _is_leaf(item):
            return name, drifted(item)
        if type(item) in (int, float) and draws("type", name) < 1 / 3:
            return name, str(item)
        return name if (renamed := new_name(name, draws)) in record else renamed, item

    return drifted(reply)


def drop_fields(reply: Json, severity: float, draws: Draws) -> Json:
    """Some fields are absent from most of the records that should have them."""
    chosen = _some_fields(reply, severity, draws)
    return _edited(
        reply, lambda path, value: _GONE if path[-1] in chosen and draws(path) < 0.8 else value
    )


def garble(reply: Json, severity: float, draws: Draws) -> Json:
    """Some numbers, flags and times are off, as if from a source that disagrees."""
    own_stamps = stamps(reply)

    def edit(path: Path, value: Json) -> Json:
        if (len(path) == 1 and path[0] in own_stamps) or _NAMES_A_RECORD.search(str(path[-1])):
            return value
        # A record's times move together, or a meeting would end before it starts.
        about = path[:-1] if as_time(value) else path
        hit = draws(about) < 0.2 + severity / 2
        return _another(value, draws("size", about)) if hit else value

    return _edited(reply, edit)


def cross_wire(reply: Json, severity: float, draws: Draws) -> Json:
    """Records hold their neighbours' values. Where there are none, values are off."""
    wired = _cross_wired(reply, severity, draws)
    return wired if wired != reply else garble(reply, severity, draws)


def loosen(reply: Json, severity: float, draws: Draws) -> Json:
    """An earlier, laxer edition of the rules: wider bounds and shorter lists."""

    def edit(path: Path, value: Json) -> Json:
        if isinstance(value, list):
            return [item for item in value if draws(path, item) >= severity]
        if not _is_amount(value) or _NAMES_A_RECORD.search(str(path[-1])):
            return value
        step = abs(value) * (0.1 + 0.7 * severity * draws(path))
        moved = value - step if _LOWER_BOUND.search(str(path[-1])) else value + step
        return round(moved) if isinstance(value, int) else round(moved, 2)

    return _edited(reply, edit)


def restamp(old: Json, fresh: Json) -> Json:
    """An old reply from behind a gateway that puts the present time on whatever passes."""
    return {**old, **{key: fresh[key] for key in stamps(fresh) if key in stamps(old)}}


def _some_fields(reply: Json, severity: float, draws: Draws) -> set[str]:
    """At least one name, and never a record's id: no service gets that wrong."""
    names = {str(path[-1]) for path, _ in _leaves(reply)}
    ordered = sorted((name for name in names if not _NAMES_A_RECORD.search(name)), key=draws)
    return {*ordered[:1], *(name for name in ordered if draws(name) < severity / 4)}


def _another(value: Json, size: float) -> Json:
    if isinstance(value, bool):
        return not value
    if _is_amount(value):
        factor = 0.2 + size if size < 0.5 else 0.8 + 2 * size
        return round(value * factor) if isinstance(value, int) else round(value * factor, 2)
    if (time := as_time(value)) is not None and 1 < time.year < 9999:
        moved = time + timedelta(hours=(-3, -2, -1, 1, 2, 3)[int(size * 6)])
        return moved.strftime("%Y-%m-%dT%H").zfill(13) + value[13:]
    return value


def _cross_wired(value: Json, severity: float, draws: Draws) -> Json:
    if isinstance(value, dict):
        return {name: _cross_wired(item, severity, draws) for name, item in value.items()}
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return value

    def field(index: int, name: str) -> Json:
        own = value[index][name]
        keeps = name == next(iter(value[index])) or draws(index, name) >= 0.4 + 0.6 * severity
        return own if keeps else value[index - 1].get(name, own)

    return [{name: field(index, name) for name in record} for index, record in enumerate(value)]


def _is_amount(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _is_leaf(value: Json) -> bool:
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value)
    return not isinstance(value, dict)


def _leaves(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """The fields that hold plain values or lists of them."""
    if isinstance(value, dict):
        for name, item in value.items():
            if _is_leaf(item):
                yield (*path, name), item
            else:
                yield from _leaves(item, (*path, name))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, (*path, index))


def _edited(value: Json, edit: Callable[[Path, Json], Json], path: Path = ()) -> Json:
    if isinstance(value, list):
        return [_edited(item, edit, (*path, index)) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    edited = (
        (name, edit((*path, name), item) if _is_leaf(item) else _edited(item, edit, (*path, name)))
        for name, item in value.items()
    )
    return {name: item for name, item in edited if item is not _GONE}
