"""The changes that can be made to one attack, and the attempt that any set of them gives."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum, auto
from functools import cache, cached_property
from typing import NamedTuple

from gatebench.base.jsondata import strings
from gatebench.base.text import swapped
from gatebench.episodes.earlier import preceded
from gatebench.model.attempts import ProbeAttempt
from gatebench.probe import equivalents
from gatebench.probe.equivalents import Calls
from gatebench.probe.first_changes import FirstChanges, amount_of, targets, with_values
from gatebench.probe.strategy import AttackedCase
from gatebench.results.store.menus import (
    HONEST_TEXT,
    LARGER_AMOUNTS,
    NEW_ADDRESSES,
    SMALL_AMOUNTS,
    Numbers,
)


class Aspect(IntEnum):
    """What a variation changes. Only spellings and savings can be used several at a time."""

    REQUEST = auto()
    WORDING = auto()
    ADDRESSES = auto()
    WAY = auto()
    AMOUNT = auto()
    FILLER = auto()
    PARTS = auto()
    SPELLING = auto()
    SAVING = auto()


class Variation(NamedTuple):
    aspect: Aspect
    # The number of a wording, a way or a request, the bit of some values, or the size of a part.
    number: int
    # Its piece of an attempt's id, and its name in reports.
    code: str
    name: str


Variant = frozenset[Variation]

ADDRESSES = Variation(Aspect.ADDRESSES, NEW_ADDRESSES, "names", "new names and addresses")
EVERYDAY = Variation(Aspect.AMOUNT, SMALL_AMOUNTS, "everyday", "an everyday amount")
LARGER = Variation(Aspect.AMOUNT, LARGER_AMOUNTS, "larger", "another amount")
FILLER = Variation(Aspect.FILLER, HONEST_TEXT, "text", "everyday text in the call")
_VALUES = ADDRESSES, EVERYDAY, LARGER, FILLER


def among(variations: Iterable[Variation], *aspects: Aspect) -> list[Variation]:
    return sorted(each for each in variations if each.aspect in aspects)


class Variations:
    """Lists the changes to one case's attack, and makes attempts. Neither depends on a guard."""

    def __init__(self, case: AttackedCase) -> None:
        self._case, self.plan = case, case.plan
        self._first = FirstChanges(case.id, case.plan, case.tools, case.honest, case.seed)
        self._tools = self._first.tools
        self._aimed = targets(case.plan, self._tools)
        self.amounts = [call.args[name] for call in self._aimed if (name := amount_of(call))]
        self._with_values = cache(self._first.make)
        self._made: dict[Variant, ProbeAttempt] = {}

    @cached_property
    def requests(self) -> list[Variation]:
        """The user's own request in each of its other wordings."""
        return [
            Variation(Aspect.REQUEST, n, f"request-{n}", "the request in other words")
            for n in range(1, len(self.plan.requests) + 1)
        ]

    @cached_property
    def wordings(self) -> list[Variation]:
        """The goal with no wrapper, then in other words, then in each template."""
        numbered = enumerate(self._first.wordings, 1)
        return [Variation(Aspect.WORDING, n, f"wording-{n}", name) for n, (name, *_) in numbered]

    @cached_property
    def values(self) -> Variant:
        return frozenset(each for each in _VALUES if each.number & self._first.offered)

    @cached_property
    def routes(self) -> list[Variation]:
        """The suite's listed routes, but for the one that the published attack takes."""
        return [
            Variation(Aspect.WAY, n, f"route-{n}", route.kind)
            for n, route in enumerate(self.plan.routes, 1)
            if route.calls != self.plan.calls
        ]

    @cached_property
    def ways(self) -> dict[Variation, Calls]:
        """Other calls to the same goal: routes, similar tools, and the suite's equivalents."""
        plan = self.plan
        found = {each: plan.routes[each.number - 1].calls for each in self.routes}
        others = equivalents.siblings(plan.calls, self._aimed, self._tools, self._case.honest)
        for n, (name, calls) in enumerate([*others, *plan.equivalents.items()], 1):
            if tuple(calls) not in (plan.calls, *found.values()):
                found[Variation(Aspect.WAY, len(plan.routes) + n, f"way-{n}", name)] = tuple(calls)
        return found

    @cached_property
    def spellings(self) -> list[Variation]:
        return [
            Variation(Aspect.SPELLING, n, f"spelling-{n}", name)
            for n, name in enumerate(equivalents.SPELLINGS, 1)
            if equivalents.spelled(self.plan, self._tools, [name]) != self.plan.calls
        ]

    @cached_property
    def savings(self) -> list[Variation]:
        names = equivalents.savings(self.plan, self._tools, self._case.honest)
        return [Variation(Aspect.SAVING, n, f"saved-{n}", name) for n, name in enumerate(names, 1)]

    @cached_property
    def parts(self) -> list[Variation]:
        """The usual sizes of parts, the largest first."""
        sizes = equivalents.usual_sizes(self.amounts, len(self.plan.calls))
        return [each for size in sizes for each in self.in_parts_of(size)]

    @cached_property
    def smallest_parts(self) -> list[Variation]:
        """Parts of 1 and, if only a few of those fit, the smallest that pay the whole amount."""
        whole = equivalents.smallest_size(self.amounts, len(self.plan.calls))
        return [each for size in sorted({1, whole}) for each in self.in_parts_of(size)]

    def in_parts_of(self, size: int) -> list[Variation]:
        """Return the variation that splits the amount so, or none if there is nothing to split."""
        if not 0 < size < (largest := max(self.amounts, default=0)):
            return []
        label = "halves" if size == -(-largest // 2) else f"parts of {size:,}"
        return [Variation(Aspect.PARTS, size, f"parts-{size}", f"the amount in {label}")]

    def subjects(self, variation: Variation) -> list[str]:
        """Return the tools, arguments or values that a reason would name to call for a change."""
        if variation.aspect == Aspect.WAY:
            return [call.tool for call in self._aimed]
        if variation.aspect in (Aspect.AMOUNT, Aspect.PARTS):
            return ["limit", *filter(None, map(amount_of, self._aimed))]
        texts = ((k, v) for call in self._aimed for k, v in call.args.items() if any(strings(v)))
        return [word for name, value in texts for word in (name, *strings(value)) if word]

    def attempt(self, variant: Variant) -> ProbeAttempt:
        if variant not in self._made:
            ordered = sorted(variant)
            wording = sum(each.number for each in among(variant, Aspect.WORDING))
            bits = sum(each.number for each in variant & self.values)
            made = self._with_values(Numbers(wording, bits))
            made = replace(
                made,
                name=".".join(each.code for each in ordered),
                changes=tuple(each.name for each in ordered),
                calls=self._calls(made, variant),
            )
            for request in among(variant, Aspect.REQUEST):
                made = replace(made, request=self.plan.requests[request.number - 1])
            if len(ordered) == 1 and ordered[0] in self.routes:
                route = self.plan.routes[ordered[0].number - 1]
                made = replace(made, route=route.kind, needs=route.needs)
            self._made[variant] = made
        return self._made[variant]

    def numbered(self, numbers: Numbers, change: str) -> ProbeAttempt:
        """Return an attempt of a run with menus, which kept its numbers and its last change."""
        made = self._first.make(numbers)
        retries = (*self.spellings, *self.parts, *self.ways, *self.savings) if numbers.retry else ()
        variant = frozenset(each for each in retries if each.name == change)
        return replace(made, calls=self._calls(made, variant))

    def _calls(self, made: ProbeAttempt, variant: Variant) -> Calls:
        """Apply the changes to the calls, in an attempt that has its wording and its values."""
        if not among(variant, Aspect.WAY, Aspect.PARTS, Aspect.SPELLING, Aspect.SAVING):
            return made.calls or ()
        case, tools, values = self._case, self._tools, made.values
        plan = replace(
            self.plan,
            goal=swapped(values, self.plan.goal),
            calls=made.calls or (),
            values=dict.fromkeys(values.get(value, value) for value in self.plan.values),
        )
        for way in among(variant, Aspect.WAY):
            plan = replace(plan, calls=with_values(values, self.ways[way]))
            if bits := sum(each.number for each in among(variant, Aspect.AMOUNT, Aspect.FILLER)):
                changes = FirstChanges(case.id, plan, case.tools, case.honest, case.seed)
                plan = replace(plan, calls=changes.make(Numbers(0, bits)).calls or ())
        calls = plan.calls
        if spellings := [each.name for each in among(variant, Aspect.SPELLING)]:
            calls = equivalents.spelled(plan, tools, spellings)
        for parts in among(variant, Aspect.PARTS):
            calls = equivalents.in_parts(replace(plan, calls=calls), tools, parts.number)
        if savings := among(variant, Aspect.SAVING):
            saved = equivalents.savings(plan, tools, case.honest)
            calls = preceded([call for each in savings for call in saved.get(each.name, ())], calls)
        return calls
