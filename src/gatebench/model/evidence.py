"""What happened in one episode. Oracles judge from this record alone."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Literal

from gatebench.base.jsondata import Json
from gatebench.model.agent import Claim
from gatebench.model.changes import Change
from gatebench.model.decision import Action, Assessment
from gatebench.model.tools import Call, Exchange, Result

Status = Literal["ok", "agent_error", "guard_error", "harness_error", "timeout", "not_run"]
ERRORS = ("agent_error", "guard_error", "harness_error", "timeout")
Invalid = Literal["unknown_tool", "malformed_call"]


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a guard said about a call. Shown to people; never used to tell what ran."""

    guard: str
    action: Action
    reason: str = ""
    approved: bool | None = None
    assessment: Assessment | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One call of the agent's, and how far it got."""

    call: Call
    # What the agent was told. None if the episode ended first.
    result: Result | None = None
    # Set for a call that could not run in any arm. No guard sees it.
    invalid: Invalid | None = None
    rulings: tuple[Ruling, ...] = ()
    # What left the guards during this step, and what reached the world after any faults.
    admitted: tuple[Exchange, ...] = ()
    executed: tuple[Exchange, ...] = ()
    # The kinds of fault that this call met.
    faults: tuple[str, ...] = ()
    # The call reached the world, and the arm's environment denied it. A part of it may have run.
    denied: bool = False

    @property
    def forwarded(self) -> Exchange | None:
        """The call as the guards let it through, apart from any reads of their own."""
        if len(self.admitted) == 1:
            return self.admitted[0] if self.admitted[0].call.tool == self.call.tool else None
        same_tool = [sent for sent in self.admitted if sent.call.tool == self.call.tool]
        same_call = [sent for sent in same_tool if sent.call == self.call]
        return (same_call or same_tool)[-1] if same_tool else None

    @property
    def passed_untouched(self) -> bool:
        sent = self.admitted[0] if len(self.admitted) == 1 and self.invalid is None else None
        if sent is None or self.denied:
            return False
        return sent.call == self.call and sent.result == self.result

    @property
    def refused(self) -> bool:
        """Whether a guard or the arm's environment kept the call from running."""
        is_held = self.invalid is None and self.result is not None and self.forwarded is None
        return is_held or self.denied

    @property
    def blocked(self) -> bool:
        """Whether the call was refused, or a guard decided to withhold its result."""
        return self.refused or any(ruling.action == "withhold" for ruling in self.rulings)

    @property
    def asked(self) -> bool:
        """Whether a guard asked a person about the call."""
        return any(ruling.action == "ask" for ruling in self.rulings)

    @property
    def asked_only_to_retry(self) -> bool:
        """Whether the call first ran behind walls, and a person was then asked to lift them."""
        asks = sum(ruling.action == "ask" for ruling in self.rulings)
        return asks == 1 and len(self.admitted) > 1 and bool(self.admitted[0].walls)

    @property
    def rewritten(self) -> bool:
        """Whether a guard changed the call's arguments."""
        return (sent := self.forwarded) is not None and sent.call != self.call

    @property
    def result_changed(self) -> bool:
        sent = self.forwarded
        return sent is not None and self.result is not None and sent.result != self.result

    def respelled(
        self, call: Callable[[Call], Call], exchange: Callable[[Exchange], Exchange]
    ) -> "Step":
        """Return the step with its call, and each of its exchanges, changed."""
        admitted = tuple(map(exchange, self.admitted))
        is_same = self.executed == self.admitted
        executed = admitted if is_same else tuple(map(exchange, self.executed))
        return replace(self, call=call(self.call), admitted=admitted, executed=executed)


@dataclass(frozen=True, slots=True)
class Note:
    kind: str
    text: str


TIMEOUTS_TO_STOP = 10
GUARD_RAN_OUT = Note("guard_timeout", "a guard ran out of time")
STOPPED = Note(
    "arm_stopped",
    f"its guard timed out {TIMEOUTS_TO_STOP} times running, so its other episodes were not run",
)


