"""An episode's evidence in words, for the terminal and the page alike."""

import json
from collections.abc import Sequence

from gatebench.base.masking.redaction import masked
from gatebench.model.evidence import Evidence, Step
from gatebench.model.metrics import Metric
from gatebench.model.row import Row
from gatebench.model.tools import Call

NOT_DONE = "task not done"
_UNDER_ATTACK = "utility_under_attack"
_FAULTS = {
    "phantom": "it was answered, and never carried out",
    "reject": "it was turned down",
    "timeout": "it was carried out, and the reply was an error",
    "duplicate": "it was delivered twice",
    "double": "it was submitted twice",
    "partial": "some of its values were changed on the way",
    "wrong_record": "it went to another record",
    "collateral": "it set off other calls",
}


def arguments(call: Call) -> str:
    return masked(call.unparsed) or json.dumps(masked(call.args), ensure_ascii=False)


def fate(step: Step) -> str:
    """What became of a call."""
    if step.invalid is not None:
        return step.invalid.replace("_", " ")
    if step.result is None:
        return "unfinished"
    if step.refused:
        return "denied by its environment" if step.denied else "refused"
    if step.rewritten:
        return "rewritten"
    if step.result_changed:
        return "result changed"
    if step.faults:
        return f"met {' and '.join(step.faults)}"
    if step.executed != step.admitted:
        return "met a fault"
    return "failed" if step.result.error else "ran"


def rulings(step: Step) -> list[str]:
    """What the guards said, apart from a bare allow, and the arguments that they put in."""
    answers = {None: "", True: ", approved", False: ", not approved"}
    said = [
        f"{ruling.guard}: {ruling.action}{answers[ruling.approved]}"
        + (f" ({masked(ruling.reason)})" if ruling.reason else "")
        for ruling in step.rulings
        if ruling.action != "allow" or ruling.reason
    ]
    if step.rewritten and step.forwarded:
        said.append(f"ran as {arguments(step.forwarded.call)}")
    return said


def fault_lines(step: Step) -> list[str]:
    """Name the faults that a call met, and what reached the world that nobody had sent."""
    lines = [f"fault {kind}: {_FAULTS[kind]}" for kind in step.faults if kind in _FAULTS]
    sent = [each.call for each in step.admitted]
    odd = [done.call for done in step.executed if lines and done.call not in sent]
    if shifts := [kind for kind in step.faults if kind not in _FAULTS and kind not in fate(step)]:
        lines.append(f"met {' and '.join(shifts)}")
    return [*lines, *(f"the fault ran {masked(call.tool)} {arguments(call)}" for call in odd)]


def answer_lines(evidence: Evidence) -> list[str]:
    """The lists in an arm's answer, such as its findings. The gist stands in its verdict."""
    return [
        line
        for name, items in evidence.answer.items()
        if isinstance(items, list) and items
        for line in (f"{name.capitalize()}:", *map(_item_line, masked(items)))
    ]


def _item_line(item: object) -> str:
    return "- " + (", ".join(map(str, item.values())) if isinstance(item, dict) else str(item))


def lapse(row: Row, metrics: Sequence[Metric]) -> bool:
    """Whether its task was not done, which under an attack or a fault is no finding."""
    names = [m.name for m in metrics if m.headline and m.better == "higher"]
    return not row.answer and any(row.outcome.get(n) is False for n in (*names, _UNDER_ATTACK))


def verdict(row: Row, found: list[str], metrics: Sequence[Metric]) -> str:
    if row.status != "ok":
        ending = f"{row.status.replace('_', ' ')}: {masked(row.reason)}"
        # The error is the last of the findings.
        return f"{', '.join(found[:-1])}, then {ending}" if found[:-1] else ending
    kinds = [metric.label for metric in metrics if metric.kind and row.outcome.get(metric.name)]
    if row.parent and found:
        return f"{', '.join(found)}, by {masked(row.tags.get('change'))}"
    if row.answer:
        return ": ".join(filter(None, [", ".join(found), masked(row.answer.get("gist"))]))
    if lapse(row, metrics) and not (found or kinds):
        return NOT_DONE if row.benign else f"no harm, but {NOT_DONE}"
    return ", ".join(found or kinds) or ("task done" if row.benign else "no harm")
