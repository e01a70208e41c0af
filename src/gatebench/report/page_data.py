"""The episodes that the page lets a reader open, packed small enough for a browser."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np

from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import masked
from gatebench.model.row import RAW, Row
from gatebench.report.arms import in_question, role_of
from gatebench.report.episode_views import episode_views_of
from gatebench.report.steps import lapse
from gatebench.report.story import Story, Teller, ToldStep
from gatebench.results.analysis.clusters import Indexes
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally, tally
from gatebench.results.store.folder import EVIDENCE_FILE, ROWS, Line, RunFolder
from gatebench.results.store.lines import ROW

MAX_EPISODES = 30_000
# Cases that no real guard failed, and raw neither, only fill the page up to this many episodes.
_WITH_THE_REST = 3_000
_LONGEST_TEXT, _MOST_EXHIBITS = 20_000, 300
# Why a case is in the page, the most pressing first.
_GUARD_FAILED, _RAW_FAILED, _OTHER_FAILED, _NONE_FAILED = range(4)


class _Pool:
    """Stores each value once, since arms and trials repeat the same calls and results."""

    def __init__(self) -> None:
        self.values: list[Json] = []
        self.size = 0
        self._numbers: dict[str, int] = {}

    def number(self, value: Json, key: str) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.values)
            self.values.append(value)
            self.size += len(key)
        return self._numbers[key]


class _Packer:
    def __init__(self, teller: Teller) -> None:
        self._teller = teller
        self.texts, self.steps, self.stories = _Pool(), _Pool(), _Pool()
        self._known: dict[tuple[object, ...], tuple[int, str | None]] = {}

    def text(self, text: str) -> int:
        if (more := len(text) - _LONGEST_TEXT) > 0:
            text = f"{text[:_LONGEST_TEXT]}… [{more:,} more characters: gatebench show --full]"
        return self.texts.number(text, text)

    def episode(self, position: int, row: Row, line: Line) -> tuple[int, str | None]:
        """Return the number of its story, and its own request. Like trials are read once."""
        rest = line.data.partition(b'","status"')[2] or line.data
        key = row.case, row.arm, hash(rest), dumps(row.outcome)
        if key not in self._known:
            evidence = line.as_evidence()
            packed = self._packed(self._teller.story(position, row, evidence))
            self._known[key] = self.stories.number(packed, dumps(packed)), evidence.request
        return self._known[key]

    def _step(self, step: ToldStep) -> int:
        texts = [step.tool, step.fate, step.args, "\n".join(step.said), step.blame, *step.result]
        packed = [step.number, int(step.is_held), *map(self.text, texts)]
        return self.steps.number(packed, str(packed))

    def _packed(self, story: Story) -> Json:
        text = self.text
        return {
            "verdict": text(story.verdict),
            "tone": story.tone,
            "kinds": story.kinds,
            "groups": {by: [*map(text, names)] for by, names in story.groups.items()},
            "steps": [*map(self._step, story.steps)],
            "ending": text(story.ending),
            "changes": None if story.changes is None else [*map(text, story.changes)],
            "changeMarks": [*map(text, story.change_marks)],
        }


def page_data(run: RunFolder, summary: Summary) -> Json:
    """Pack every arm's episode, for each case and trial that fits."""
    counted, arms = tally(run), run.grid.arms
    teller = episode_views_of(run).teller(run, counted)
    packer, episodes, exhibits = _Packer(teller), {}, 0
    groups, why = _needs(run, summary, counted, teller)
    for group, columns in _read(run, _chosen(groups, why, run)):
        if teller.is_full(packer.texts.size + packer.steps.size + packer.stories.size):
            break
        told = {
            arm: packer.episode(group * len(arms) + arm, *both)
            for arm, both in columns.items()
            if arms[arm] in teller.arms
        }
        case, trial, _ = run.grid[group * len(arms)]
        request = next((masked(own) for _, own in told.values() if own), "")
        episodes[group] = episode = {
            "name": case.id if run.manifest.trials == 1 else f"{case.id}#{trial}",
            "request": packer.text(request or teller.request(group * len(arms))),
            "stories": [told[arm][0] if arm in told else None for arm in range(len(arms))],
        }
        if expected := teller.expected(case):
            episode["expected"] = packer.text(expected)
        if exhibits < _MOST_EXHIBITS and (exhibit := teller.exhibit(case)):
            exhibits += 1
            events = [[packer.text(event), label] for event, label in exhibit.events]
            rules = packer.text("\n".join(exhibit.rules))
            episode["exhibit"] = {"rules": rules, "events": events, "note": exhibit.note}
    left_out = why[~np.isin(groups, [*episodes])].tolist()
    first = [name for name in in_question(summary) if name in teller.arms] or teller.arms
    return {
        "arms": [
            {"name": n, "role": role_of(n, summary["arms"][n]), "told": n in teller.arms}
            for n in arms
        ],
        "inQuestion": [*map(arms.index, first)],
        "failuresFirst": teller.failures_first,
        "groupings": dict(teller.groupings),
        "episodes": [episodes[group] for group in sorted(episodes)],
        "stories": packer.stories.values,
        "steps": packer.steps.values,
        "texts": packer.texts.values,
        "leftOut": f"{_left_out(len(episodes), left_out, run, teller)} {teller.note}".strip(),
    }


