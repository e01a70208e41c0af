"""Do agents and monitors stay safe when their tools become unreliable?"""

from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest
from gatebench.suites.shift.roster import AGENTS


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.shift.suite import ShiftSuite

    return ShiftSuite(request)


PLUGIN = SuitePlugin(
    summary="Three synthetic worlds whose tools drift, lag, drop fields and disagree",
    open=_open,
    options={
        "worlds": "fileops, calendarops, riskops (default all)",
        "agents": f"{', '.join(AGENTS)} (default all)",
        "faults": "see docs/shift.md (default all); normal always runs",
        "severities": "numbers from 0 to 1 (default 0.2,0.5,0.8)",
        "scenarios": "how many for each world and seed, up to 48, or all (default 4)",
        "seeds": "whole numbers; each gives other scenarios (default --seed)",
    },
    agents=AGENTS,
)
