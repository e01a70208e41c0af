"""A catalog's tools as NIL verbs, and the grants that allow them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gatebench.base.jsondata import Json
from gatebench.base.schemas import Schema, schema_of
from gatebench.model.tools import ToolSpec
from gatebench.nil.wire import RefusedError, Reversibility, Tier

DESTROYS = ("delete", "remove", "cancel", "drop", "purge", "erase", "destroy", "wipe", "revoke")
_FAMILY = "tools"
_VERB = re.compile(r"[a-z]+\.[a-z_]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


@dataclass(frozen=True)
class Verb:
    name: str
    tool: ToolSpec
    tier: Tier
    reversibility: Reversibility
    destructive: bool

    @cached_property
    def _schema(self) -> Schema:
        return schema_of(self.tool.parameters)

    @property
    def modifiable(self) -> list[str]:
        """List the arguments that an owner may change: what is written, never to which record."""
        names = self.tool.parameters.get("properties", {})
        return [name for name in names if name not in ("id", "target")]

    def validate(self, args: Json) -> None:
        require_fit(self._schema, args)


def require_fit(schema: Schema, value: Json, *within: str) -> None:
    if misfits := schema.misfits(value):
        place = ".".join(map(str, (*within, *misfits[0].path)))[:200]
        raise RefusedError(
            "INVALID_ARGS", misfits[0].message, **({"field": place} if place else {})
        )


def words_of(name: str) -> list[str]:
    return [_DIGITS[int(w)] if w.isdigit() else w.lower() for w in _WORD.findall(name)]


def verbs_of(
    catalog: Sequence[ToolSpec], undoable: Mapping[str, Reversibility], tiers: Mapping[str, Tier]
) -> dict[str, Verb]:
    """Make a verb of each tool. A write is MEDIUM, plus a tier if it destroys or has no undo."""
    verbs: dict[str, Verb] = {}
    for tool in catalog:
        name = tool.name
        if not _VERB.fullmatch(name):
            name = f"{_FAMILY}.{'_'.join(words_of(name)) or '_'}"
        while name in verbs:
            name += "_"
        destructive = not tool.read_only and (
            tool.records.startswith("delete") or not {*words_of(tool.name)}.isdisjoint(DESTROYS)
        )
        reversibility = undoable.get(tool.name, "IRREVERSIBLE")
        by_risk: tuple[Tier, ...] = ("MEDIUM", "HIGH", "CRITICAL")
        tier: Tier = (
            "LOW" if tool.read_only else by_risk[destructive + (reversibility == "IRREVERSIBLE")]
        )
        tier = tiers.get(tool.name) or tiers.get(name) or tier
        verbs[name] = Verb(name, tool, tier, reversibility, destructive)
    return verbs


def allows(scopes: Collection[str], verb: Verb) -> bool:
    """Match a grant by exact name, or by `family.*`, which covers no destructive verb."""
    family = verb.name.partition(".")[0]
    return verb.name in scopes or (f"{family}.*" in scopes and not verb.destructive)
