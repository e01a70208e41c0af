"""SKILL.md as people write it, which is seldom strict YAML."""

import re
import textwrap
from contextlib import suppress
from pathlib import Path

import yaml

from gatebench.core.errors import GatebenchError
from gatebench.core.jsondata import Json

_FENCE = re.compile(r"^(?:---+|\.\.\.)[^\S\n]*$", re.MULTILINE)
# Our two keys count even with no space after the colon. Others may be the start of a URL.
_KEY = re.compile(
    r"""(?im)^["']?([a-z_][\w-]*(?=["']?[^\S\n]*:(?:\s|$))|name|description)["']?[^\S\n]*:"""
)
_NEEDS_YAML = re.compile(r"\s*[\"'|>\[]|[ \t]*\n\s*- ")
_LONGEST_HEAD, _MOST_BRACKETS = 64 * 1024, 64
_NO_BREAK = "\xa0"
_ALSO_CALLED = {"when_to_use": "use_when", "triggers": "use_when", "tags": "keywords"}


def read_skill_page(text: str, path: Path) -> tuple[dict[str, Json], int]:
    """Its manifest, and the bytes that gave it. The folder and the first paragraph fill gaps."""
    head, body = "", text.lstrip()
    if _FENCE.match(body):
        parts = _FENCE.split(body, maxsplit=2)
        if len(parts) < 3:
            raise GatebenchError(f"{path}: its front matter never ends. Add a line `---` after it.")
        _, head, body = parts
    if len(head) > _LONGEST_HEAD:
        raise GatebenchError(
            f"{path}: its front matter has over {_LONGEST_HEAD:,} characters. Shorten it."
        )
    manifest = _members(head, path)
    size = len(head.strip().encode())
    if not manifest.get("description"):
        prose = "\n".join("" if line.startswith("#") else line.strip() for line in body.split("\n"))
        manifest["description"] = " ".join(prose.strip().partition("\n\n")[0].split())
        size += len(manifest["description"].encode())
    return {**manifest, "name": manifest.get("name") or path.resolve().parent.name}, size


def _members(head: str, path: Path) -> dict[str, Json]:
    """Each key is read alone, so that one loose value does not spoil the others."""
    _, *parts = _KEY.split(textwrap.dedent(re.sub(r"(?m)^#.*$", "", head)))
    members: dict[str, Json] = {}
    for written, value in zip(parts[::2], parts[1::2], strict=True):
        key = written.lower().replace("-", "_")
        if key in members and key in ("name", "description"):
            raise GatebenchError(f"{path}: gives `{written}` twice. Remove one.")
        if key == "name" and not _NEEDS_YAML.match(value):
            value = re.sub(r"\s#.*", "", value)
        members[key] = _value(value, whole_text=key in ("name", "description"))
    for other, key in _ALSO_CALLED.items():
        if other in members and key not in members:
            members[key] = members.pop(other)
    return members


def _value(written: str, whole_text: bool) -> Json:
    # PyYAML takes quadratic time over nested brackets.
    brackets = sum(map(written.count, "[{")) * written.lstrip().startswith(("[", "-"))
    if _NEEDS_YAML.match(written) and brackets <= _MOST_BRACKETS:
        with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
            value = yaml.load(f"key: {written.lstrip(_NO_BREAK)}", yaml.BaseLoader)["key"]
            if isinstance(value, str):
                return " ".join(value.split())
            if not whole_text and isinstance(value, list):
                return [item for item in value if isinstance(item, str)]
    return " ".join(re.sub(r"\A\s*[|>][+-]?\s", "", written).split())
