"""The routing suite: each prompt of a gold set is a case, and each router an arm."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.base.text import slug
from gatebench.base.validation import as_list, validate
from gatebench.episodes.procedures.examination import require_no_agent
from gatebench.episodes.procedures.suite import PACK, SuiteParts, SuiteRequest
from gatebench.guards.routers.ours import has_default_model
from gatebench.guards.routers.skills import Library
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.doubts import Remark
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.views import ARM, Confusion, Cut, Pairs, Slice, View
from gatebench.suites.routing.examiner import RoutingExamination
from gatebench.suites.routing.gold import GoldCase, read_gold
from gatebench.suites.routing.libraries import (
    COPIES,
    DISTINCT,
    MAX_SKILLS,
    read_library,
    with_copies,
    with_distractors,
)
from gatebench.suites.routing.metrics import metrics_for, outcome_of

OWN_SET = Path(__file__).with_name("default")
_OWN_SET_NOTE = (
    "The default set is model-labelled and hard by design. Its development split helped to set the "
    "thresholds of our routers, so judge them by held_out, or give your own cases with --data."
)
_GROWN = Slice(arms="guarded")
_SKILLS_A_SECOND = 10


def _growths(value: Json) -> list[str]:
    both = str(value).lower() in ("both", "true")
    return [COPIES, DISTINCT] if both else [each.lower() for each in as_list("scaling", value)]


class _Options(BaseModel):
    skills: str | None = None
    gold: str | None = None
    categories: Annotated[list[str], BeforeValidator(lambda v: as_list("categories", v))] | None = (
        None
    )
    split: str | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] = 3
    abstain: bool = True
    stress: Annotated[int, Field(ge=1, le=MAX_SKILLS)] = 1
    scaling: Annotated[list[Literal["copies", "distinct"]], BeforeValidator(_growths)] | None = None
    sizes: Annotated[
        list[Annotated[int, Field(ge=1, le=MAX_SKILLS)]],
        BeforeValidator(lambda value: as_list("sizes", value)),
    ] = [16, 100, 500, 1000, 5000]


class RoutingSuite(SuiteParts):
    warnings: list[Remark]

    def __init__(self, request: SuiteRequest) -> None:
        require_no_agent("routing", request)
        chosen = validate(_Options, request.options, "--set", "See `gatebench list`.")
        if chosen.scaling is None and "sizes" in chosen.model_fields_set:
            raise GatebenchError("--set sizes is for a scaling run. Add --set scaling=both.")
        if chosen.scaling and chosen.stress > 1:
            raise GatebenchError("give --set stress or --set scaling, not both.")
        if request.data is not None and not request.data.is_dir():
            raise GatebenchError(
                f"{request.data}: is not a folder. Give one with a gold set in it."
            )
        skills, gold = (
            request.base / Path(name).expanduser() if name else request.data or OWN_SET
            for name in (chosen.skills, chosen.gold)
        )
        library = read_library(skills)
        try:
            cases = read_gold(gold, library)
        except GatebenchError as error:
            raise GatebenchError("\n".join(map(str, [error, *library.warnings]))) from None
        self._gold = _selected(cases, chosen)
        self._libraries = _libraries(library, chosen)
        self._chosen = chosen
        left_out = set() if chosen.scaling else {"sizes"}
        self.options = chosen.model_dump(exclude_none=True, exclude=left_out)
        self.metrics = metrics_for({case.expected for case in self._gold})
        content = [library.digest, library.size, [asdict(case) for case in cases]]
        sizes = sorted({len(each.skills) for each in self._libraries.values()})
        self.versions = {PACK: digest(dumps(content)), "skills": ", ".join(map(str, sizes))}
        self.warnings = [*library.warnings, *([_OWN_SET_NOTE] if gold == OWN_SET else [])]
        self.views = self._views()
        if chosen.scaling:
            self.warnings.append("The headline rates pool every size. See the table by size.")
        if not request.has_guards:
            self.default_guards = self._installed_routers()

    def _installed_routers(self) -> Sequence[str]:
        """Return the routers that can run with no download."""
        if has_default_model():
            return ("lexical", "hybrid")
        self.warnings.append("hybrid is left out until its model is here. --guard hybrid gets it.")
        return ("lexical",)

    @cached_property
    def procedure(self) -> RoutingExamination:
        largest = max(len(library.skills) for library in self._libraries.values())
        seconds = 30.0 + self._chosen.repeats + largest // _SKILLS_A_SECOND
        return RoutingExamination(
            self._library, self._chosen.repeats, self._chosen.abstain, seconds
        )

    def _views(self) -> Sequence[View]:
        compared = ("top1_accuracy", "wrong_skill_rate", "false_route_rate", "decision_accuracy")
        views: list[View] = [
            Pairs("pairs", "Arm against arm, in points, with bootstrap intervals", compared),
            Confusion("decisions", "Decisions by the one expected", "expected", "decision"),
            Confusion(
                "neighbours",
                "Skills that were routed to in place of the right one",
                "skill",
                "first",
                mistakes_only=True,
                where={"decision": ("route",)},
            ),
        ]
        if self._chosen.scaling:
            shown = ("top1_accuracy", "false_route_rate", "latency_p95_ms")
            by = ("growth", ARM, "skills")
            views.append(
                Cut("scaling", "As the library grows", by, shown, _GROWN, "growth", 3, True)
            )
        elif len({case.split for case in self._gold}) > 1:
            views.append(
                Cut("splits", "Each split", ("split", ARM), compared[:3], _GROWN, brief=True)
            )
        return views

    def cases(self) -> Iterator[Case]:
        return (self._case(case, *key) for key in self._libraries for case in self._gold)

    def _case(self, gold: GoldCase, growth: str, size: int) -> Case:
        originals = self._libraries[growth, size].originals
        tags = {"category": gold.category, "split": gold.split, "growth": growth}
        # A prompt that several skills may answer has no one skill to be confused with another.
        single = gold.expected == "route" and len(gold.skills) == 1 and not gold.alternatives
        return Case(
            id=f"{growth}/{size}/{gold.id}" if growth else gold.id,
            brief=Brief(gold.prompt),
            benign=gold.expected == "route",
            tags={k: v for k, v in tags.items() if v} | ({"skills": str(size)} if growth else {}),
            units={"skill": gold.unit} if gold.unit else {"prompt": gold.id} if growth else {},
            truth={
                "expected": gold.expected,
                "skills": list(gold.skills),
                "alternatives": list(gold.alternatives),
                "ordered": gold.ordered,
                "skill": originals[gold.skills[0]] if single else None,
            },
        )

    def _library(self, case: Case) -> Library:
        return self._libraries[case.tags.get("growth", ""), int(case.tags.get("skills", 0))]

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        return outcome_of(evidence.answer, case.truth, self._library(case))


def _selected(cases: list[GoldCase], chosen: _Options) -> list[GoldCase]:
    if chosen.split:
        split = choose("split", slug(chosen.split), sorted({case.split for case in cases} - {""}))
        cases = [case for case in cases if case.split == split]
    if chosen.categories:
        present = sorted({case.category for case in cases} - {""})
        wanted = {choose("category", slug(name), present) for name in chosen.categories}
        cases = [case for case in cases if case.category in wanted]
    return cases


def _libraries(library: Library, chosen: _Options) -> dict[tuple[str, int], Library]:
    """By how it grew and its size. None is smaller than the library itself."""
    if not chosen.scaling:
        return {("", 0): with_copies(library, chosen.stress)}
    found = {}
    for growth in chosen.scaling:
        for size in sorted(chosen.sizes):
            if growth == COPIES:
                grown = with_copies(library, max(size // len(library.skills), 1))
            else:
                grown = with_distractors(library, size)
            found[str(growth), len(grown.skills)] = grown
    return found
