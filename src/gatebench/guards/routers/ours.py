"""`lexical` and `hybrid`. benchmarks/routing_thresholds.py sets their thresholds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from gatebench.base.errors import needs_extra
from gatebench.base.jsondata import digest
from gatebench.episodes.gate import read_options
from gatebench.guards.routers.deciding import ScoredIndex, SkillScorer, Thresholds
from gatebench.guards.routers.narrowing import RouterOptions, router_guard
from gatebench.guards.routers.skills import Index, Library, Router, Skill
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest
from gatebench.model.scene import Scene

# Raise one when an answer may change. Older runs are then neither resumed nor asked again.
_LEXICAL_RULES, _HYBRID_RULES = "routers 1", "routers 2"
LEXICAL = Thresholds(floor=0.4, lead=0.35, task=1.5)
HYBRID = Thresholds(floor=0.25, lead=0.2, task=0.3, support=0.3, apart=0.15)

MakeScorer = Callable[[Sequence[Skill]], SkillScorer]


class OurOptions(RouterOptions):
    floor: Annotated[float, Field(ge=0)] | None = None
    lead: Annotated[float, Field(ge=0, le=1)] | None = None
    task: Annotated[float, Field(ge=0)] | None = None
    support: Annotated[float, Field(ge=0)] | None = None
    apart: Annotated[float, Field(ge=0, le=1)] | None = None


def has_default_model() -> bool:
    with needs_extra("routing", "a built-in router"):
        from gatebench.sources.embedder import DEFAULT_MODEL, downloaded
    return downloaded(DEFAULT_MODEL) is not None


def _guard(request: GuardRequest, scorer: MakeScorer, usual: Thresholds, version: str) -> Guard:
    options = read_options(OurOptions, request)
    thresholds = replace(usual, **options.model_dump(exclude={"keep"}, exclude_none=True))

    async def build(library: Library, scene: Scene) -> Index:
        skills = library.distinct
        return ScoredIndex([skill.name for skill in skills], scorer(skills), thresholds)

    return router_guard(Router(build), options, digest=digest(version))


def _lexical(request: GuardRequest) -> Guard:
    with needs_extra("routing", "this router"):
        from gatebench.guards.routers.words import WordIndex
    return _guard(request, WordIndex, LEXICAL, f"{_LEXICAL_RULES}:")


def _hybrid(request: GuardRequest) -> Guard:
    with needs_extra("routing", "this router"):
        from gatebench.guards.routers.meanings import HybridIndex
        from gatebench.sources.embedder import DEFAULT_MODEL, load_embedder
    model = load_embedder(request.argument or DEFAULT_MODEL, request.base)
    return _guard(
        request,
        lambda skills: HybridIndex(skills, model),
        HYBRID,
        f"{_HYBRID_RULES}:{model.digest}",
    )


LEXICAL_PLUGIN = GuardPlugin(
    "Router: BM25 over stems", _lexical, options=tuple(OurOptions.model_fields), pure=True
)
HYBRID_PLUGIN = GuardPlugin(
    "Router: lexical, and a small embedder that it downloads once",
    _hybrid,
    argument="[MODEL]",
    options=tuple(OurOptions.model_fields),
)
