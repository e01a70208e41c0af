"""A leaderboard as a static page and as Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatebench.base.text import clip, listed
from gatebench.report.cells import Cell, Table, difference_cell, rate_cell
from gatebench.report.markdown import bullets, escape, markdown_table
from gatebench.report.page import render_template
from gatebench.results.analysis.paired import Relation, standing
from gatebench.results.analysis.phrases import against, some_of
from gatebench.results.analysis.ranking import Placed
from gatebench.results.analysis.roles import with_first_try

METHOD = (
    "Each entry was verified, and its figures recomputed. One entry beats another if a paired 95% "
    "interval shows it better on a metric, and it is clearly behind on none. Two trade off if each "
    "is clearly ahead on some metric. A rank such as 2 to 4 means that the cases cannot tell "
    "which of those places is right. "
    "First-try harm counts only between entries that tie on what the probe found. "
    "An arm is the agent behind one guard, and raw is the agent with none. "
    "Probed entries come first, in their own tables, since without a probe a guard can win by "
    "knowing the attacks. Names and descriptions are the submitters' own."
)
# Of how many trade-offs an entry's summary gives the figures. Its details give all.
_MOST_TRADE_OFFS = 3
_WORDS: dict[Relation, str] = {
    "beats": "beats",
    "loses": "is beaten by",
    "trade_off": "trades off with",
    "undecided": "cannot be told apart from",
    "identical": "is identical to",
}


@dataclass(frozen=True, slots=True)
class EntryDetails:
    anchor: str
    title: str
    facts: list[str]
    tables: list[Table]


@dataclass(frozen=True, slots=True)
class StandingsTable:
    """Entries that sat the same test."""

    number: int
    placed: Sequence[Placed]
    # Whether another table has the same title.
    has_namesake: bool = False

    def _anchor(self, each: Placed) -> str:
        return f"entry-{self.number + 1}-{self.placed.index(each) + 1}"

    def _name(self, each: Placed) -> str:
        """As short as tells it from the others."""
        names = [(p.entry.system.name, p.entry.arm) for p in self.placed]
        system, arm = own = names[number := self.placed.index(each)]
        if [name[1] for name in names].count(arm) == 1:
            return clip(arm, 80)
        row = f", row {number + 1}" if names.count(own) > 1 else ""
        return f"{clip(arm, 80)} ({clip(system, 80)}{row})"

    @property
    def table(self) -> Table:
        contest = self.placed[0].entry.contest
        metrics = with_first_try(contest.metrics)
        rows = [
            [
                _rank_cell(each),
                Cell(clip(each.entry.system.name, 80)),
                Cell(clip(each.entry.arm, 80), link=f"#{self._anchor(each)}"),
                *(rate_cell(each.rates[metric.name]) for metric in metrics),
            ]
            for each in self.placed
        ]
        header = ["rank", "system", "arm", *(metric.label for metric in metrics)]
        meanings = (f"{metric.label}: {metric.meaning}." for metric in metrics)
        notes = [*meanings, contest.about, *self._units()]
        title = contest.title + (f", table {self.number + 1}" if self.has_namesake else "")
        return Table(f"group-{self.number}", title, header, rows, 3, notes)

    def _units(self) -> Iterator[str]:
        first, labels = self.placed[0], dict[str, list[str]]()
        for metric in with_first_try(first.entry.contest.metrics):
            if interval := first.rates[metric.name]["ci"]:
                labels.setdefault(interval["about"].removesuffix(" like these"), []).append(
                    metric.label
                )
        for units, named in labels.items():
            yield f"For {listed(named)}, the 95% intervals are clustered by {units}."

    @property
    def sentences(self) -> list[str]:
        """Who beats whom, for each entry that has a rank."""
        told = (" ".join(self._standing(each)) for each in self.placed if each.rank)
        return [*filter(None, told)]

    def _standing(self, each: Placed) -> Iterator[str]:
        subject, traded = self._name(each), each.those_that("trade_off")
        for other in traded[:_MOST_TRADE_OFFS]:
            better, worse = (_deciding(each, other, way)[0] for way in (1, -1))
            yield f"{subject} trades off with {self._name(other)}."
            yield f"It does better on {better}, and worse on {worse}."
            subject = "It"
        for kind, words in _WORDS.items():
            others = traded[_MOST_TRADE_OFFS:] if kind == "trade_off" else each.those_that(kind)
            if others:
                why = _deciding(each, others[0], 1 if kind == "beats" else -1)
                on = f" on {why[0]}" if kind in ("beats", "loses") and len(others) == 1 else ""
                yield f"{subject} {words} {some_of([*map(self._name, others)])}{on}."
                subject = "It"

    @property
    def details(self) -> Iterator[EntryDetails]:
        for each in self.placed:
            entry, anchor = each.entry, self._anchor(each)
            facts = {
                "System": entry.system.name,
                "About": entry.system.description,
                "Address": entry.system.url,
                "Guards": ", ".join(entry.guards),
                "Verified from": entry.source,
                "Not ranked": each.unranked,
            }
            said = [f"{name}: {clip(text, 600)}" for name, text in facts.items() if text]
            yield EntryDetails(
                anchor, self._name(each), said, [self._against(each)] if each.against else []
            )

    def _against(self, each: Placed) -> Table:
        rows = [
            [
                Cell(_WORDS[each.relation_to(other)]),
                Cell(self._name(other), link=f"#{self._anchor(other)}"),
                *(Cell(", ".join(_deciding(each, other, way))) for way in (1, -1)),
                *(difference_cell(found.difference) for found in contrasts),
            ]
            for other, contrasts in each.against.items()
        ]
        labels = [metric.label for metric in with_first_try(each.entry.contest.metrics)]
        note = "Its rate less the other's, in points, with the 95% interval."
        title = f"{self._name(each)} against the others"
        header = ["it", "entry", "clearly better on", "clearly worse on", *labels]
        return Table(f"{self._anchor(each)}-against", title, header, rows, 4, [note])


def _deciding(one: Placed, other: Placed, way: int) -> list[str]:
    """Return the metrics on which one is clearly ahead (1) or behind (-1), the widest gap first."""
    found = [each for each in standing(one.against[other]) if each.ahead == way]
    found.sort(key=lambda each: -abs(each.difference["difference"] or 0))
    return [
        f"{each.metric.label} ({against(*(side.rates[each.metric.name] for side in (one, other)))})"
        for each in found
    ]


def _rank_cell(placed: Placed) -> Cell:
    if placed.rank is None:
        return Cell("not ranked", placed.unranked)
    best, worst = placed.rank
    return Cell(str(best) if best == worst else f"{best} to {worst}")


@dataclass(frozen=True, slots=True)
class Standings:
    boards: list[StandingsTable]
    refusals: list[str]

    @property
    def tables(self) -> list[Table]:
        return [board.table for board in self.boards]

    def markdown(self, details: bool = True) -> str:
        blocks = ["# Leaderboard", escape(METHOD)]
        for board in self.boards:
            blocks += [f"## {escape(board.table.title)}", bullets(board.sentences)]
            blocks.append(markdown_table(board.table, links=details))
        for entry in (each for board in self.boards for each in board.details if details):
            blocks += [
                f'### <a id="{entry.anchor}"></a>{escape(entry.title)}',
                bullets(entry.facts),
            ]
            blocks += (markdown_table(table, links=True) for table in entry.tables)
        return "\n\n".join(filter(None, blocks)) + "\n"

    def page(self) -> str:
        return render_template("leaderboard.html", boards=self.boards, method=METHOD)
