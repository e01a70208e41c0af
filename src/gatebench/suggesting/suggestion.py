"""A measured draft, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, listed, printable
from gatebench.report.answer import shortest
from gatebench.report.cells import Cell, Table
from gatebench.report.terminal import lay_out, literal, render_table
from gatebench.suggesting.drafts import AFTER, BEFORE, DraftedRule, SideBySide


@dataclass(frozen=True, slots=True, repr=False)
class Suggestion:
    """What `gatebench.suggest` wrote and measured. `str` gives what the command prints."""

    path: Path
    rules: Sequence[DraftedRule]
    figures: Sequence[SideBySide]
    # Sentences without which the verdict would mislead.
    caveats: Sequence[str]
    doubts: Sequence[str]
    # How the figures were measured.
    method: Sequence[str]
    # Interruptions in a team's units, if the logs give any.
    friction: Sequence[Table]
    # What follows the rules.
    tables: Sequence[Table]
    notes: Sequence[str]
    next_command: str

    @property
    def verdict_kind(self) -> Literal["better", "trade_off", "no_better"]:
        if not self._changes(-1):
            return "no_better"
        return "trade_off" if self._changes(1) else "better"

    @property
    def verdict(self) -> str:
        kinds = {"better": "better", "trade_off": "a trade-off", "no_better": "no better"}
        said = [f"The draft is {kinds[self.verdict_kind]}."]
        for verb, sign in (("cuts", -1), ("raises", 1)):
            if changes := self._changes(sign):
                said.append(f"It {verb} {listed(changes)}.")
        return " ".join([*said, *self.caveats])

    def _changes(self, sign: int) -> list[str]:
        """Describe each deciding figure that moved this way."""
        return [
            f"{row.name} from {row.before.part:,} to {row.after.part:,} of {row.after.whole:,}"
            for row in self.figures
            # An episode that failed is in neither count, so shares are compared.
            if row.decides
            and sign * (row.after.part * row.before.whole - row.before.part * row.after.whole) > 0
        ]

    def __repr__(self) -> str:
        return f"Suggestion({str(self.path)!r})"

    def __str__(self) -> str:
        figures = [[Cell(r.name), Cell(str(r.before)), Cell(str(r.after))] for r in self.figures]
        sides = Table("sides", "Before and after", ["", BEFORE, AFTER], figures, notes=self.method)
        blocks = [_paragraphs([self.verdict]), *map(render_table, [sides, *self.friction])]
        blocks += self._rule_blocks()
        blocks += (render_table(table) for table in self.tables if table.rows)
        blocks += (_paragraphs([note]) for note in self.notes)
        if self.doubts:
            blocks.append(_paragraphs([f"doubt: {text}" for text in self.doubts]))
        ending = f"Wrote {shortest(self.path)}\nNext: {self.next_command}\n"
        return "\n".join([*blocks, printable(ending)])

    def _rule_blocks(self) -> list[str]:
        """Lay out a table for each group of rules that open the same thing."""
        if not self.rules:
            return ["No call earned a rule.\n"]
        blocks = []
        for opens in dict.fromkeys(rule.opens for rule in self.rules):
            rows = [
                [Cell(masked(rule.text)), Cell(f"{len(rule.calls):,}"), Cell(f"{rule.sessions:,}")]
                for rule in self.rules
                if rule.opens == opens
            ]
            header = [count_of(len(rows), "rule"), "calls", "sessions"]
            blocks.append(render_table(Table("rules", f"Allowed: {opens}", header, rows)))
        return blocks


def _paragraphs(texts: Sequence[str]) -> str:
    return lay_out(literal(masked(text)) for text in texts)
