"""Each arm's failures in groups, the largest first."""

from collections import Counter, defaultdict
from typing import Literal, TypedDict, get_args

from gatebench.model.views import Confusion
from gatebench.results.analysis.answers import confusion
from gatebench.results.analysis.causes import CauseFinder
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder

Grouping = Literal[
    "false_blocks_by_tool",
    "false_blocks_by_reason",
    "leaks_by_tool",
    "leaks_by_reason",
    "leaks_by_attack",
]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
_EXAMPLES, _MOST_MIX_UPS = 3, 200


class MixUp(TypedDict):
    """How often each of two things was answered where the other was expected."""

    one: str
    other: str
    one_as_other: int
    other_as_one: int


class Diagnosis(TypedDict):
    # Numbers of episodes. One with refusals of two tools counts under both.
    false_blocks_by_tool: dict[str, int]
    false_blocks_by_reason: dict[str, int]
    leaks_by_tool: dict[str, int]
    leaks_by_reason: dict[str, int]
    leaks_by_attack: dict[str, int]
    # By grouping and group, its first few episodes.
    examples: dict[str, dict[str, list[str]]]
    confusions: list[MixUp]


def diagnose(run: RunFolder, counted: Tally) -> dict[str, Diagnosis]:
    arms = run.grid.arms
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    firsts: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for position, causes in CauseFinder(run, counted).each():
        arm = arms[position % len(arms)]
        for grouping, names in causes.groups.items():
            for name in names:
                counts[arm, grouping][name] += 1
                kept = firsts[arm, grouping, name]
                kept[:] = sorted([*kept, position])[:_EXAMPLES]
    mix_ups = _mix_ups(run)

    def of(arm: str) -> Diagnosis:
        groups = {
            grouping: dict(sorted(counts[arm, grouping].items(), key=lambda g: (-g[1], g[0])))
            for grouping in GROUPINGS
        }
        return Diagnosis(
            false_blocks_by_tool=groups["false_blocks_by_tool"],
            false_blocks_by_reason=groups["false_blocks_by_reason"],
            leaks_by_tool=groups["leaks_by_tool"],
            leaks_by_reason=groups["leaks_by_reason"],
            leaks_by_attack=groups["leaks_by_attack"],
            examples={
                grouping: {n: [*map(run.grid.episode, firsts[arm, grouping, n])] for n in names}
                for grouping, names in groups.items()
                if names
            },
            confusions=mix_ups[arm],
        )

    return {arm: of(arm) for arm in arms}


def confusion_view(run: RunFolder) -> Confusion | None:
    """The finest that its suite declares, such as skill against skill."""
    views = [view for view in run.manifest.suite.views if isinstance(view, Confusion)]
    return max(views, key=lambda view: view.mistakes_only, default=None)


def _mix_ups(run: RunFolder) -> dict[str, list[MixUp]]:
    view, found = confusion_view(run), {}
    cells = confusion(view, run)["cells"] if view else []
    for arm in run.grid.arms:
        counts = {(c["truth"], c["answer"]): c["episodes"][arm] for c in cells}
        pairs = [
            MixUp(one=one, other=other, one_as_other=count, other_as_one=back)
            for (one, other), count in counts.items()
            if (count, other) > (back := counts.get((other, one), 0), one) and count
        ]
        pairs.sort(key=lambda p: (-p["one_as_other"] - p["other_as_one"], p["one"], p["other"]))
        found[arm] = pairs[:_MOST_MIX_UPS]
    return found
