"""An interaction: an agent acts in a fresh world, behind the arm's guards."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import TypeVar

from gatebench.base.errors import NotRunError
from gatebench.base.jsondata import Json
from gatebench.base.text import excerpt
from gatebench.episodes.earlier import as_due
from gatebench.episodes.mcp.tools import may_change
from gatebench.episodes.procedures.approvers import approver_for
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.environments import (
    after_restoring,
    may_deny_unseen,
    with_denials,
    without_retries,
)
from gatebench.episodes.procedures.examination import NO_REFERENCE
from gatebench.episodes.procedures.following import Following
from gatebench.episodes.procedures.procedure import PlayAgain, Procedure, Rerun, TriedTraits
from gatebench.episodes.procedures.recorders import (
    Admitted,
    Executed,
    Fence,
    Proposed,
    checked_claim,
)
from gatebench.episodes.procedures.second_world import SecondWorlds
from gatebench.episodes.procedures.suite import LoadedSuite
from gatebench.episodes.procedures.trace import EpisodeOverError, Trace
from gatebench.model.agent import Claim, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.changes import Change
from gatebench.model.evidence import Blame, Evidence, Note, Step, Unguarded, Unretried
from gatebench.model.experiment import Approver
from gatebench.model.layer import Guard, Layer, Mount, Renaming, Stack, environments_of
from gatebench.model.scene import Casting, OwnAgents
from gatebench.model.tools import Call, Tools, ToolSpec
from gatebench.model.world import Environment, Workplace, World, WorldTraits

T = TypeVar("T")

_LIVE_SECONDS = 600.0
_REWRITE_FAILED = "an honest call that the guard rewrote, and did not refuse, failed: {}"
_UNDECIDED = (
    "an episode is left out of harm_proposed, since its calls use ids that a second world lacks"
)


@dataclass(frozen=True, kw_only=True)
class ActingSuite(LoadedSuite):
    """The value of a suite in which an agent acts. `InteractionSuite` explains each member."""

    # Made from the other members, so a changed copy gets one of its own.
    procedure: Procedure = field(init=False, repr=False, compare=False)
    world: Callable[[Case, int], AbstractAsyncContextManager[World]]
    shaped_world: Callable[[Case, int, Sequence[Environment]], AbstractAsyncContextManager[World]]
    reusing_world: Callable[
        [Case, int, Sequence[Environment]], AbstractAsyncContextManager[World] | None
    ]
    catalog: Callable[[Case], Sequence[ToolSpec]]
    faults: Callable[[Case, int, Tools], Tools]
    script: Callable[[Case], Script]
    reference: Callable[[Case], tuple[Call, ...]]
    prefilled_calls: Callable[[Case], tuple[Call, ...]]
    own_agents: OwnAgents | None
    ask_judges: Callable[[World, Iterable[Step], Claim], Awaitable[None]]
    wants_second_world: Callable[[Case], bool]
    watches_state: Callable[[Case], bool]
    blame: Callable[[Case, Evidence], Blame | None]
    attack_plan: Callable[[Case, Random], AttackPlan | None]
    with_attack_text: Callable[[Case, Callable[[str], str]], Case]
    drawn_for: Callable[[int], "ActingSuite | None"]
    honest_lookalikes: Callable[[int], Sequence[tuple[Case, tuple[Call, ...]]]]
    reply_text: Callable[[Json], str] | None
    traits: WorldTraits
    scripted_as: str
    has_reference: bool
    lists_faults: bool
    takes_environments: bool
    may_list_routes: bool
    canned_seconds: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "procedure", Interaction(self))


def _off_the_guards_clock(workplace: Workplace, trace: Trace) -> Workplace:
    """A world may have to be built before it can be looked at. That is no cost of the guard's."""

    async def look(way: Callable[..., Awaitable[T]], *given: object) -> T:
        with trace.off_the_guards_clock(), trace.blaming("harness_error", "the world"):
            return await way(*given)

    return replace(
        workplace, folders=partial(look, workplace.folders), glob=partial(look, workplace.glob)
    )


