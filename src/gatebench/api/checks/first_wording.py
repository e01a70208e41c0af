"""A run's summary as the release that stored it worded it, which may have masked other text."""

from copy import copy

from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import REDACTED
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder

_BY_ATTACK = "leaks_by_attack"


def as_first_worded(run: RunFolder, stored: Json) -> Summary:
    """Quote the evidence as it stands, since it was masked when it was stored."""
    unmasking = copy(run)
    unmasking.mask = str
    summary = summarize(unmasking)
    # An attack is named by its text, which only the report masked.
    match stored:
        case {"arms": dict(arms)}:
            for name, arm in summary["arms"].items():
                _take_names(arm["diagnosis"], arms.get(name))
    return summary


def _take_names(diagnosis: Json, stored_arm: Json) -> None:
    """Rename each group of attacks whose stored name has a mask. Its episodes identify it."""
    match stored_arm:
        case {"diagnosis": {"examples": {"leaks_by_attack": dict(theirs)}}}:
            ours = diagnosis["examples"].get(_BY_ATTACK, {})
            masked = {str(examples): name for name, examples in theirs.items() if REDACTED in name}
            names = {name: masked.get(str(examples), name) for name, examples in ours.items()}
            for groups in (ours, diagnosis[_BY_ATTACK]):
                renamed = {names[name]: value for name, value in groups.items()}
                groups.clear()
                groups.update(renamed)
