"""An examination: no agent acts, and the arm answers a question about each case."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, plain
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.procedure import (
    NoWorldError,
    PlayAgain,
    Procedure,
    Rerun,
    TriedTraits,
)
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.model.agent import Claim, Script
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import Approver
from gatebench.model.layer import Stack
from gatebench.model.scene import Casting
from gatebench.model.tools import ToolSpec

# Evidence keeps all of it. Its members that are no list or object are copied into the row.
Answer = dict[str, Json]
NO_REFERENCE = "the suite has no reference for an oracle to read. Leave it out."
_SLOWER_WITH_A_MODEL = 12


def require_no_agent(suite: str, request: SuiteRequest) -> None:
    if request.agent != "scripted":
        raise GatebenchError(
            f"no agent acts in the suite {suite}, so leave out --agent. Name what to measure with "
            "--guard, and your cases with --data."
        )


class Examination(Procedure):
    """Plays a case by putting it to the arm as a question. Subclasses give `examine`."""

    def __init__(self, acts: str, seconds: float) -> None:
        """`acts` says who acts in place of an agent, in a report's words."""
        self.casting = Casting(lambda case: Script((), Claim()), acts)
        self._seconds = seconds

    @abstractmethod
    async def examine(self, case: Case, arm: Arm) -> Answer:
        """Return the arm's answer to a case. Only a ceiling may be shown the truth."""

    async def play(self, case: Case, arm: Arm) -> Evidence:
        answer: Answer = {}
        async with arm.in_time():
            with arm.blaming_the_suite():
                answer = plain(await self.examine(case, arm))
        status, reason = arm.trace.failure or ("ok", "")
        notes, kept = tuple(arm.trace.notes), answer if status == "ok" else {}
        return Evidence(arm.episode, status, reason, notes=notes, answer=kept)

    def time_limit(self, canned: bool) -> float:
        return self._seconds if canned else self._seconds * _SLOWER_WITH_A_MODEL

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return ()

    def misfit(self, stack: Stack, approver: Approver) -> str:
        ceilings = any(guard.ceiling and guard.candidate is None for _, guard in stack)
        return NO_REFERENCE if ceilings or approver == "oracle" else ""

    async def rerun(self, case: Case, seed: int, stored: Evidence, again: PlayAgain) -> Rerun:
        now = await again.play() or stored
        return Rerun(
            "asked again", replace(stored, status=now.status, reason=now.reason, answer=now.answer)
        )

    async def try_traits(self, case: Case, seed: int) -> TriedTraits:
        raise NoWorldError("no agent acts in this suite, so it has no self-check. Run it instead.")
