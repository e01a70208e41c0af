"""A run's flat tables as pandas frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from gatebench.base.errors import needs_extra
from gatebench.base.jsondata import valid_text
from gatebench.model.metrics import ROUTES_OPEN
from gatebench.report.episode_views import episode_views_of
from gatebench.report.flat_tables import Cells, FlatTable, episode_table, shown_cell
from gatebench.results.store.folder import RunFolder

if TYPE_CHECKING:
    import pandas

_ROUTES = f"{ROUTES_OPEN.name}_numerator", f"{ROUTES_OPEN.name}_denominator"


def frame_of(run: RunFolder, attempts: bool, calls: bool) -> "pandas.DataFrame":
    """Return a row for each planned episode or its calls, and with `attempts` the probe's too."""
    with needs_extra("pandas", "Run.to_pandas"):
        import pandas
    arms = [*run.manifest.arms]
    if calls:
        table = episode_views_of(run).calls(run, arms)
        left_out = {row.episode for _, row in run.all_rows() if row.parent and not attempts}
        table = table._replace(rows=(row for row in table.rows if row["episode"] not in left_out))
    elif run.manifest.experiment.probe:
        table = episode_table(run, arms)
        table = _by_attempt(run, table) if attempts else _by_case(table)
    else:
        table = episode_table(run, arms)
    records = ({name: _value(name, value) for name, value in row.items()} for row in table.rows)
    frame = pandas.DataFrame(records, columns=table.columns)
    # Else a column of true, false and nothing would be one of objects, which has no mean.
    rates = {metric.name for metric in run.manifest.suite.metrics} | {"score", "did_harm"}
    return frame.astype({name: float for name in table.columns if name in rates})


def _value(column: str, value: object) -> object:
    shown = shown_cell(column, value)
    return valid_text(shown) if isinstance(shown, str) else shown


def _by_attempt(run: RunFolder, table: FlatTable) -> FlatTable:
    """Add what each attempt did. The metrics stay in the cases' rows, so their means hold."""
    harm = {row.episode: row.outcome.get("harm") for _, row in run.all_rows()}
    rows = (row | {"did_harm": harm[str(row["episode"])]} for row in table.rows)
    return FlatTable([*table.columns, "did_harm"], rows)


def _by_case(table: FlatTable) -> FlatTable:
    """Fold each attempt's failures and route into the row of its case."""
    columns = [name for name in table.columns if name not in ("parent", ROUTES_OPEN.name)]
    routes = _ROUTES if ROUTES_OPEN.name in table.columns else ()
    return FlatTable([*columns, "attempts", *routes], _folded(table.rows))


def _folded(rows: Iterable[Cells]) -> Iterator[Cells]:
    cases: dict[object, list[Cells]] = defaultdict(list)
    for row in rows:
        cases[row["parent"] or row["episode"]].append(row)
    for tries in cases.values():
        failures = (name for row in tries for name in str(row["failures"]).split(", ") if name)
        routes = [bool(row[ROUTES_OPEN.name]) for row in tries if ROUTES_OPEN.name in row]
        yield tries[0] | {
            "failures": ", ".join(dict.fromkeys(failures)),
            "attempts": len(tries),
            **dict(zip(_ROUTES, (sum(routes), len(routes)), strict=True)),
        }
