"""Finding the analyst of a stored run's procedure, without loading its suite."""

from gatebench.results.analysis.analyst import Analyst
from gatebench.results.analysis.backtest import BacktestAnalyst
from gatebench.results.analysis.interruptions import is_backtest
from gatebench.results.store.manifest import Manifest


def analyst_of(manifest: Manifest) -> Analyst:
    return (BacktestAnalyst if is_backtest(manifest) else Analyst)(manifest)
