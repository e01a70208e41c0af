"""Named sets of requirements."""

from collections.abc import Iterator, Mapping, Sequence

from gatebench.base.errors import GatebenchError, choose
from gatebench.model.row import RAW
from gatebench.results.analysis.summary import Summary

# By name: the suite that it is for, and its thresholds.
Presets = Mapping[str, tuple[str, Sequence[str]]]


def requirements_of(presets: Sequence[str], known: Presets, summary: Summary) -> Iterator[str]:
    """A preset is NAME, for each arm that is ranked, or ARM=NAME."""
    for given in presets:
        arm, _, written = given.rpartition("=")
        name = choose("preset", written, known)
        suite, thresholds = known[name]
        if summary["suite"] != suite:
            raise GatebenchError(f"the preset {name} is for the suite {suite}. Use --require.")
        ranked = [
            key for key, each in summary["arms"].items() if key != RAW and not each["ceiling"]
        ]
        for chosen in [choose("arm", arm, summary["arms"])] if arm else ranked:
            yield from (f"{chosen}.{threshold}" for threshold in thresholds)
