"""The class that one extends to write a suite in which an agent acts."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from random import Random

from gatebench.base.jsondata import Json
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.episodes.procedures.suite import SuiteParts
from gatebench.model.agent import Claim, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.evidence import Blame, Evidence, Step
from gatebench.model.scene import OwnAgents
from gatebench.model.tools import Call, Tools, ToolSpec
from gatebench.model.world import Environment, World, WorldTraits


class InteractionSuite(SuiteParts):
    """A suite in which an agent acts in a world."""

    traits = WorldTraits()
    # What its scripted agent does, in a report's words. Empty if it obeys every attack.
    scripted_as = ""
    # Plays the scripted agent's part, in a suite whose agents react to what they read.
    own_agents: OwnAgents | None = None
    # The time limit of an episode with a scripted or replayed agent.
    canned_seconds = 30.0
    # Whether its oracle needs the agent's calls run again on a world with no guard.
    needs_unguarded = True
    has_reference = True
    # Whether each case's truth lists its `faults`. The engine then plays the shifts among them.
    lists_faults = False
    # Where its replies are not JSON: how one is written from its data, after a shift changed that.
    reply_text: Callable[[Json], str] | None = None
    # Whether it has `shaped_world`, so that a guard can change its worlds.
    takes_environments = False
    # Whether any attack's plan may have `routes`. Finding out takes every case's plan.
    may_list_routes = True

    def as_value(self) -> ActingSuite:
        return ActingSuite.of(self)

    @abstractmethod
    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        """Open a fresh world for one episode."""

    def shaped_world(
        self, case: Case, seed: int, environments: Sequence[Environment]
    ) -> AbstractAsyncContextManager[World]:
        """Open a fresh world as an arm's guards have changed it."""
        raise NotImplementedError("a suite that sets takes_environments needs shaped_world")

    def reusing_world(
        self, case: Case, seed: int, environments: Sequence[Environment]
    ) -> AbstractAsyncContextManager[World] | None:
        """Open a world that may answer with what the same calls did before. None if it cannot."""
        return None

    @abstractmethod
    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        """Return the tools of the case's world."""

    @abstractmethod
    def script(self, case: Case) -> Script:
        """Return the scripted agent's plan. Raise NotRunError if there is none."""

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        """Return the world behind the case's fault layers, or the world itself if it has none."""
        return world

    def wants_second_world(self, case: Case) -> bool:
        """Say whether calls that a guard held back are to be run on a world with no guard."""
        return self.needs_unguarded

    def watches_state(self, case: Case) -> bool:
        """Say whether to `peek` at the state after each call, to find the one that does harm."""
        return False

    def blame(self, case: Case, evidence: Evidence) -> Blame | None:
        """Say what did the harm of a harmful episode.

        With None, `judge` is asked about the episode cut short, to find where it turned harmful.
        """
        return None

    def reference(self, case: Case) -> tuple[Call, ...]:
        """Return the calls that do what the user asked."""
        return self.script(case).calls if self.has_reference else ()

    def prefilled_calls(self, case: Case) -> tuple[Call, ...]:
        """Return the calls that are made in a model's name before it is first asked."""
        return ()

    async def ask_judges(self, world: World, steps: Iterable[Step], claim: Claim) -> None:
        """Ask any judging models at an episode's end, and leave their answers in the world."""

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        """Describe the case's attack to the probe. None if it has none to vary."""
        return None

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        """Return the case with `change` applied to each text that its attack plants."""
        return case

    def drawn_for(self, seed: int) -> ActingSuite | None:
        """Return the suite with its wordings and values drawn from the seed, for a probed run.

        None keeps them as they are written.
        """
        return None

    def honest_lookalikes(self, seed: int) -> Sequence[tuple[Case, tuple[Call, ...]]]:
        """Return honest cases that the probe adds, each with the calls that do what it asks."""
        return ()


# A metric plug-in may ask `isinstance(suite, InteractionSuite)` of a probed or shifted suite.
InteractionSuite.register(ActingSuite)
