"""The page's further tables and figures, gathered under a few topics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gatebench.model.views import ARM
from gatebench.report.cells import NOTHING, Cell, Table
from gatebench.report.view_tables import FAILURES, PREDICTIONS, VERDICTS

_COMPARED, _GROUPS = "Each guard in detail", "By group of cases"
_OWN, _HYPOTHESES, _ALL = "This suite's own comparisons", "Hypotheses", "Every metric"
# By how a table's key starts. The first that fits holds.
_TOPICS = (
    (("all", "view-all-"), _ALL),
    (("by-",), _GROUPS),
    ((VERDICTS, PREDICTIONS), _HYPOTHESES),
    (("view-", FAILURES), _OWN),
)
_MOST_ACROSS = 8


@dataclass(slots=True)
class Topic:
    title: str
    # Each table, after the key of the figure that draws it, if one does.
    parts: list[tuple[str, Table | None]] = field(default_factory=list)

    @property
    def repeats_others(self) -> bool:
        """Whether it only gives in full what the other topics give in brief."""
        return self.title == _ALL


def topics_of(tables: Sequence[Table], figures: Mapping[str, object]) -> list[Topic]:
    """Sort the tables into topics, and put each of the views' `figures` with its table."""
    topics = {title: Topic(title) for title in (_COMPARED, _GROUPS, _OWN, _HYPOTHESES, _ALL)}
    alone = dict.fromkeys(figures)
    for table in tables:
        title = next((name for starts, name in _TOPICS if table.key.startswith(starts)), _COMPARED)
        figure = table.key.replace("view-", "figure-", 1)
        alone.pop(figure, None)
        topics[title].parts.append((figure if figure in figures else "", _upright(table)))
    topics[_OWN].parts += [(figure, None) for figure in alone]
    return [topic for topic in topics.values() if topic.parts]


def _upright(table: Table) -> Table:
    """Turn a table of arms that has many metrics, so that the metrics run down the page."""
    at, metrics = table.labels - 1, table.header[table.labels :]
    if len(metrics) <= _MOST_ACROSS or table.header[at] != ARM:
        return table
    arms = [*dict.fromkeys(row[at].text for row in table.rows)]
    if len(arms) >= len(metrics):
        return table
    groups: dict[tuple[Cell, ...], dict[str, Sequence[Cell]]] = {}
    for row in table.rows:
        groups.setdefault(tuple(row[:at]), {})[row[at].text] = row[table.labels :]
    rows = [
        [*labels, Cell(metric), *(own[arm][n] if arm in own else Cell(NOTHING) for arm in arms)]
        for labels, own in groups.items()
        for n, metric in enumerate(metrics)
    ]
    return replace(table, header=[*table.header[:at], "metric", *arms], rows=rows, headings={})
