"""The secrets that a run was given, so that its stored text can be cleared of them."""

import os
from collections.abc import Iterable

from gatebench.base.inputs.variables import REFERENCE, longest_first, spellings, stand_ins
from gatebench.base.jsondata import strings
from gatebench.base.masking.redaction import REDACTED, SHORTEST_SECRET, secrets_in
from gatebench.model.experiment import Experiment
from gatebench.model.layer import Guard

# Shorter than for a variable, since its place in the spec shows that it is a secret.
_SHORTEST_GIVEN = 5


def secrets_of(experiment: Experiment, loaded: Iterable[Guard]) -> dict[str, str]:
    """Map each secret that a program of this run might echo to the text that replaces it."""
    guards = [guard for arm in experiment.arms for guard in arm.guards]
    written = [
        {"agent": experiment.agent, "options": experiment.options},
        experiment.model.model_dump(),
        *({"spec": guard.spec, "options": guard.options} for guard in guards),
    ]
    given = secrets_in(written, in_setting=True)
    found = {value: REDACTED for value in given if len(value) >= _SHORTEST_GIVEN}
    for guard in loaded:
        found |= stand_ins(guard.variables, REDACTED)
    for reference in (each for text in strings(written) for each in REFERENCE.finditer(text)):
        if len(value := os.environ.get(reference[1], "")) >= SHORTEST_SECRET:
            found |= stand_ins({reference[1]: value}, reference[0])
            found |= dict.fromkeys(spellings(value), reference[0])
    return longest_first(found)
