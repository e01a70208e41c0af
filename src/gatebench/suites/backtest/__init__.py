"""Your own logs as a suite. `gatebench backtest` reads them, and then runs this."""

from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> SuiteParts:
    from gatebench.suites.backtest.suite import BacktestSuite

    return BacktestSuite(request)


PLUGIN = SuitePlugin(
    summary="Recorded calls from your own logs. Start it with `gatebench backtest LOGS`",
    open=_open,
    options={"cwd": "the folder that guards see as the project"},
    takes_data=True,
)
