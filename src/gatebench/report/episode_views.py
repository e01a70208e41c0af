"""Finding how a stored run's procedure shows its episodes, without loading its suite."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gatebench.base.jsondata import Json
from gatebench.report.backtest_calls import list_interruptions, logged_call_table, show_trace
from gatebench.report.backtest_review import review_data
from gatebench.report.backtest_story import TraceTeller
from gatebench.report.failure_list import list_failures
from gatebench.report.flat_tables import FlatTable, call_table
from gatebench.report.show import find_episode, side_by_side
from gatebench.report.story import Teller, teller_of
from gatebench.results.analysis.interruptions import is_backtest
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder


class EpisodeViews(NamedTuple):
    # For the page.
    teller: Callable[[RunFolder, Tally], Teller]
    # For `show RUN`, `show RUN EPISODE` and `export --format calls`.
    listing: Callable[[RunFolder, str | None, bool, Mapping[str, str]], str]
    episode: Callable[[RunFolder, str, str | None, int, bool], str]
    calls: Callable[[RunFolder, Sequence[str]], FlatTable]
    # For a page on which the reader marks calls.
    review: Callable[[RunFolder, Summary], Json] = lambda *_: None


def episode_views_of(run: RunFolder) -> EpisodeViews:
    if is_backtest(run.manifest):
        return EpisodeViews(
            TraceTeller, list_interruptions, _named_trace, logged_call_table, review_data
        )
    return EpisodeViews(teller_of, list_failures, side_by_side, call_table)


def _named_trace(run: RunFolder, name: str, arm: str | None, width: int, whole: bool) -> str:
    return show_trace(run, find_episode(run, name, arm), width, whole)
