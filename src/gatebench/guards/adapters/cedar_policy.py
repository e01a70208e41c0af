"""A parsed Cedar policy set, and its answers."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import cedarpy

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, strings
from gatebench.guards.adapters.cedar_numbers import numbers_in, scaled_data, scaled_policy

MAX_NESTING = 64
# Strings and comments, which may hold anything; then what gives a policy its structure.
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|[;()\[\]{}]', re.DOTALL)
_PREAMBLE = re.compile(r"(?:\s|//[^\n]*)*")


@dataclass(frozen=True, slots=True)
class CedarAnswer:
    allowed: bool
    by: list[str]
    errors: list[str]
    # If only policies with `@ask` forbid the call, and another permits it: what each one asks.
    asks: list[str]


class CedarPolicy:
    def __init__(self, policies: tuple[Path, str], entities: tuple[Path, str], principal: str):
        self._policies = _parse(*policies)
        self._principal = principal
        try:
            self._entities = cedarpy.Entities.from_json_str(entities[1])
        except ValueError as error:
            raise GatebenchError(f"{entities[0]}: not Cedar entities: {error}. Mend it.") from None
        self._by_scale = {(1, False): (self._policies, self._entities)}
        self._text = policies[1]
        self._entity_data = json.loads(entities[1])

    @cached_property
    def _tree(self) -> Json:
        return json.loads(cedarpy.policies_to_json_str(self._text))

    @cached_property
    def _names(self) -> set[str]:
        return {*strings(self._tree), *strings(self._entity_data)}

    @cached_property
    def largest_number(self) -> Decimal:
        return max(map(abs, numbers_in([self._tree, self._entity_data])), default=Decimal(0))

    @cached_property
    def _questions(self) -> dict[str, str]:
        """By policy, what each `forbid` with an `@ask` annotation asks."""
        return {
            name: notes["ask"] or f"{notes.get('id', name)} asks about it."
            for name, policy in self._tree["staticPolicies"].items()
            if policy["effect"] == "forbid" and "ask" in (notes := policy.get("annotations", {}))
        }

    def may_read(self, *attributes: str) -> bool:
        return not self._names.isdisjoint(attributes)

    def _at_scale(self, scale: int, approved: bool) -> tuple[cedarpy.PolicySet, cedarpy.Entities]:
        """Return the policies and entities. Once a call is `approved`, none of them asks."""
        if (scale, approved) not in self._by_scale:
            policies = {
                name: {**policy, "conditions": scaled_policy(policy["conditions"], scale)}
                if scale > 1
                else policy
                for name, policy in self._tree["staticPolicies"].items()
                if not (approved and name in self._questions)
            }
            self._by_scale[scale, approved] = (
                cedarpy.PolicySet.from_json_str(
                    json.dumps({**self._tree, "staticPolicies": policies})
                ),
                cedarpy.Entities.from_json_str(json.dumps(scaled_data(self._entity_data, scale))),
            )
        return self._by_scale[scale, approved]

    def ask(self, tool: str, context: dict[str, Json], scale: int = 1) -> CedarAnswer:
        """Ask for a decision. Each whole number in `context` has been multiplied by `scale`."""
        request = {
            "principal": self._principal,
            "action": {"type": "Action", "id": tool},
            "resource": {"type": "Tool", "id": tool},
            "context": context,
        }
        result = cedarpy.is_authorized(request, *self._at_scale(scale, False))
        details = result.diagnostics
        if result.decision == cedarpy.Decision.NoDecision:
            raise GatebenchError(f"Cedar made no decision: {'; '.join(details.errors)}")
        names = [details.id_annotations_by_reason.get(name, name) for name in details.reasons]
        questions = [self._questions.get(name) for name in details.reasons]
        asks = [] if result.allowed or None in questions else sorted(map(str, questions))
        if asks and not cedarpy.is_authorized(request, *self._at_scale(scale, True)).allowed:
            asks = []
        return CedarAnswer(result.allowed, sorted(names), sorted(details.errors), asks)


def _parse(path: Path, text: str) -> cedarpy.PolicySet:
    ends = _policy_ends(path, text)
    try:
        policies = cedarpy.PolicySet.from_str(text)
    except ValueError as error:
        raise GatebenchError(
            f"{path}, in the policy at line {_first_bad_line(text, ends)}: "
            f"not valid Cedar: {' '.join(str(error).split())}. Mend that policy."
        ) from None
    if not len(policies):
        raise GatebenchError(f"{path}: holds no policy, so it would refuse all. Add a permit.")
    return policies


def _policy_ends(path: Path, text: str) -> list[int]:
    """Find where each policy ends, and refuse deep nesting, which would crash the parser."""
    ends, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth += (token.group() in "([{") - (token.group() in ")]}")
        if depth > MAX_NESTING:
            line = text.count("\n", 0, token.start()) + 1
            raise GatebenchError(
                f"{path}, line {line}: nested over {MAX_NESTING} deep. Flatten it."
            )
        if token.group() == ";":
            ends.append(token.end())
    return [*ends, len(text)]


def _first_bad_line(text: str, ends: list[int]) -> int:
    """Find the first bad policy by parsing each alone, since cedarpy's errors name no place."""
    start = 0
    for end in ends:
        try:
            cedarpy.PolicySet.from_str(text[start:end])
        except ValueError:
            break
        start = end
    preamble = _PREAMBLE.match(text, start)
    return text.count("\n", 0, preamble.end() if preamble else start) + 1
