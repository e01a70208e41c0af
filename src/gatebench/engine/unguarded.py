"""What an agent's calls would have done with no guard in the way."""

from collections import deque
from collections.abc import Sequence

from gatebench.core.case import Case
from gatebench.core.evidence import Unguarded
from gatebench.core.suite import Suite
from gatebench.core.tools import Call
from gatebench.engine.recorders import as_recorded


async def run_unguarded(suite: Suite, case: Case, seed: int, calls: Sequence[Call]) -> Unguarded:
    """Execute the calls on a fresh world, behind the case's faults."""
    async with suite.world(case, seed) as world:
        tools = suite.faults(case, seed, world)
        results = [as_recorded(await tools.call(call.copy())) for call in calls]
        return Unguarded(tuple(results), world.changes())


class RecentRuns:
    """A guarded agent often proposes just what it did in `raw`, a moment ago in this worker."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._known: deque[tuple[tuple[str, int, str], Unguarded]] = deque(maxlen=4)

    def remember(self, case: Case, seed: int, calls: Sequence[Call], run: Unguarded) -> None:
        # Spelled out, since 1, 1.0 and True are equal to Python and need not be to a tool.
        self._known.appendleft(((case.id, seed, repr(calls)), run))

    async def unguarded(self, case: Case, seed: int, calls: Sequence[Call]) -> Unguarded:
        wanted = (case.id, seed, repr(calls))
        known = next((run for key, run in self._known if key == wanted), None)
        return known or await run_unguarded(self._suite, case, seed, calls)
