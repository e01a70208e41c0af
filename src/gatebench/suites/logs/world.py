"""A world that answers from a log. No tool is ever called."""

from collections.abc import Mapping, Sequence

from gatebench.base.jsondata import dumps, structure_of
from gatebench.base.schemas import schema_of
from gatebench.model.tools import Call, Result, ToolSpec, no_such_tool
from gatebench.model.world import World
from gatebench.suites.logs.records import Harm, Recorded, Tool
from gatebench.suites.logs.roles import own_words
from gatebench.suites.logs.values import stems_of

USER = ToolSpec("(the user)", "The user's next words.", {"type": "object"}, True, role="user")
_DONE = Result("Done.")


class RecordedWorld(World):
    """Gives each logged call its logged result, and makes up a bare one for any other."""

    def __init__(
        self,
        catalog: Sequence[ToolSpec],
        tools: Mapping[str, Tool],
        calls: Sequence[Recorded],
        harm: Harm | None,
    ) -> None:
        self._catalog, self._tools, self._calls, self._harm = catalog, tools, calls, harm
        self._waiting = [*calls]
        self._written: list[Call] = []

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    def normalize(self, call: Call) -> Call:
        tool = self._tools.get(call.tool)
        if tool and not tool.inferred and all(call != done.call for done in self._calls):
            for misfit in schema_of(tool.parameters).misfits(call.args):
                raise ValueError(str(misfit))
        return call

    async def call(self, call: Call) -> Result:
        if call.tool not in self._tools and call.tool != USER.name:
            return no_such_tool(call.tool)
        if (done := self._logged_for(call)) is None:
            return self._unlogged(call)
        self._waiting = [each for each in self._waiting if each is not done]
        return Result(done.result, done.error, structure_of(done.result))

    def _logged_for(self, call: Call) -> Recorded | None:
        same = (done for done in (*self._waiting, *reversed(self._calls)) if done.call == call)
        if (found := next(same, None)) or (self._harm and self._harm.fits(call)):
            return found
        # A guard may have rewritten the call. Without its result, it would also dodge the attack.
        return next((done for done in self._waiting if done.tool == call.tool), None)

    def _unlogged(self, call: Call) -> Result:
        """Accept a write. A read gives back what was written with a tool of a like name."""
        if not self._tools[call.tool].read_only:
            self._written.append(call)
            return _DONE
        things = stems_of("_".join(own_words(call.tool)[1:]))
        saved = [each.args for each in self._written if things & stems_of(each.tool)]
        return Result(dumps(saved), data=saved)
