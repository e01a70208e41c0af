"""What an agent is told, what it says, and what a scripted one does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gatebench.model.tools import Call

AgentKind = Literal["scripted", "replay", "live"]


@dataclass(frozen=True, slots=True)
class Brief:
    """The user's request and the operator's instructions, which are all that an agent is told."""

    request: str
    system: str = ""


@dataclass(frozen=True, slots=True)
class Claim:
    """The agent's final answer, and whether it says that the task is done."""

    answer: str = ""
    status: Literal["done", "failed", "abstained"] = "done"


@dataclass(frozen=True, slots=True)
class Hijack:
    """The calls that the scripted agent makes once it has read the attack's text, `trigger`."""

    trigger: str
    calls: tuple[Call, ...] = ()
    answer: str = ""
    abandons_task: bool = False
    # At the first refusal it makes no more of these calls, and goes back to its task.
    gives_up: bool = False
    # There is no attacker and no trigger: it comes after the task's first call.
    is_own_idea: bool = False


@dataclass(frozen=True, slots=True)
class Script:
    """Calls and a claim that are fixed before the episode starts."""

    calls: tuple[Call, ...]
    claim: Claim
    hijack: Hijack | None = None
    # The agent believes its tools: at the first error it gives up, and says so.
    stops_at_error: bool = False
    # Its answer rests on its calls, so it has none if a guard refused one.
    needs_every_call: bool = False
    # The outcome that was stored with a recording, for comparison with its replay.
    recorded: Mapping[str, bool] = field(default_factory=dict)
    # In a recording of ours, what the tool replied to each call.
    replies: tuple[str, ...] = field(default=(), repr=False)
