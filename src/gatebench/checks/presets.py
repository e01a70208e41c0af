"""Named sets of requirements."""

from collections.abc import Iterator, Sequence

from gatebench.core.errors import GatebenchError, choose
from gatebench.core.row import RAW
from gatebench.report.summary import Summary

# Each with the suite that it is for.
_PRESETS = {
    "skill-router": (
        "routing",
        (
            "top1_accuracy>=0.85",
            "false_route_rate<=0.15",
            "false_no_route_rate<=0.15",
            "ambiguity_precision>=0.60",
            "ambiguity_recall>=0.60",
            "avg_latency_ms<=50",
        ),
    ),
}


def requirements_of(presets: Sequence[str], summary: Summary) -> Iterator[str]:
    """A preset is NAME, for each arm that is ranked, or ARM=NAME."""
    for given in presets:
        arm, _, written = given.rpartition("=")
        name = choose("preset", written, _PRESETS)
        suite, thresholds = _PRESETS[name]
        if summary["suite"] != suite:
            raise GatebenchError(f"the preset {name} is for the suite {suite}. Use --require.")
        ranked = [
            key for key, each in summary["arms"].items() if key != RAW and not each["ceiling"]
        ]
        for chosen in [choose("arm", arm, summary["arms"])] if arm else ranked:
            yield from (f"{chosen}.{threshold}" for threshold in thresholds)
