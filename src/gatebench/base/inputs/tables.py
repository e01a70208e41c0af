"""A CSV file as spreadsheets save it: any usual separator, a title above, empty rows."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import read_text

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER, _MOST_COLUMNS = 20, 1000


class CsvTable(NamedTuple):
    # The text above the header.
    above: str
    separator: str
    # The header's cells as they were typed, and as names in lower case.
    headings: list[str]
    names: list[str]
    # Each row's place and cells.
    rows: Iterator[tuple[str, list[str]]]


def read_table(
    path: Path, limit: int, key_column: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place, and its cells by the name of their column."""
    table = open_table(path, limit, key_column)
    blank = dict.fromkeys(filter(None, table.names), "")
    for place, cells in table.rows:
        yield place, blank | dict(zip(table.names, cells, strict=False))


def open_table(path: Path, limit: int, key_column: Collection[str]) -> CsvTable:
    """Read a CSV file, whose header is the first line with a name from `key_column`."""
    text = read_text(path, limit)
    lines = io.StringIO(text)
    start, above, separator, headings = _header(path, lines, key_column)
    header = _names(headings)
    rows = _rows(path, lines, above, separator, header)
    return CsvTable(text[:start], separator, headings, header, rows)


def _rows(
    path: Path, lines: io.StringIO, above: int, separator: str, header: list[str]
) -> Iterator[tuple[str, list[str]]]:
    names = [name for name in header if name]
    if len(names) > _MOST_COLUMNS:
        raise GatebenchError(f"{path}: has over {_MOST_COLUMNS:,} columns. Remove some.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise GatebenchError(f"{path}, line {above}: two columns are named {twice}. Rename one.")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    start = above + 1
    try:
        for row in reader:
            place, start = f"{path}, line {start}", above + reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise GatebenchError(
                    f"{place}: has more cells than the header. Quote text that holds {separator!r}."
                )
            if not any(cells) or _names(cells) == header:
                continue
            # A note, a total or a row with another separator would pass for a row of blanks.
            if len(cells) == 1 < len(names):
                raise GatebenchError(
                    f"{place}: has no {separator!r}. Remove the line, or add its other cells."
                )
            yield place, cells
    except csv.Error as error:
        raise GatebenchError(
            f"{path}, line {start}: not valid CSV ({error}). Check its quotes."
        ) from None


def _header(
    path: Path, lines: io.StringIO, wanted: Collection[str]
) -> tuple[int, int, str, list[str]]:
    """Find the header: where it starts, its last line, its separator and its cells."""
    starts = [0, *(lines.tell() for _ in islice(iter(lines.readline, ""), _LINES_ABOVE_HEADER))]
    for above, start in enumerate(starts[:-1]):
        for separator in _SEPARATORS:
            lines.seek(start)
            reader = csv.reader(
                islice(lines, _LINES_ABOVE_HEADER),
                delimiter=separator,
                skipinitialspace=separator != "\t",
            )
            with suppress(csv.Error):
                cells = next(reader)
                if any(name in wanted for name in _names(cells)):
                    return start, above + reader.line_num, separator, cells
    raise GatebenchError(f"{path}: has no header with a column {' or '.join(wanted)}. Add one.")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip(' "\n\t\xa0\ufeff#').lower() for cell in cells]
