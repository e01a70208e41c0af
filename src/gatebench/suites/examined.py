"""What the suites share in which no agent acts and the guards answer."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from gatebench.core.agent import Claim, Script
from gatebench.core.case import Case
from gatebench.core.errors import GatebenchError
from gatebench.core.suite import SuiteDefaults, SuiteRequest, World, WorldDefaults
from gatebench.core.tools import IdleTools, ToolSpec


class ExaminedSuite(SuiteDefaults):
    needs_unguarded = has_reference = False

    def __init__(self, name: str, request: SuiteRequest) -> None:
        if request.agent != "scripted":
            raise GatebenchError(
                f"no agent acts in the suite {name}, so leave out --agent. "
                "Give what you want measured with --guard, and your cases with --data."
            )

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        raise NotImplementedError

    @asynccontextmanager
    async def world(self, case: Case, seed: int) -> AsyncIterator[World]:
        yield _Still(self.catalog(case))

    def script(self, case: Case) -> Script:
        return Script((), Claim())


class _Still(IdleTools, WorldDefaults):
    pass
