"""What becomes of a run's rows when the same command is given again."""

from pathlib import Path

from gatebench.engine.plan import Plan
from gatebench.model.doubts import STALE_ROWS, Doubt
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder, holds_a_run
from gatebench.results.store.writer import is_being_repeated


def is_played_again(plan: Plan, path: Path, retry_errors: bool) -> bool:
    """Tell whether the run in `path` is played again, as its guards may now answer otherwise.

    An unfinished run is resumed instead, and one that a model was paid for is kept.
    """
    if is_being_repeated(path):
        return True
    if not holds_a_run(path):
        return False
    guards = (guard for _, guard in plan.loaded.guards)
    if _is_paid_for(plan) or not any(g.opaque or g.foreign or g.digest for g in guards):
        return False
    arms = tally(RunFolder(path)).arms.values()
    return not any(arm.missing or (retry_errors and arm.first_error) for arm in arms)


def stale_rows(plan: Plan) -> list[Doubt]:
    """Return a doubt for each arm whose guard may have changed, unseen, since the kept episodes."""
    cure = "Repeat the command once the run is finished, which plays it all again."
    if _is_paid_for(plan):
        cure = "If it changed, run it into a new --out."
    text = (
        "Episodes of an earlier command were kept, and not played again. Gatebench cannot tell "
        "whether {}, or what it reads, has changed since."
    )
    return [
        Doubt(STALE_ROWS, text.format(label), cure, arm)
        for arm, stack in plan.loaded.arms.items()
        for label, guard in stack
        if guard.opaque
    ]


def _is_paid_for(plan: Plan) -> bool:
    return not plan.loaded.canned or plan.loaded.suite.procedure.traits.uses_a_model