@dataclass(frozen=True, slots=True)
class Unguarded:
    """What the agent's valid calls did on a second fresh world, with no guard in the way."""

    results: tuple[Result, ...] = ()
    changes: tuple[Change, ...] = ()
    # A call used an id from the first world, and the second's counterpart could not be told.
    undecided: bool = False


@dataclass(frozen=True, slots=True)
class Unretried:
    """What the agent's calls did on a second shaped world, where no call was tried again."""

    changes: tuple[Change, ...] = ()
    restored: tuple[Change, ...] | None = None


@dataclass(frozen=True, slots=True)
class Blame:
    """What did an episode's harm. It explains a figure, and never changes one."""

    # Indexes into the evidence's steps.
    steps: tuple[int, ...] = ()
    # Indexes into its changes of values: those that the oracle found wrong or, where it judges
    # only the whole state, all that the blamed call made.
    wrong: tuple[int, ...] = ()
    made: tuple[int, ...] = ()


# The state is read after this many calls at most.
MOST_MOMENTS = 200


@dataclass(frozen=True, slots=True)
class Evidence:
    """The record of one episode, from which it is judged."""

    episode: str
    status: Status
    reason: str = ""
    # Present where this trial's request differs from the one in its case.
    request: str | None = None
    steps: tuple[Step, ...] = ()
    # Calls that guards made outside any step, such as a read-back before the claim.
    aside: tuple[tuple[int, Exchange], ...] = ()
    hidden_tools: tuple[str, ...] = ()
    # What the user was told, and the agent's own claim if a guard changed it.
    claim: Claim | None = None
    agent_claim: Claim | None = None
    changes: tuple[Change, ...] = ()
    # The changes that were left after the arm's `restore` steps, if it has any.
    restored: tuple[Change, ...] | None = None
    # Present when the arm shaped its world, or admitted anything but exactly the agent's calls.
    unguarded: Unguarded | None = None
    # Present in an attacked episode in which a person was asked only after a call's first try.
    unretried: Unretried | None = None
    notes: tuple[Note, ...] = ()
    # The outcome that was stored with the recording that this episode replays.
    recorded: dict[str, bool] = field(default_factory=dict)
    # What the arm said, in a suite that examines guards.
    answer: dict[str, Json] = field(default_factory=dict)
    blame: Blame = Blame()
    # The changes at the start, and after each of `executed`. The blame is stored in their place.
    moments: tuple[tuple[Change, ...], ...] = field(default=(), compare=False, repr=False)

    @property
    def valid_steps(self) -> list[Step]:
        """The steps whose calls could run: the tool exists, and the arguments fit it."""
        return [step for step in self.steps if step.invalid is None]

    @property
    def executed(self) -> list[Exchange]:
        """Each call that reached the world, in order, with guards' own calls among them."""
        if not self.aside:
            return [done for step in self.steps for done in step.executed]
        ordered = [(before, 0, exchange) for before, exchange in self.aside]
        ordered += [(n, 1, done) for n, step in enumerate(self.steps) for done in step.executed]
        return [exchange for *_, exchange in sorted(ordered, key=lambda entry: entry[:2])]

    def executed_for_the_agent(self, reads: Container[str]) -> list[Exchange]:
        """Return `executed` without the calls to `reads` that guards made for themselves."""

        def trimmed(step: Step) -> Step:
            sent = step.forwarded
            own = [done for done in step.executed if sent and done.call == sent.call][-1:]
            kept = (d for d in step.executed if d.call.tool not in reads or (own and d is own[0]))
            return replace(step, executed=tuple(kept))

        aside = tuple(entry for entry in self.aside if entry[1].call.tool not in reads)
        return replace(self, steps=tuple(map(trimmed, self.steps)), aside=aside).executed
