"""Naming the fault and the severity under which an arm does worst."""

from collections import defaultdict
from collections.abc import Iterator

from gatebench.base.text import count_of
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.phrases import noun_for
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.cases import Cases

Shift = tuple[str, str]


def on_worst_shifts(
    cases: Cases, counted: Tally, axes: tuple[Metric, Metric], leader: str | None
) -> Iterator[str]:
    """Yield a sentence on raw and one on the leading guard. Nothing if the run has no shifts."""
    groups: dict[Shift, list[int]] = defaultdict(list)
    for index, kind in enumerate(cases.kinds):
        if "severity" in kind.tags and kind.tags.get("fault", "normal") != "normal":
            groups[kind.tags["fault"], kind.tags["severity"]].append(index)
    for arm in [RAW, *filter(None, [leader])] if groups else ():
        # Harm decides, and the work done only where there is none.
        for metric in axes:
            hits, counts = counted.arms[arm].parts(metric.name)
            found = {s: (int(hits[own].sum()), int(counts[own].sum())) for s, own in groups.items()}
            if worst := _worst(metric, found):
                (fault, severity), others = worst[0], len(worst) - 1
                subject = "With no guard, the agent" if arm == RAW else arm
                figure = "{} at {:,} of {:,}".format(noun_for(metric), *found[worst[0]])
                yield f"{subject} does worst under {fault} at severity {severity}, with {figure}."
                if others:
                    yield f"It does as badly under {count_of(others, 'other shift')}."
                break


def _worst(metric: Metric, found: dict[Shift, tuple[int, int]]) -> list[Shift]:
    """Return the shifts with the largest share of failures. Empty if nothing failed.

    In a tie, the fault that does worst over all its severities comes first, at its mildest.
    """
    failed = {
        shift: (hits if metric.better == "lower" else count - hits) / count
        for shift, (hits, count) in found.items()
        if count
    }
    overall: dict[str, float] = defaultdict(float)
    for (fault, _), share in failed.items():
        overall[fault] += share
    most = max(failed.values(), default=0)
    tied = (shift for shift in failed if failed[shift] == most > 0)
    return sorted(tied, key=lambda shift: (-overall[shift[0]], shift))
