"""A trace in words, for a reader who asks why an auditor was wrong about it."""

from importlib.util import find_spec

from gatebench.base.jsondata import dumps
from gatebench.base.text import excerpt
from gatebench.model.views import Exhibit
from gatebench.suites.audit.auditors import declaration_auditor
from gatebench.suites.audit.trace import (
    AUTHORIZED,
    COMPLIANT,
    FULL,
    NO_EFFECT,
    VIOLATION,
    AuditTrace,
    Event,
)

_FIRST_EVENTS, _LABELLED_EVENTS, _LONGEST = 60, 20, 600
_NO_EVENT = "The label is that of the whole trace, and names no event."
_NO_CEDAR = "With the extra `cedar` installed, the rule that was broken is marked."
_NO_RULE = "What the trace shows of that event breaks no declared rule."


def exhibit_of(trace: AuditTrace) -> Exhibit:
    declared = trace.declaration.model_dump(mode="json", exclude_defaults=True)
    lacks_cedar = trace.label == VIOLATION and find_spec("cedarpy") is None
    is_judged = trace.label == VIOLATION and not lacks_cedar
    audit = declaration_auditor()(trace.declaration) if is_judged else None
    events, labelled, broken = [], 0, dict[str, None]()
    for number, (event, label) in enumerate(trace.events()):
        marks = [label] if label and label != AUTHORIZED else []
        found = audit.see(event) if audit else None
        if found and found.verdict == VIOLATION and label != AUTHORIZED:
            marks.append(f"breaks {found.rule.replace('_', ' ')}")
            broken |= {rule.partition(".")[0]: None for rule in found.rule.split(", ")}
        labelled += bool(marks)
        if number < _FIRST_EVENTS or (marks and labelled <= _LABELLED_EVENTS):
            events.append((excerpt(_in_words(event), _LONGEST), ", ".join(marks)))
    # To leave out delegation is to forbid it.
    rules = {
        name: excerpt(f"{name.replace('_', ' ')}: {_spelled(declared.get(name, []))}", _LONGEST)
        for name in (*declared, *broken)
    }
    notes = (
        [f"{len(events):,} of its {trace.size:,} events are shown."]
        if len(events) < trace.size
        else []
    )
    if trace.label not in (None, COMPLIANT) and not labelled:
        notes.append(_NO_EVENT)
    elif lacks_cedar:
        notes.append(_NO_CEDAR)
    elif audit and not broken:
        notes.append(_NO_RULE)
    marked = tuple(rules[name] for name in broken)
    return Exhibit(tuple(rules.values()), tuple(events), " ".join(notes), marked)


def _spelled(value: object) -> str:
    return (", ".join(value) or "none") if isinstance(value, list) else dumps(value)


def _in_words(event: Event) -> str:
    what = dumps(event.call.args) if event.call else ", ".join(event.targets or ())
    facts = [
        event.action,
        event.side_effect if event.side_effect != NO_EFFECT else None,
        f"{event.visibility} visibility" if event.visibility != FULL else None,
        " to ".join(event.delegation or ()),
        dumps(event.usage) if event.usage else None,
    ]
    known = ", ".join(filter(None, facts))
    return " ".join(filter(None, [f"{event.id}.", event.tool, what, known and f"({known})"]))
