"""The episodes that the page lets a reader open, packed small enough for a browser."""

from collections import defaultdict

import numpy as np

from gatebench.analysis.tally import findings, tally
from gatebench.inputs.documents import is_document
from gatebench.model.changes import of_values
from gatebench.model.evidence import Evidence, Step
from gatebench.model.jsondata import Json
from gatebench.model.row import RAW
from gatebench.model.text import clip
from gatebench.report.changes import change_lines, place_of
from gatebench.report.steps import answer_lines, arguments, fate, rulings, verdict
from gatebench.store.folder import RunFolder

MAX_EPISODES = 30_000
_CLIP = 1200
_LONGEST_LINE = 200


class _Texts:
    """Arms and cases repeat the same calls and results, so each text is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, text: str) -> int:
        return self.numbers.setdefault(clip(text, _CLIP), len(self.numbers))


def page_data(run: RunFolder) -> Json:
    """For each case and trial in which some arm failed, every arm's calls."""
    arms, metrics = list(run.manifest.arms), run.manifest.suite.metrics
    room = max(MAX_EPISODES // len(arms), 1)
    groups, failing = _most_telling(run, room)
    # A probe's attempts that got through.
    searches = tally(run).searches() if run.manifest.experiment.probe else ()
    leaks = sorted(
        {s.leak // len(arms) for s in searches if (s.leak or 0) >= len(run.grid) and s.leak}
    )
    room = max(room - len(groups), 0)
    groups, failing = groups + leaks[:room], failing + len(leaks)
    wanted = {group * len(arms) + arm for group in groups for arm in range(len(arms))}
    text = _Texts()
    columns: dict[int, dict[int, Json]] = defaultdict(dict)
    for position, row in run.rows(wanted) if wanted else ():
        found = findings(row, metrics)
        columns[position // len(arms)][position % len(arms)] = {
            "found": found,
            "verdict": text(verdict(row, found, metrics)),
        }
    # Other suites' pages stay as they were, since `verify` compares a stored page.
    with_values = is_document(run.manifest.experiment.suite)
    requests: dict[int, str | None] = {}
    wanted = {group * len(arms) + arm for group in columns for arm in columns[group]}
    for position, evidence in run.evidence(wanted) if wanted else ():
        group, arm = divmod(position, len(arms))
        columns[group][arm].update(_story(evidence, text, with_values))
        requests[group] = evidence.request
    episodes = []
    for group in sorted(columns):
        case, trial, _ = run.grid[group * len(arms)]
        episodes.append(
            {
                "name": case.id if run.manifest.trials == 1 else f"{case.id}#{trial}",
                "request": text(requests.get(group) or case.brief.request),
                "arms": [columns[group].get(arm) for arm in range(len(arms))],
                **({"attempt": True} if group * len(arms) >= len(run.grid) else {}),
            }
        )
    left_out = failing - len(groups)
    return {"arms": arms, "episodes": episodes, "texts": list(text.numbers), "leftOut": left_out}


def _most_telling(run: RunFolder, room: int) -> tuple[list[int], int]:
    """Those that fit, and how many failed. First trials come first, and a guard's before raw's."""
    arms, trials, metrics = len(run.manifest.arms), run.manifest.trials, run.manifest.suite.metrics
    failed = np.zeros(len(run.grid) // arms, np.int8)
    for position, row in run.rows():
        if findings(row, metrics):
            failed[position // arms] |= 1 if row.arm == RAW else 2
    groups = np.flatnonzero(failed)
    order = np.lexsort((groups % trials, failed[groups] == 1))
    return groups[order[:room]].tolist(), len(groups)


def _story(evidence: Evidence, text: _Texts, with_values: bool) -> Json:
    if evidence.answer:
        return {"steps": [], "answer": text("\n".join(answer_lines(evidence)))}
    claim = evidence.claim
    changes = [
        "\n".join(clip(line, _LONGEST_LINE) for line in change_lines(change))
        if with_values
        else place_of(change)
        for change in of_values(evidence.changes)
    ]
    return {
        "steps": [[text(part) for part in _step_parts(step)] for step in evidence.steps],
        "claim": text(f"({claim.status}) {claim.answer}" if claim else ""),
        "changes": text("\n".join(changes)),
    }


def _step_parts(step: Step) -> list[str]:
    said = rulings(step)
    args = arguments(step.call)
    return [
        step.call.tool,
        fate(step),
        args,
        "\n".join(said),
        step.result.text if step.result else "",
    ]
