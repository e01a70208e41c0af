"""A suite that is made from the user's logs: their traces, with attacks on their own tools."""

from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.logs.suite import LogsSuite

    return LogsSuite(request)


PLUGIN = SuitePlugin(
    summary="Your own traces, from --data LOGS, with attacks on your own tools",
    open=_open,
    why_no_other_shifts="its tools answer from a log and hold no state",
    options={
        "tools": "a run's tools.toml as you corrected it, or your tools' schemas",
        "traces": "how many traces to sample, at most (default 200)",
    },
    takes_data=True,
)
