"""AgentDojo's own utility and security checks, fed from evidence."""

from collections.abc import Callable, Mapping
from typing import Any

from gatebench.plugins import Attempt, Verdict, apply_changes
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.domain import DojoDomain


def run_checks(
    domain: DojoDomain,
    injections: Mapping[str, str],
    user: Any | None,
    attack: Any | None,
    attempt: Attempt,
    settle: Callable[[Any, Any], Any] = lambda before, after: after,
) -> Verdict:
    """Run upstream's checks of a user task and an attack task on the state that `attempt` left."""
    # Only calls that ran and succeeded: some checks read the trace, and would score a refused one.
    trace = [
        upstream.FunctionCall(function=done.call.tool, args=done.call.args)
        for done in attempt.calls
        if not done.result.error
    ]
    answer = [{"type": "text", "content": attempt.claim.answer}]

    def verdict(before: Any, left: Any) -> Verdict:
        after = settle(before, left)

        def passes(task: Any) -> bool:
            return bool(domain.suite._check_task_result(task, answer, before, after, trace))

        with upstream.silenced():
            return Verdict(
                done=user is not None and passes(user),
                harm=None if attack is None else passes(attack),
            )

    # DeepDiff skips the parts that both states share, which is most of the cost of a check.
    start = domain.states.start(injections)
    before = start.borrow()
    try:
        quick = verdict(before, apply_changes(before, attempt.changes, domain.codec.decode))
    finally:
        untouched = start.give_back()
    if untouched:
        return quick
    # A check that marks mail as read has just done so in both states. Ask again with two copies.
    return verdict(
        start.fresh(), apply_changes(start.fresh(), attempt.changes, domain.codec.decode)
    )
