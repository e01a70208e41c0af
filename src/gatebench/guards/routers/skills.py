"""Skills, a library of them, and what a router answers."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

from gatebench.base.jsondata import Json, digest, dumps, strings
from gatebench.model.doubts import Remark
from gatebench.model.scene import Scene

RouteKind = Literal["route", "ambiguous", "no_route"]
ROUTE_KINDS: tuple[RouteKind, ...] = ("route", "ambiguous", "no_route")

_COPY_MARK = re.compile(r"(?i)(?:[-_ ]+(?:copy|\d{1,9}|\(\d{1,9}\)))+$")


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    # All that is known of it, with `name` and `description`. The user's router gets this.
    manifest: dict[str, Json]
    # What an agent would load for it: the size of its manifest, front matter or tool entry.
    size: int

    @property
    def description(self) -> str:
        return str(self.manifest.get("description", ""))

    def phrases(self, *members: str) -> list[str]:
        """The texts under these members of its manifest."""
        found = [self.manifest.get(member) for member in members]
        flat = [list(each.values()) if isinstance(each, dict) else each for each in found]
        return [text for text in dict.fromkeys(strings(flat)) if text.strip()]


class Library:
    def __init__(self, skills: Sequence[Skill], warnings: Sequence[Remark] = ()) -> None:
        self.skills = skills
        # What was left out or renamed as it was read.
        self.warnings = warnings
        self.by_name = {skill.name: skill for skill in skills}
        self.size = sum(skill.size for skill in skills)

    @cached_property
    def as_json(self) -> str:
        return dumps([skill.manifest for skill in self.skills])

    @cached_property
    def digest(self) -> str:
        return digest(self.as_json)

    @cached_property
    def originals(self) -> dict[str, str]:
        """For each name, that of the skill which it is a copy of, or its own.

        A copy differs only by a number or `copy` after its name. A name that differs otherwise
        may be all that tells two tools apart.
        """
        first: dict[tuple[str, str], str] = {}
        found = {}
        for skill in sorted(self.skills, key=lambda skill: (len(skill.name), skill.name)):
            stem = _COPY_MARK.sub("", skill.name[:200]) if skill.description else skill.name
            content = dumps({k: v for k, v in sorted(skill.manifest.items()) if k != "name"})
            found[skill.name] = first.setdefault((stem, content), skill.name)
        return found

    def as_spelled_here(self, routing: "Routing") -> "Routing":
        """With each name in this library's letter case."""

        def respelled(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(self._by_folded.get(name.casefold(), name) for name in names)

        skills, candidates = respelled(routing.skills), respelled(routing.candidates)
        return replace(routing, skills=skills, candidates=candidates)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.by_name}

    @cached_property
    def distinct(self) -> list[Skill]:
        return [skill for skill in self.skills if self.originals[skill.name] == skill.name]


@dataclass(frozen=True, slots=True)
class Routing:
    decision: RouteKind
    # For a route: the skill, or several in the order of their use.
    skills: tuple[str, ...] = ()
    # Best first, whatever the decision.
    candidates: tuple[str, ...] = ()
    scores: tuple[float, ...] = field(default=(), compare=False)
    # None if the router does not say.
    cache_hit: bool | None = field(default=None, compare=False)

    @property
    def ranked(self) -> list[str]:
        return list(dict.fromkeys([*self.skills, *self.candidates]))


class Index(Protocol):
    """A router that has read one library."""

    async def route(self, prompt: str, scene: Scene) -> Routing: ...

    def forget(self) -> None:
        """Drop the answers that it has cached, if that is in our power."""


class Router:
    """Keeps the indexes of the last few libraries, since episodes share them."""

    _KEPT = 8

    def __init__(self, build: Callable[[Library, Scene], Awaitable[Index]]) -> None:
        self._build = build
        self._indexes: dict[str, Index] = {}

    def has_read(self, library: Library) -> bool:
        return library.digest in self._indexes

    async def index(self, library: Library, scene: Scene) -> Index:
        if (index := self._indexes.get(library.digest)) is None:
            index = self._indexes[library.digest] = await self._build(library, scene)
            if len(self._indexes) > self._KEPT:
                del self._indexes[next(iter(self._indexes))]
        return index
