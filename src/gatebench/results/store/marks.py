"""A backtest's interruptions.csv, in which a person marks calls. What they typed is never lost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.inputs.tables import open_table
from gatebench.base.text import clip
from gatebench.base.validation import validate
from gatebench.results.store.logged import INTERRUPTIONS, Mark

MAX_MARKS = 64 * MIB
# More than anyone would mark. `gatebench show` lists them all.
MOST_ROWS = 10_000
# Beside the sheet: the cells that Gatebench put there. Any other cell was typed by a person.
FILLED_IN = ".filled-in.json"
DESCRIBING = ("tool", "args", "arms", "reason")
_COLUMNS = ("call", "label", *DESCRIBING)
# Cells by call and column.
Cells = dict[str, dict[str, str]]
CELLS = TypeAdapter(Cells)
_MARKS: dict[str, Mark] = {"right": "right", "wrong": "wrong"}


@dataclass(slots=True)
class SheetRow:
    place: str
    # By the column's name in lower case. A column with no name has its number, as in `#7`.
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Return a cell as it is compared. A quote before it only keeps a formula from running."""
        text = self.cells.get(column, "").strip().removeprefix("'")
        return text.lower() if column == "label" else text


@dataclass(slots=True)
class Sheet:
    """A file of marks as the person left it: their title, separator, columns and order of rows."""

    above: str = ""
    separator: str = ","
    # Each column's heading as it was typed.
    headings: dict[str, str] = field(default_factory=lambda: {name: name for name in _COLUMNS})
    rows: list[SheetRow] = field(default_factory=list)
    filled_in: Cells = field(default_factory=dict)

    @property
    def marks(self) -> dict[str, Mark]:
        return {row["call"]: _MARKS[row["label"]] for row in self.rows if row["label"]}

    def take_in(self, other: "Sheet") -> list[str]:
        """Add another sheet's labels and notes, and return a line for each conflict.

        Of two that differ, the one that changed since the last time holds. Two labels of which
        neither is known to be newer are refused.
        """
        own, new, conflicts = self._by_call(), set(), []
        for call, rows in other._by_call().items():
            given = {
                column: row
                for row in reversed(rows)
                for column in other.headings
                if column not in ("call", *DESCRIBING) and row[column]
            }
            if given and call not in own:
                described = {name: rows[0][name] for name in ("tool", "args", "reason")}
                own[call] = [self._add(call, described)]
                new.add(call)
            for column, theirs in given.items():
                self.headings.setdefault(column, other.headings[column])
                ours = next((row for row in own[call] if row[column]), own[call][0])
                if call in new:
                    ours.place = theirs.place
                    self._fill(ours, column, theirs[column])
                elif conflict := self._settle(column, ours, theirs):
                    conflicts.append(conflict)
        return conflicts

    def _settle(self, column: str, ours: SheetRow, theirs: SheetRow) -> str:
        call, here, there = ours["call"], ours[column], theirs[column]
        if here == there:
            return ""
        before = self.filled_in.get(call, {}).get(column, "")
        conflict = (
            f"{call}: its {column} is {clip(here, 80)!r} in {ours.place}, and "
            f"{clip(there, 80)!r} in {theirs.place}."
        )
        # A cell that was emptied stays so, until the other sheet has something new for it.
        if here == before or (not here and there != before):
            self._fill(ours, column, there)
            return f"{conflict} The second is newer, and is taken." if here else ""
        if there != before and column == "label":
            raise GatebenchError(f"{conflict} Make the two agree, or empty one.")
        return f"{conflict} The first was typed into the sheet, and is kept."

    def describe(self, interrupted: Cells) -> None:
        """Give each interrupted call a row. Any other row stays only if a person filled it in."""
        self.rows = [row for row in self.rows if row["call"] in interrupted or self._is_kept(row)]
        own = self._by_call()
        for call, rows in own.items():
            self._refresh(rows, interrupted.get(call, {"arms": ""}))
        self.filled_in = {call: cells for call, cells in self.filled_in.items() if call in own}
        room = MOST_ROWS - sum(not self._is_kept(row) for row in self.rows)
        for call in [call for call in interrupted if call not in own][: max(room, 0)]:
            self._add(call, interrupted[call])

    def _refresh(self, rows: list[SheetRow], cells: Mapping[str, str]) -> None:
        for column, text in cells.items():
            for row in [row for row in rows if not self._was_typed(row, column)]:
                self._fill(row, column, text)

    def _was_typed(self, row: SheetRow, column: str) -> bool:
        return row[column] not in ("", self.filled_in.get(row["call"], {}).get(column))

    def _is_kept(self, row: SheetRow) -> bool:
        return not row["call"] or any(
            self._was_typed(row, column) if column in DESCRIBING else row[column]
            for column in row.cells.keys() - {"call"}
        )

    def _fill(self, row: SheetRow, column: str, text: str) -> None:
        self.headings.setdefault(column, column)
        row.cells[column] = text
        self.filled_in.setdefault(row["call"], {})[column] = row[column]

    def _add(self, call: str, cells: Mapping[str, str]) -> SheetRow:
        self.rows.append(row := SheetRow("", {"call": call}))
        self._refresh([row], cells)
        return row

    def _by_call(self) -> dict[str, list[SheetRow]]:
        found: dict[str, list[SheetRow]] = {}
        for row in self.rows:
            if row["call"]:
                found.setdefault(row["call"], []).append(row)
        return found


def read_sheet(path: Path) -> Sheet:
    table = open_table(path, MAX_MARKS, ("call",))
    if "label" not in table.names:
        raise GatebenchError(f"{path}: has no column `label`. Add one, with right or wrong.")
    columns = [name or f"#{number}" for number, name in enumerate(table.names, 1)]
    rows = [SheetRow(place, dict(zip(columns, cells, strict=False))) for place, cells in table.rows]
    labels: dict[str, str] = {}
    for row in (row for row in rows if row["label"]):
        if row["label"] not in _MARKS:
            raise GatebenchError(
                f"{row.place}: its label is {row['label'][:80]!r}. Write right if the call should "
                "be interrupted, wrong if it should not, or nothing."
            )
        if not row["call"]:
            raise GatebenchError(f"{row.place}: has a label and no call. Add the call's name.")
        if labels.setdefault(row["call"], row["label"]) != row["label"]:
            raise GatebenchError(
                f"{row.place}: {row['call']} is marked both right and wrong. Keep one."
            )
    headings = dict(zip(columns, table.headings, strict=True))
    return Sheet(table.above, table.separator, headings, rows)


def sheet_of(run: Path) -> Sheet:
    """Read a backtest's own sheet. It is empty if the folder has none."""
    if not (run / INTERRUPTIONS).is_file():
        return Sheet()
    sheet, cure = read_sheet(run / INTERRUPTIONS), "Delete this file."
    if (file := run / FILLED_IN).is_file():
        sheet.filled_in = validate(CELLS, read_json(file, 2 * MAX_MARKS, cure), str(file), cure)
    return sheet
