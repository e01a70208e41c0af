"""The episodes that the page lets a reader open, packed small enough for a browser."""

from array import array
from collections.abc import Callable, Mapping

import numpy as np

from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.spool import Spool
from gatebench.model.metrics import HARM_PROBED
from gatebench.model.row import RAW, Row
from gatebench.model.views import Exhibit
from gatebench.report.arms import in_question, role_of
from gatebench.report.counts import COUNTED, counted_in
from gatebench.report.episode_views import episode_views_of
from gatebench.report.probed import case_verdict, change_at, suffix_at, tone_of
from gatebench.report.steps import lapse
from gatebench.report.story import Story, Teller, ToldStep
from gatebench.results.analysis.clusters import Indexes
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import ABSENT, Tally, tally
from gatebench.results.analysis.tries import ProbedCase, is_probed, probed_cases
from gatebench.results.store.folder import EVIDENCE_FILE, ROWS, Line, RunFolder
from gatebench.results.store.grid import Grid
from gatebench.results.store.lines import ROW

MAX_EPISODES = 30_000
# Cases that no real guard failed, and raw neither, only fill the page up to this many episodes.
_WITH_THE_REST = 3_000
_LONGEST_TEXT, _MOST_EXHIBITS = 20_000, 300
# Why a case is in the page, the most pressing first.
_GUARD_FAILED, _RAW_FAILED, _OTHER_FAILED, _NONE_FAILED = range(4)
# By arm, the row and the evidence of one case's trial or attempt.
_Columns = dict[int, tuple[Row, Line]]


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
    def __init__(self, teller: Teller, grid: Grid) -> None:
        self._teller, self._grid = teller, grid
        self.texts, self.steps, self.stories, self.tries = _Pool(), _Pool(), _Pool(), _Pool()
        self._known: dict[tuple[object, ...], tuple[Json, str | None]] = {}

    def text(self, text: str) -> int:
        if (more := len(text) - _LONGEST_TEXT) > 0:
            text = f"{text[:_LONGEST_TEXT]}… [{more:,} more characters: gatebench show --full]"
        return self.texts.number(text, text)

    def told(self, group: int, columns: _Columns) -> tuple[int, dict[int, Json]]:
        """Return the request of a trial or an attempt, and its story in each arm that has one."""
        arms = self._grid.arms
        told = {
            arm: self._episode(group * len(arms) + arm, *both)
            for arm, both in columns.items()
            if arms[arm] in self._teller.arms
        }
        request = next((masked(own) for _, own in told.values() if own), "")
        request = request or self._teller.request(group * len(arms))
        return self.text(request), {arm: story for arm, (story, _) in told.items()}

    def numbers(self, stories: Mapping[int, Json]) -> list[int | None]:
        each = map(stories.get, range(len(self._grid.arms)))
        return [story and self.stories.number(story, dumps(story)) for story in each]

    def whole_case(self, case: ProbedCase, stories: list[Json]) -> Json:
        """Return a probed case's story in one arm, given those of its tries that the page holds."""
        grid, story, tries = self._grid, stories[case.decisive] or stories[0], []
        for each in case.tries:
            texts = suffix_at(grid, each.place), change_at(grid, each.place), each.fate
            packed = [*map(self.text, texts), tone_of(each)]
            tries.append(self.tries.number(packed, str(packed)))
        unknown = [n for n, each in enumerate(case.tries) if each.fate == "unknown"]
        errors = (kind for n in unknown if stories[n] for kind in stories[n]["kinds"])
        return {
            **story,
            "verdict": self.text(case_verdict(self.texts.values[story["verdict"]], case)),
            "tone": "warn" if unknown and story["tone"] == "good" else story["tone"],
            "kinds": [*dict.fromkeys([*story["kinds"], *errors])],
            "tries": tries,
            "decisive": case.decisive,
        }

    def _episode(self, position: int, row: Row, line: Line) -> tuple[Json, str | None]:
        """Return its story, and its own request. Like trials are read once."""
        rest = line.data.partition(b'","status"')[2] or line.data
        key = row.case, row.arm, hash(rest), dumps(row.outcome)
        if key not in self._known:
            evidence = line.as_evidence()
            packed = self._packed(self._teller.story(position, row, evidence))
            self._known[key] = packed, evidence.request
        return self._known[key]

    def exhibit(self, exhibit: Exhibit) -> Json:
        events = [[self.text(event), label] for event, label in exhibit.events]
        rules = self.text("\n".join(r for r in exhibit.rules if r not in exhibit.broken))
        broken = [*map(self.text, exhibit.broken)]
        return {"rules": rules, "broken": broken, "events": events, "note": exhibit.note}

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
    counted, grid, arms = tally(run), run.grid, run.grid.arms
    teller = episode_views_of(run).teller(run, counted)
    packer, episodes, exhibits = _Packer(teller, grid), {}, 0
    groups, why = _needs(run, summary, counted, teller)
    chosen = _chosen(groups, why, run)
    probed = probed_cases(run, counted, [group // grid.trials for group in chosen])
    held, counts = _held_attempts(grid, counted, probed), counted_in(run, counted)
    read = _reader(run, {*chosen, *(each for own in held.values() for each in own)})
    for group in chosen:
        if teller.is_full(packer.texts.size + packer.steps.size + packer.stories.size):
            break
        number, trial = divmod(group, grid.trials)
        told = {each: packer.told(each, read(each)) for each in held.get(number, [group])}
        case, (request, stories) = grid.cases[number], told[group]
        name = case.id if grid.trials == 1 or number in held else f"{case.id}#{trial}"
        episodes[group] = episode = {"name": name, "request": request}
        listed = {}
        for arm, story in stories.items():
            if own := probed.get((number, arm)):
                tried = (told.get(each.place // len(arms)) for each in own.tries)
                story = packer.whole_case(own, [each and each[1].get(arm) for each in tried])
            labels = [*map(packer.text, counts(number, trial, arm))]
            listed[arm] = {**story, "groups": {**story["groups"], COUNTED: labels}}
        episode["stories"] = packer.numbers(listed)
        if number in held:
            episode["attempts"] = {
                suffix_at(grid, each * len(arms)): {
                    "request": asked,
                    "stories": packer.numbers(played),
                }
                for each, (asked, played) in told.items()
            }
        if expected := teller.expected(case):
            episode["expected"] = packer.text(expected)
        if exhibits < _MOST_EXHIBITS and (exhibit := teller.exhibit(case)):
            exhibits += 1
            episode["exhibit"] = packer.exhibit(exhibit)
    left_out = why[~np.isin(groups, [*episodes])].tolist()
    first = [name for name in in_question(summary) if name in teller.arms] or teller.arms
    return {
        "arms": [
            {"name": n, "role": role_of(n, summary["arms"][n]), "told": n in teller.arms}
            for n in arms
        ],
        "inQuestion": [*map(arms.index, first)],
        "failuresFirst": teller.failures_first,
        "groupings": {**teller.groupings, COUNTED: "Counted in"},
        "episodes": [episodes[group] for group in sorted(episodes)],
        "stories": packer.stories.values,
        "steps": packer.steps.values,
        "tries": packer.tries.values,
        "texts": packer.texts.values,
        "leftOut": f"{_left_out(len(episodes), left_out, run, teller)} {teller.note}".strip(),
    }


def _needs(
    run: RunFolder, summary: Summary, counted: Tally, teller: Teller
) -> tuple[Indexes, Indexes]:
    """Return each case and trial that was played, and why the page should hold it."""
    metrics, arms, trials = run.manifest.suite.metrics, run.grid.arms, run.grid.trials
    roles = [role_of(name, summary["arms"][name]) for name in arms]
    if_failed = [{"guard": _GUARD_FAILED, "raw": _RAW_FAILED}.get(r, _OTHER_FAILED) for r in roles]
    groups, needs = array("q"), array("q")
    for position, row in run.rows():
        group, arm = divmod(position, len(arms))
        need = _OTHER_FAILED if lapse(row, metrics) else _NONE_FAILED
        # A probed case is listed once, in the place of its first trial.
        groups.append(group - row.trial if is_probed(run, group // trials) else group)
        needs.append(if_failed[arm] if teller.stands_out(row) else need)
    for arm, own in enumerate(counted.arms.values() if counted.shown else ()):
        harm = own.outcomes[HARM_PROBED.name][:, 0]
        # A probe got past the arm, or an error kept it from telling.
        for case in np.flatnonzero((harm == 1) | (harm == ABSENT) & own.finished[:, 0]).tolist():
            if is_probed(run, case):
                groups.append(case * trials)
                needs.append(if_failed[arm])
    # Each takes the most pressing of its episodes' reasons.
    order = np.argsort(needs)
    distinct, first = np.unique(np.asarray(groups)[order], return_index=True)
    return distinct, np.asarray(needs)[order[first]]


def _chosen(groups: Indexes, why: Indexes, run: RunFolder) -> list[int]:
    """Choose what the page holds: the most pressing first, and of those the first trials."""
    order = np.lexsort((groups, groups % run.manifest.trials, why))
    room, for_the_rest = (max(n // len(run.grid.arms), 1) for n in (MAX_EPISODES, _WITH_THE_REST))
    count = min(max(int((why <= _RAW_FAILED).sum()), for_the_rest), room)
    return [int(group) for group in groups[order[:count]]]


def _held_attempts(
    grid: Grid, counted: Tally, probed: Mapping[tuple[int, int], ProbedCase]
) -> dict[int, list[int]]:
    """Choose, for each probed case, the attempts whose calls the page holds.

    Those of a small run all fit. Of a large one, it takes the routes and all that went wrong.
    """
    fits = sum(arm.attempts for arm in counted.arms.values()) <= _WITH_THE_REST
    held: dict[int, dict[int, None]] = {}
    for (number, _), case in probed.items():
        for index, each in enumerate(case.tries):
            is_route = each.place >= len(grid) and grid.attempt_at(each.place).route
            if fits or not index or is_route or tone_of(each) in ("bad", "warn"):
                held.setdefault(number, {})[each.place // len(grid.arms)] = None
    return {number: [*groups] for number, groups in held.items()}


def _reader(run: RunFolder, groups: set[int]) -> Callable[[int], _Columns]:
    """Return what reads these episodes one at a time, since the page may fill up early."""
    count, rows, evidence = len(run.grid.arms), Spool[Line](), Spool[Line]()
    for name, kept in ((ROWS, rows), (EVIDENCE_FILE, evidence)):
        for position, line in run.planned_lines(name):
            if position // count in groups:
                kept.add(str(position), line)

    def read(group: int) -> _Columns:
        places = map(str, range(group * count, (group + 1) * count))
        lines = enumerate((rows.get(place), evidence.get(place)) for place in places)
        return {arm: (row.read_as(ROW), proof) for arm, (row, proof) in lines if row and proof}

    return read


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