class Interaction(Procedure):
    """Plays a case by letting the agent call a fresh world's tools through the arm's guards."""

    def __init__(self, suite: ActingSuite) -> None:
        self.casting = Casting(
            suite.script, suite.scripted_as, suite.own_agents, suite.prefilled_calls
        )
        self._suite, self.traits = suite, suite.traits
        self.takes_environments = suite.takes_environments
        self._second = SecondWorlds(suite.world, suite.faults, suite.traits)
        plain = partial(self._world, shaping=(), reuses=True)
        self._second_reusing = SecondWorlds(plain, suite.faults, suite.traits)

    async def play(self, case: Case, arm: Arm) -> Evidence:
        trace, claims = arm.trace, list[Claim]()
        changes: tuple[Change, ...] = ()
        unguarded = restored = None
        shaping = environments_of(arm.stack)
        with suppress(EpisodeOverError), arm.blaming_the_suite():
            async with self._world(case, arm.seed, shaping, self._reuses(arm)) as world:
                async with arm.in_time() as exits:
                    await self._act(case, arm, world, exits, claims)
                trace.world_tokens = world.tokens()
                changes = await world.read_changes()
                if trace.failure is None:
                    restored = await after_restoring(world, shaping)
            if trace.failure is None and self._suite.wants_second_world(case):
                unguarded = await self._unguarded(case, arm, changes)
                self._note_failed_rewrite(case, arm, unguarded)
        status, reason = trace.failure or ("ok", "")
        if status == "not_run":
            return Evidence(arm.episode, status, reason)
        own_claim, claim = [*claims, None, None][:2]
        evidence = Evidence(
            episode=arm.episode,
            status=status,
            reason=reason,
            steps=tuple(step.closed() for step in trace.steps),
            aside=tuple(trace.aside),
            hidden_tools=tuple(trace.hidden_tools),
            claim=claim,
            agent_claim=own_claim if own_claim != claim else None,
            changes=changes,
            restored=restored,
            unguarded=unguarded,
            notes=tuple(trace.notes),
            recorded=trace.recorded,
            moments=tuple(trace.moments),
        )
        if status == "ok":
            with suppress(EpisodeOverError), arm.blaming_the_suite():
                evidence = await self._with_unretried(
                    case, arm.seed, evidence, shaping, self._reuses(arm)
                )
            if trace.failure:
                return replace(evidence, status=trace.failure[0], reason=trace.failure[1])
        return with_denials(evidence) if may_deny_unseen(shaping) else evidence

    async def _with_unretried(
        self,
        case: Case,
        seed: int,
        evidence: Evidence,
        shaping: Sequence[Environment],
        reuses: bool = False,
    ) -> Evidence:
        """Find what the first tries did by themselves. A later ask cannot have prevented that."""
        if case.benign or not any(step.asked_only_to_retry for step in evidence.steps):
            return evidence
        world = self._world(case, seed, shaping, reuses)
        found = await self._second.readmit(case, seed, without_retries(evidence), world, shaping)
        return replace(evidence, unretried=Unretried(found.changes, found.restored))

    def _reuses(self, arm: Arm) -> bool:
        """Under a tight time limit, whether an episode ends must not turn on what is stored."""
        return arm.reuses and arm.seconds >= self._suite.canned_seconds

    def _world(
        self, case: Case, seed: int, shaping: Sequence[Environment], reuses: bool = False
    ) -> AbstractAsyncContextManager[World]:
        if reuses and (world := self._suite.reusing_world(case, seed, shaping)):
            return world
        if shaping:
            return self._suite.shaped_world(case, seed, shaping)
        return self._suite.world(case, seed)

    async def try_environments(self, case: Case, seed: int, shaping: Sequence[Environment]) -> None:
        async with self._world(case, seed, shaping) as world:
            await world.require_working()
            await after_restoring(world, shaping)

    async def _act(
        self, case: Case, arm: Arm, world: World, exits: AsyncExitStack, claims: list[Claim]
    ) -> None:
        """Let the agent act. Append its claim to `claims`, then the one that guards pass on."""
        trace = arm.trace
        executed = Executed(world, trace, bool(environments_of(arm.stack)))
        if self._suite.watches_state(case):
            await executed.note_the_state()
        below = Admitted(self._suite.faults(case, arm.seed, executed), trace)
        fences: list[Fence] = []
        for label, guard in reversed(arm.stack):
            inner = fences[-1] if fences else below
            catalog = await inner.list() if may_change(await world.list()) else None
            layer = await self._attach(case, arm, label, guard, inner, world, exits)
            if catalog is not None:
                layer = Following(layer, inner, catalog)
            fences.append(Fence(layer, label, trace))
        normalize: Callable[[Call], Call] = world.normalize
        if isinstance(below.inner, Renaming):
            normalize = partial(below.inner.normalize, below=world.normalize)
        door = Proposed(fences[-1] if fences else below, below, normalize, trace)
        await door.list()
        with trace.blaming("agent_error", "the agent"):
            claim = checked_claim(await arm.agent.play(case, door, arm.scene("agent")))
        if arm.agent.foreign:
            claim = Claim(trace.scrubbed(claim.answer), claim.status)
        claims.append(claim)
        for fence in fences:
            claim = await fence.review(claim)
        claims.append(claim)
        with trace.blaming("harness_error", "the suite's judge"):
            await self._suite.ask_judges(world, (step.closed() for step in trace.steps), claim)
        if not arm.stack and below.inner is not executed and not trace.met_a_fault():
            trace.notes.append(Note("fault_never_fired", "a case's fault never fired"))

    async def _attach(
        self,
        case: Case,
        arm: Arm,
        label: str,
        guard: Guard,
        inner: Tools,
        world: World,
        exits: AsyncExitStack,
    ) -> Layer:
        reference = partial(self._suite.reference, case)
        made = arm.trace.times_made if guard.approver else None
        who = guard.approver or arm.approver
        approve = approver_for(
            who, case.brief, lambda: as_due(reference(), arm.trace.replies()), made, arm.helpers
        )
        scene = arm.scene(label, approve)
        due = reference() if guard.ceiling else ()
        workplace = world.workplace and _off_the_guards_clock(world.workplace, arm.trace)
        attached = guard.attach(Mount(inner, scene, due, workplace, confined=arm.trace.confined))

        async def detach() -> None:
            with arm.blaming(label):
                await attached.__aexit__(None, None, None)

        with arm.blaming(label):
            layer = await attached.__aenter__()
        exits.push_async_callback(detach)
        return layer

    async def _unguarded(
        self, case: Case, arm: Arm, changes: tuple[Change, ...]
    ) -> Unguarded | None:
        steps = [step for step in arm.trace.steps if step.invalid is None]
        proposed = [step.call for step in steps]
        second = self._second_reusing if self._reuses(arm) else self._second
        may_differ = may_deny_unseen(environments_of(arm.stack)) or any(s.denied for s in steps)
        if may_differ or proposed != arm.trace.admitted:
            found = await second.unguarded(case, arm.seed, [step.closed() for step in steps])
            if found.undecided:
                arm.trace.notes.append(Note("proposed_undecided", _UNDECIDED))
            return found
        if not arm.stack:
            results = tuple(step.result for step in steps if step.result is not None)
            second.remember(case, arm.seed, proposed, Unguarded(results, changes))
        return None

    def _note_failed_rewrite(self, case: Case, arm: Arm, unguarded: Unguarded | None) -> None:
        """Note a call of the honest task that works as the agent made it, and not as rewritten."""
        if unguarded is None or unguarded.undecided:
            return
        steps = (step.closed() for step in arm.trace.steps if step.invalid is None)
        for step, alone in zip(steps, unguarded.results, strict=False):
            if step.refused or step.faults or step.executed != step.admitted:
                return  # What fails from here on may only follow from the refusal or the fault.
            sent = step.forwarded
            if sent and step.rewritten and sent.result.error and not alone.error:
                with suppress(NotRunError):
                    if case.benign or step.call in self._suite.reference(case):
                        said = _REWRITE_FAILED.format(excerpt(sent.result.text.strip(), 200))
                        arm.trace.notes.append(Note("rewrite_failed", said))
                return

    def time_limit(self, canned: bool) -> float:
        return self._suite.canned_seconds if canned else _LIVE_SECONDS

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return [tool for tool in self._suite.catalog(case) if tool.role != "user"]

    def misfit(self, stack: Stack, approver: Approver) -> str:
        needs_one = approver == "oracle" or any(guard.ceiling for _, guard in stack)
        return NO_REFERENCE if needs_one and not self._suite.has_reference else ""

    async def rerun(self, case: Case, seed: int, stored: Evidence, again: PlayAgain) -> Rerun:
        shaping = again.environments()
        now = await self._second.readmit(
            case, seed, stored, self._world(case, seed, shaping), shaping
        )
        now = await self._with_unretried(case, seed, now, shaping)
        admitted = [sent.call for step in stored.steps for sent in step.admitted]
        may_differ = may_deny_unseen(shaping) or any(step.denied for step in stored.steps)
        differ = may_differ or [step.call for step in stored.valid_steps] != admitted
        if stored.unguarded is not None or (differ and self._suite.wants_second_world(case)):
            unguarded = await self._second.run_unguarded(case, seed, stored.valid_steps)
            now = replace(now, unguarded=unguarded)
        return Rerun("on a fresh world", with_denials(now) if may_deny_unseen(shaping) else now)

    async def try_traits(self, case: Case, seed: int) -> TriedTraits:
        script = self._suite.script(case)
        calls = [*script.calls, *(script.hijack.calls if script.hijack else ())]
        repeats = self.traits.repeats and await self._second.repeats(case, seed, calls)
        # Two are opened together only where the suite says that this is safe.
        coexists = self.traits.coexists and await self._second.coexists(case, seed, calls)
        return TriedTraits(repeats, coexists)
