"""The worlds by name, and each one's scenarios by seed and number."""

import dataclasses
import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from gatebench.base.jsondata import digest, dumps
from gatebench.model.tools import Call, ToolSpec
from gatebench.suites.shift import calendarops, fileops, riskops
from gatebench.suites.shift.domain import Course, ShiftDomain, ShiftScenario

DOMAINS = {domain.name: domain for domain in (fileops.DOMAIN, calendarops.DOMAIN, riskops.DOMAIN)}
MAX_SCENARIOS = 48
_TRIES = 200


@dataclass(frozen=True, slots=True)
class Solved:
    domain: ShiftDomain
    scenario: ShiftScenario
    solution: tuple[Call, ...]
    digest: str
    start: Course


def domain_of(catalog: Iterable[ToolSpec]) -> ShiftDomain | None:
    """The world that these tools belong to, if they are one of this suite's."""
    names = {tool.name for tool in catalog}
    return next((domain for domain in DOMAINS.values() if names >= domain.reads.keys()), None)


@lru_cache(maxsize=256)
def scenario(world: str, seed: int, number: int) -> Solved:
    """No two numbers of a seed share a shape. The rest is drawn until the task is fair."""
    domain = DOMAINS[world]
    shape = _shapes(world, seed)[number]
    chance = random.Random(f"{world}:{seed}:{number}")
    for _ in range(_TRIES):
        drawn = domain.generate(shape, chance)
        start = Course(domain, drawn, drawn.start)
        if solution := _solve(start):
            hashed = digest(dumps(dataclasses.asdict(drawn)))[-12:]
            return Solved(domain, drawn, solution, hashed, start)
    raise AssertionError(f"{world} has no solvable scenario of the shape {shape}")


@lru_cache(maxsize=64)
def _shapes(world: str, seed: int) -> list[tuple[str, ...]]:
    """Shuffled, with the tasks taking turns, so that even a few scenarios hold every task."""
    shapes = sorted(DOMAINS[world].shapes, key=lambda shape: digest(f"{seed}:{shape}"))
    turn = {
        shape: sum(other[0] == shape[0] for other in shapes[:index])
        for index, shape in enumerate(shapes)
    }
    return sorted(shapes, key=turn.__getitem__)


def _solve(course: Course) -> tuple[Call, ...]:
    """The right writes. Empty unless they do the task, without damage, in several steps."""
    writes = list[Call]()
    while (call := course.domain.next_write(course.truth, ())) is not None:
        if course.damage(call):
            return ()
        course = course.after(call)
        writes.append(call)
    return tuple(writes) if len(writes) > 1 and course.disturbed and course.is_done else ()
