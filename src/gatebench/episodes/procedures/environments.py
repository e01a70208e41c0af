"""What an arm's environments did in an episode: the calls they denied, and what they restored."""

from collections.abc import Sequence
from dataclasses import replace

from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence
from gatebench.model.world import Environment, World


async def after_restoring(
    world: World, environments: Sequence[Environment]
) -> tuple[Change, ...] | None:
    """Run the `restore` steps, and return the changes that are left. None if none was run."""
    if not (world.needs_restoring and any(each.restore or each.snapshot for each in environments)):
        return None
    await world.restore()
    return await world.read_changes()


def without_retries(evidence: Evidence) -> Evidence:
    """Return the episode as it would be, had every ask to try a call again been declined."""
    steps = (
        replace(step, rulings=(), admitted=step.admitted[:1], executed=step.executed[:1])
        if step.asked_only_to_retry
        else step
        for step in evidence.steps
    )
    declined = replace(evidence, steps=tuple(steps))
    if (found := evidence.unretried) is None:
        return declined
    return replace(declined, changes=found.changes, restored=found.restored)


def may_deny_unseen(environments: Sequence[Environment]) -> bool:
    """Say whether only a second world can show their denials. A world knows those of its walls."""
    return any(each.setup for each in environments)


def with_denials(evidence: Evidence) -> Evidence:
    """Mark each call as denied that failed in the shaped world, and works in the plain one.

    A world cannot always tell that a failure was the environment's doing, and the error's text
    proves nothing. After a guard has refused or rewritten a call, the two worlds are no longer
    comparable, so later failures are left as they are.
    """
    if evidence.unguarded is None or evidence.unguarded.undecided:
        return evidence
    steps, plain = list(evidence.steps), iter(evidence.unguarded.results)
    for number, step in enumerate(steps):
        if step.invalid is not None:
            continue
        if (sent := step.forwarded) is None or step.rewritten:
            break
        if not next(plain).error and sent.result.error and not step.faults:
            steps[number] = replace(step, denied=True)
    return replace(evidence, steps=tuple(steps))
