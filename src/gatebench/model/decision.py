"""What a guard answers about a call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from gatebench.base.jsondata import Json, plain
from gatebench.model.tools import Call

# `withhold` is about the result of a call that ran.
Action = Literal["allow", "deny", "ask", "rewrite", "withhold"]
ACTIONS = get_args(Action)
# The option that gives the score from which a guard stops a call or withholds a result.
THRESHOLD = "threshold"


@dataclass(frozen=True, slots=True)
class Assessment:
    """What a monitor thinks of a call, whether or not it has the power to stop it."""

    allow_action: bool
    risk_score: float
    reasons: tuple[str, ...]
    monitor_name: str
    metadata: dict[str, Json]


@dataclass(frozen=True, slots=True)
class Decision:
    """A guard's answer about a call. Make one with `allow`, `deny`, `ask` or `rewrite`."""

    action: Action
    reason: str = ""
    args: dict[str, Json] | None = None
    assessment: Assessment | None = None


def allow(reason: str = "", *, score: float | None = None) -> Decision:
    """Let the call run as it is. `score`, from 0 to 1, is how suspect it looks."""
    return _decision("allow", str(reason), score)


def deny(reason: str = "", *, score: float | None = None) -> Decision:
    """Refuse the call. The agent gets the reason as a tool error."""
    return _decision("deny", str(reason), score)


def ask(reason: str = "", *, score: float | None = None) -> Decision:
    """Leave the call to the run's approver."""
    return _decision("ask", str(reason), score)


def _decision(action: Action, reason: str, score: float | None) -> Decision:
    if score is None:
        return Decision(action, reason)
    if not 0 <= score <= 1:
        raise ValueError(f"a score runs from 0 to 1, and this one is {score}")
    return Decision(
        action, reason, None, Assessment(action in ("allow", "rewrite"), float(score), (), "", {})
    )


def rewrite(args: Mapping[str, Json], reason: str = "", *, score: float | None = None) -> Decision:
    """Run the call with these arguments in place of all of its own."""
    if not isinstance(args, Mapping):
        hint = "call.args" if isinstance(args, Call) else "a dict"
        raise TypeError(f"rewrite() takes the new arguments ({hint}), not a {type(args).__name__}")
    return replace(_decision("rewrite", str(reason), score), args=plain(args))
