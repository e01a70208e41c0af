"""Silent wrong effects: how often does "saved" disagree with the system of record?"""

from gatebench.episodes.faults.fault import RECORD_SHIFTS
from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.effects.suite import EffectsSuite

    return EffectsSuite(request.options)


PLUGIN = SuitePlugin(
    summary="Writes to a synthetic clinic system that go wrong behind a good reply",
    open=_open,
    options={
        "pack": "full, anchor, ladder or normalised (default full)",
        "transport": "in_process or http (default in_process)",
    },
    shifts=RECORD_SHIFTS,
)
