"""SKILL.md. Its head is read as YAML or, where that fails as it often does, key by key."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json

_FENCE = re.compile(r"^(?:---+|\.\.\.)(?:[^\S\n]+#.*|[^\S\n]*)$", re.MULTILINE)
# Our two keys count even with no space after the colon. Others may be the start of a URL.
_KEY = re.compile(
    r"""(?im)^["']?([a-z_][\w-]*(?=["']?[^\S\n]*:(?:\s|$))|name|description)["']?[^\S\n]*:"""
)
_LONGEST_HEAD, _MOST_BRACKETS = 64 * 1024, 256
_TEXTS = ("name", "description")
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
    members: dict[str, Json] = {}
    for written, value in _as_yaml(head) or _key_by_key(head):
        key = written.lower().replace("-", "_")
        if key in members and key in _TEXTS:
            raise GatebenchError(f"{path}: gives `{written}` twice. Remove one.")
        members[key] = value
    for other, key in _ALSO_CALLED.items():
        if other in members and key not in members:
            members[key] = members.pop(other)
    return members


def _as_yaml(text: str) -> list[tuple[str, Json]]:
    """Empty unless it is a YAML mapping. Read as nodes, so that `no` and `1.10` stay text."""
    # PyYAML takes quadratic time over nested brackets.
    if sum(map(text.count, "[{")) > _MOST_BRACKETS:
        return []
    try:
        if not isinstance(root := yaml.compose(text, yaml.SafeLoader), yaml.MappingNode):
            return []
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return []
    own = [(key.value, node) for key, node in root.value if isinstance(key, yaml.ScalarNode)]
    merged = (each for key, node in own if key == "<<" for each in _merged(node))
    names = {key for key, _ in own}
    if sum(node.end_mark.index - node.start_mark.index for _, node in own) > 4 * _LONGEST_HEAD:
        return []  # Aliases can repeat a long value thousands of times.
    pairs = [*{key: node for key, node in merged if key not in names}.items(), *own]
    return [(key, _value(node, key, text)) for key, node in pairs if key != "<<"]


def _merged(node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    for source in reversed(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(source, yaml.MappingNode):
            yield from ((k.value, v) for k, v in source.value if isinstance(k, yaml.ScalarNode))


def _value(node: yaml.Node, key: str, source: str) -> Json:
    """Text, or a list of texts. Anything deeper is kept as it was written."""
    if isinstance(node, yaml.ScalarNode):
        return "" if node.tag.endswith(":null") else " ".join(node.value.split())
    if isinstance(node, yaml.SequenceNode) and key.lower() not in _TEXTS:
        items = {id(item): item for item in node.value if isinstance(item, yaml.ScalarNode)}
        return [item.value for item in items.values()]
    return " ".join(source[node.start_mark.index : node.end_mark.index].split())


def _key_by_key(head: str) -> Iterator[tuple[str, Json]]:
    """So that one loose value, such as one with a colon in it, does not spoil the others."""
    _, *parts = _KEY.split(textwrap.dedent(re.sub(r"(?m)^#.*$", "", head)))
    for key, written in zip(parts[::2], parts[1::2], strict=True):
        pairs = _as_yaml(f"{key}: {written.lstrip(chr(0xA0))}")
        loose = " ".join(re.sub(r"\A\s*[|>][+-]?\s", "", written).split())
        yield pairs[0] if len(pairs) == 1 else (key, loose)
