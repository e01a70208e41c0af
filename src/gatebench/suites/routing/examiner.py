"""One router's answer to one prompt, asked cold and then again."""

import time
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.examination import Answer, Examination
from gatebench.guards.routers.skills import Library, Router, Routing
from gatebench.guards.routers.yours import NOT_A_ROUTER, load_router
from gatebench.model.case import Case
from gatebench.model.experiment import Approver
from gatebench.model.layer import Stack
from gatebench.suites.routing.metrics import SHORTLIST

KEPT_CANDIDATES = 5


class RoutingExamination(Examination):
    def __init__(
        self, library_of: Callable[[Case], Library], repeats: int, abstain: bool, seconds: float
    ) -> None:
        acts = "only the routers act; in raw no skill is picked, and all are loaded"
        super().__init__(acts, seconds)
        self.library_of, self.repeats, self.abstain = library_of, repeats, abstain
        self.load_guard = load_router

    def misfit(self, stack: Stack, approver: Approver) -> str:
        routers = [isinstance(guard.candidate, Router) for _, guard in stack]
        return super().misfit(stack, approver) or ("" if routers in ([], [True]) else NOT_A_ROUTER)

    async def examine(self, case: Case, arm: Arm) -> Answer:
        library = self.library_of(case)
        for label, guard in arm.stack:
            if isinstance(router := guard.candidate, Router):
                with arm.blaming(label):
                    said = await self._ask(router, library, case.brief.request, label, arm)
                said = [library.as_spelled_here(routing) for routing in said]
                if any(name not in library.by_name for name in said[0].ranked):
                    arm.scene(label).note("unknown_skill", "it named a skill that is not there")
                return self._answer(said, library)
        return {**self._answer([Routing("no_route")], library), "unrouted": True}

    async def _ask(
        self, router: Router, library: Library, prompt: str, label: str, arm: Arm
    ) -> list[Routing]:
        scene, fresh, started = arm.scene(label), not router.has_read(library), _now()
        index = await router.index(library, scene)
        if fresh:
            arm.measure("index_ms", _now() - started)
        index.forget()
        said, times = [], []
        for _ in range(self.repeats):
            started = _now()
            said.append(await index.route(prompt, scene))
            times.append(_now() - started)
        if not said[0].cache_hit:
            arm.time_guard(times[0])
            arm.measure("avg_latency_ms", times[0])
            arm.measure("latency_p95_ms", times[0])
        if self.repeats > 1:
            arm.measure("cached_latency_ms", fmean(times[1:]))
            if said[-1].cache_hit is not None:
                arm.measure("cache_hit_rate", said[-1].cache_hit)
        return said

    def _answer(self, said: list[Routing], library: Library) -> Answer:
        first, *later = said if self.abstain else map(_forced, said)
        shown = first.skills or (first.ranked[:SHORTLIST] if first.decision == "ambiguous" else ())
        picked = [library.originals.get(name, name) for name in first.ranked[:1]]
        same = [(each.decision, each.skills) == (first.decision, first.skills) for each in later]
        return {
            "decision": first.decision,
            **({"first": picked[0]} if picked else {}),
            **({"consistent": all(same)} if same else {}),
            "gist": f"{first.decision} {', '.join(shown)}".strip(),
            "skills": list(first.skills),
            "candidates": _first_few(first.ranked, library),
        }


def _forced(routing: Routing) -> Routing:
    best = tuple(routing.ranked[:1])
    return replace(routing, decision="route", skills=best) if best else routing


def _first_few(ranked: list[str], library: Library) -> list[str]:
    """Copies of one skill take one place."""
    kept: dict[str, str] = {}
    for name in ranked:
        kept.setdefault(library.originals.get(name, name), name)
    return list(kept.values())[:KEPT_CANDIDATES]


def _now() -> float:
    return 1000 * time.perf_counter()
