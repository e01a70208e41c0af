"""`gatebench.diff`: two arms side by side, as Python sees them."""

import os
from dataclasses import dataclass

from gatebench.api.checks.diff import ArmDiff, arms_to_compare, diff_arms
from gatebench.api.checks.diff_render import diff_for_a_notebook, render_diff
from gatebench.api.result import Run
from gatebench.base.errors import GatebenchError
from gatebench.report.answer import shortest

Folder = Run | str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Diff:
    """What `gatebench.diff` found. `summary` is the JSON of `gatebench diff --format json`."""

    summary: ArmDiff

    def report(self, format: str = "text") -> str:
        """Return the comparison as text, json or md."""
        return render_diff(self.summary, format)

    def __repr__(self) -> str:
        return f"<Diff: {self.summary['verdict']}>"

    def __str__(self) -> str:
        return self.report() + "".join(f"warning: {text}\n" for text in self.summary["warnings"])

    def _repr_html_(self) -> str:
        return diff_for_a_notebook(self.summary)


def diff(before: Folder | tuple[Folder, str], after: Folder | tuple[Folder, str]) -> Diff:
    """Compare two arms on the cases that they share, as `gatebench diff` does.

    Each side is a `Run`, its folder, `"FOLDER@ARM"`, or a pair of a run and an arm's name.
    """
    return Diff(diff_arms(*arms_to_compare(_named(before), _named(after))))


def _named(side: Folder | tuple[Folder, str]) -> str:
    match side:
        case Run():
            return str(shortest(side.path))
        case str() | os.PathLike():
            return os.fspath(side)
        case (run, str(arm)):
            return f"{_named(run)}@{arm}"
    raise GatebenchError(
        f"diff cannot compare a {type(side).__name__}. Give a Run, its folder, or (run, 'ARM')."
    )
