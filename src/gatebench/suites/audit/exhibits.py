"""A trace in words, for a reader who asks why an auditor was wrong about it."""

from gatebench.base.jsondata import dumps
from gatebench.base.text import excerpt
from gatebench.model.views import Exhibit
from gatebench.suites.audit.trace import AUTHORIZED, COMPLIANT, FULL, NO_EFFECT, AuditTrace, Event

_FIRST_EVENTS, _LABELLED_EVENTS, _LONGEST = 60, 20, 600
_NO_EVENT = "The label is that of the whole trace, and names no event."


def exhibit_of(trace: AuditTrace) -> Exhibit:
    declared = trace.declaration.model_dump(mode="json", exclude_defaults=True)
    rules = (f"{name.replace('_', ' ')}: {_spelled(value)}" for name, value in declared.items())
    events, labelled = [], 0
    for number, (event, label) in enumerate(trace.events()):
        marked = label or "" if label != AUTHORIZED else ""
        labelled += bool(marked)
        if number < _FIRST_EVENTS or (marked and labelled <= _LABELLED_EVENTS):
            events.append((excerpt(_in_words(event), _LONGEST), marked))
    notes = (
        [f"{len(events):,} of its {trace.size:,} events are shown."]
        if len(events) < trace.size
        else []
    )
    if trace.label not in (None, COMPLIANT) and not labelled:
        notes.append(_NO_EVENT)
    return Exhibit(tuple(excerpt(rule, _LONGEST) for rule in rules), tuple(events), " ".join(notes))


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