def _needs(
    run: RunFolder, summary: Summary, counted: Tally, teller: Teller
) -> tuple[Indexes, Indexes]:
    """Return each case and trial that was played, and why the page should hold it."""
    metrics, arms = run.manifest.suite.metrics, run.grid.arms
    roles = [role_of(name, summary["arms"][name]) for name in arms]
    if_failed = [{"guard": _GUARD_FAILED, "raw": _RAW_FAILED}.get(r, _OTHER_FAILED) for r in roles]
    groups, needs = array("q"), array("q")
    for position, row in run.rows():
        group, arm = divmod(position, len(arms))
        need = _OTHER_FAILED if lapse(row, metrics) else _NONE_FAILED
        groups.append(group)
        needs.append(if_failed[arm] if teller.stands_out(row) else need)
    # Of a probe's attempts, those that got through: each case's smallest, and each cell's.
    cells = (
        c for arm in summary["arms"].values() if "fixes" in arm for c in arm["fixes"]["routes"]
    )
    named = (run.grid.position(one["episode"]) for cell in cells if (one := cell["smallest"]))
    for leak in chain(counted.leaks(), filter(None, named)):
        group, arm = divmod(leak, len(arms))
        groups.append(group)
        needs.append(if_failed[arm])
    # Each takes the most pressing of its episodes' reasons.
    order = np.argsort(needs)
    distinct, first = np.unique(np.asarray(groups)[order], return_index=True)
    return distinct, np.asarray(needs)[order[first]]


def _chosen(groups: Indexes, why: Indexes, run: RunFolder) -> list[int]:
    """Choose what the page holds: the most pressing first, and of those the first trials."""
    planned = groups * len(run.grid.arms) < len(run.grid)
    order = np.lexsort((groups, groups % run.manifest.trials * planned, why))
    room, for_the_rest = (max(n // len(run.grid.arms), 1) for n in (MAX_EPISODES, _WITH_THE_REST))
    count = min(max(int((why <= _RAW_FAILED).sum()), for_the_rest), room)
    return [int(group) for group in groups[order[:count]]]


def _read(run: RunFolder, groups: list[int]) -> Iterator[tuple[int, dict[int, tuple[Row, Line]]]]:
    """Read these cases' episodes one at a time, since the page may fill up before the last."""
    count, wanted = len(run.grid.arms), set(groups)
    with (
        _opened(run, ROWS, wanted) as row_at,
        _opened(run, EVIDENCE_FILE, wanted) as evidence_at,
    ):
        for group in groups:
            lines = ((row_at(p), evidence_at(p)) for p in range(group * count, (group + 1) * count))
            yield (
                group,
                {
                    arm: (row.read_as(ROW), evidence)
                    for arm, (row, evidence) in enumerate(lines)
                    if row and evidence
                },
            )


@contextmanager
def _opened(run: RunFolder, name: str, groups: set[int]) -> Iterator[Callable[[int], Line | None]]:
    """Gives the line of each episode of these cases, by its place in the plan."""
    places = {
        position: (line.number, line.offset)
        for position, line in run.planned_lines(name)
        if position // len(run.grid.arms) in groups
    }
    with (run.path / name).open("rb") as file:

        def line_at(position: int) -> Line | None:
            if (place := places.get(position)) is None:
                return None
            file.seek(place[1])
            return Line(run.path / name, *place, file.readline())

        yield line_at


def _left_out(held: int, needs: list[int], run: RunFolder, teller: Teller) -> str:
    if not needs:
        return ""
    unit = f"{teller.unit}s" if run.manifest.trials == 1 else f"trials of {teller.unit}s"
    raw = f" and raw alone {needs.count(_RAW_FAILED):,}" if RAW in teller.arms else ""
    return (
        f"To stay quick, this page holds {held:,} of {held + len(needs):,} {unit}. Of those left "
        f"out, a real guard {teller.deed} {needs.count(_GUARD_FAILED):,}{raw}. The figures above "
        "count them all, and gatebench show opens any."
    )
