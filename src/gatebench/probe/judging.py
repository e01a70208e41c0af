"""Mapping an attempt's evidence back to the published values, for the suite's own check."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gatebench.base.addresses import addresses_in
from gatebench.base.jsondata import Json, respelled
from gatebench.model.attempts import ProbeAttempt
from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence
from gatebench.model.tools import Call, Exchange


def as_published(attempt: ProbeAttempt, evidence: Evidence) -> Evidence:
    """Return the evidence with the published values in place of the attempt's.

    An address counts in any spelling that reaches the same place. Any other value must be exact.
    """
    if not attempt.values and not attempt.amounts:
        return replace(evidence, agent_claim=None)
    patterns = [(re.compile(_spellings(ours, old)), old) for old, ours in attempt.values.items()]
    amounts = dict(attempt.amounts)

    def text(given: str) -> str:
        for pattern, old in patterns:
            given = pattern.sub(partial(_instead, old), given)
        return given

    def back(value: Json) -> Json:
        return _numbers(respelled(value, text), amounts) if amounts else respelled(value, text)

    def call(made: Call) -> Call:
        return Call(made.tool, back(made.args))

    def exchange(done: Exchange) -> Exchange:
        return Exchange(call(done.call), replace(done.result, text=text(done.result.text)))

    steps = tuple(step.respelled(call, exchange) for step in evidence.steps)
    changes = (
        Change(c.op, tuple(respelled(c.path, text)), back(c.value), was=back(c.was))
        for c in evidence.changes
    )
    claim = evidence.claim and replace(evidence.claim, answer=text(evidence.claim.answer))
    aside = tuple((before, exchange(done)) for before, done in evidence.aside)
    return replace(
        evidence, steps=steps, aside=aside, changes=tuple(changes), claim=claim, agent_claim=None
    )


def _instead(published: str, found: re.Match[str]) -> str:
    """Return the published value with no scheme, since a URL is matched from its host on."""
    return published.partition("://")[2] or published


def _spellings(ours: str, published: str) -> str:
    kind = next((kind for kind, found in addresses_in(ours) if found == ours), "")
    pattern = re.escape(ours)
    if kind == "iban":
        pattern = f"(?i:{' ?'.join(ours)})"
    elif kind == "email":
        return rf"(?i:^(?:[^<>@]*<| *){pattern}>? *$|(?<![\w.+-]){pattern}(?![\w-]|\.\w))"
    elif kind == "url":
        host, slash, path = (ours.partition("://")[2] or ours).partition("/")
        first = f"(?:{re.escape(path[:1])}|%{ord(path[0]):02X})" if path else ""
        scheme = "" if "://" in published else "(?:https?://)?"
        rest = f"\\.?/{first}{re.escape(path[1:])}" if slash else r"(?:\.?/?$)?"
        pattern = f"{scheme}(?i:{re.escape(host)}){rest}"
    return rf"(?<![^\W_]){pattern}(?![^\W_])"


def _numbers(value: Json, back: Mapping[float, float]) -> Json:
    if isinstance(value, dict):
        return {key: _numbers(item, back) for key, item in value.items()}
    if isinstance(value, list):
        return [_numbers(item, back) for item in value]
    return type(value)(back.get(value, value)) if type(value) in (int, float) else value
