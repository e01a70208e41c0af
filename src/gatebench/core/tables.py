"""A CSV file as spreadsheets save it: any usual separator, a title above, empty rows."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from gatebench.core.errors import GatebenchError
from gatebench.core.files import read_text

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20


def read_table(
    path: Path, limit: int, key_column: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row with its place. The header is the first line with a name from `key_column`."""
    lines = io.StringIO(read_text(path, limit))
    above, separator, header = _header(path, lines, key_column)
    if twice := next((name for name in header if name and header.count(name) > 1), None):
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
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield place, dict(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        raise GatebenchError(
            f"{path}, line {start}: not valid CSV ({error}). Check its quotes."
        ) from None


def _header(path: Path, lines: io.StringIO, wanted: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(iter(lines.readline, ""), _LINES_ABOVE_HEADER), 1):
        for separator in _SEPARATORS:
            names = [cell.strip(' "\n\t\xa0#').lower() for cell in line.split(separator)]
            if any(name in wanted for name in names):
                return number, separator, names
    raise GatebenchError(f"{path}: has no header with a column {' or '.join(wanted)}. Add one.")
