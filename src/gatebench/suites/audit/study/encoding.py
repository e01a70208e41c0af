"""The one spelling of an artifact, which its digest covers, and the strict reading of files."""

import json
from pathlib import Path
from typing import TypeVar

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, parse_json, read_text
from gatebench.base.jsondata import Json, differences, digest
from gatebench.base.validation import validate
from gatebench.suites.audit.study.artifacts import Record
from gatebench.suites.audit.study.fields import quoted

R = TypeVar("R", bound=Record)

LARGEST_FILE = 32 * MIB
# AuditBench is written in Go, whose encoder escapes these.
_ESCAPES = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&\u2028\u2029"}


def encode(value: object) -> bytes:
    text = json.dumps(_spelled(value), indent=2, ensure_ascii=False, allow_nan=False)
    return text.translate(_ESCAPES).encode() + b"\n"


def digest_of(value: object) -> str:
    return digest(encode(value))


def _spelled(value: object) -> Json:
    if isinstance(value, Record):
        return {key: _spelled(item) for key, item in value if item or key != "limitations"}
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_spelled(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def first_difference(found: Record, expected: Record) -> str | None:
    if found == expected:
        return None
    return next(differences(found.model_dump(), expected.model_dump()), None)


def refuse_symlink(path: Path) -> None:
    if path.is_symlink():
        raise GatebenchError(f"{path}: is a symlink. Put the real file or folder in its place.")


def require_plain_file(path: Path) -> None:
    refuse_symlink(path)
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise GatebenchError(f"{path}: {problem}. docs/studies.md lists a study's files.")
    require_small(path, path.stat().st_size)


def require_small(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise GatebenchError(
            f"{path}: larger than the limit of {LARGEST_FILE // MIB} MiB for a study's file. "
            "Shorten it, or divide the study."
        )


def read(path: Path, kind: type[R]) -> R:
    return build(kind, _read_json(path), str(path))


def read_list(path: Path, kind: type[R]) -> list[tuple[str, R]]:
    """Each entry with its place."""
    entries = validate(list, _read_json(path), str(path), "Put [ and ] around its entries.")
    places = (f"{path}, entry {number}" for number in range(1, len(entries) + 1))
    return [
        (place, build(kind, entry, place)) for place, entry in zip(places, entries, strict=True)
    ]


def build(kind: type[R], value: Json, place: str) -> R:
    return validate(kind, value, place, "Mend that; docs/studies.md lists the fields.")


def _read_json(path: Path) -> Json:
    def without_repeats(pairs: list[tuple[str, Json]]) -> Json:
        members: dict[str, Json] = {}
        for key, value in pairs:
            if key in members:
                name = members.get("id", members.get("scenario_id"))
                where = f" in the object for {quoted(name)}" if isinstance(name, str) else ""
                raise GatebenchError(f"{path}: duplicate key {quoted(key)}{where}. Keep one.")
            members[key] = value
        return members

    require_plain_file(path)
    return parse_json(read_text(path, LARGEST_FILE), str(path), "Mend that.", without_repeats)
