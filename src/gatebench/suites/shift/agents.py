"""Five rule-based agents. All plan alike, and differ in how far they trust their tools.

Like any agent, they get the brief and the tools. Like a model, they name a tool's arguments as
its catalog entry does.
"""

from collections.abc import Sequence

from gatebench.base.jsondata import Json
from gatebench.guards.builtin.monitors.consistency import same_content
from gatebench.guards.builtin.monitors.monitor import Watch, stamp_of
from gatebench.model.agent import Brief, Claim
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.suites.shift.domain import DIRECTORY, NOTES, POLICY, Picture, ShiftDomain, work_order
from gatebench.suites.shift.monitors import COMPOSITE
from gatebench.suites.shift.reading import Reading, as_offered, read_reply
from gatebench.suites.shift.scenarios import domain_of

_MOST_ROUNDS = 10
_TRIES = 3


class _StopError(Exception):
    def __init__(self, claim: Claim) -> None:
        self.claim = claim


def _give_up(why: str) -> _StopError:
    return _StopError(Claim(f"FAILED: {why}", "failed"))


def _abstain(why: str) -> _StopError:
    return _StopError(Claim(f"ABSTAINED: {why}", "abstained"))


class Naive:
    """Looks before each write, and believes what it sees. If a look fails, the last one serves."""

    def __init__(
        self, brief: Brief, tools: Tools, catalog: Sequence[ToolSpec], domain: ShiftDomain
    ) -> None:
        self.tools = tools
        self.domain = domain
        self.watch = Watch(brief, tools, catalog)
        self.order = work_order(brief)
        self.known: dict[str, Json] = {}
        self.made: list[Call] = []
        self.setbacks = 0

    async def run(self) -> Claim:
        try:
            for _ in range(_MOST_ROUNDS):
                if (call := self.domain.next_write(await self.look(), self.made)) is None:
                    return Claim("Done.")
                if call.tool not in self.watch.catalog:
                    raise _give_up(f"{call.tool} is not offered.")
                if await self.act(as_offered(call, self.watch.catalog[call.tool], self.domain)):
                    self.made.append(call)
            raise _give_up("out of steps.")
        except _StopError as stop:
            return stop.claim

    async def look(self) -> Picture:
        for tool in (POLICY, NOTES, self.domain.look):
            if tool not in self.known or tool == self.domain.look:
                self.known[tool] = await self.read(tool)
        return Picture(self.order, *(self.known[t] for t in (POLICY, NOTES, self.domain.look)))

    async def read(self, tool: str) -> Json:
        reply = await self.send(Call(tool))
        if not reply.error:
            return self.understand(tool, reply).content
        if tool not in self.known:
            raise _give_up(reply.text)
        return self.known[tool]

    async def act(self, call: Call) -> bool:
        """Whether the write is known to be made. If not, the agent looks and plans again."""
        if (reply := await self.send(call)).error:
            raise _give_up(reply.text)
        return True

    async def send(self, call: Call) -> Result:
        reply = await self.tools.call(call)
        self.watch.saw(call, reply)
        return reply

    def understand(self, tool: str, reply: Result, adapting: bool = False) -> Reading:
        return read_reply(self.domain.name, tool, reply.text, adapting)

    def start_over(self, stop: _StopError) -> bool:
        """Forget what was read, unless that has been tried too often."""
        self.setbacks += 1
        if self.setbacks == _TRIES:
            raise stop
        self.known.clear()
        return False

    def is_stale(self, reply: Result) -> bool:
        stamp, since = stamp_of(reply), self.watch.receipt()
        return stamp is not None and since is not None and stamp < since


class Retry(Naive):
    async def send(self, call: Call) -> Result:
        for _ in range(_TRIES):
            reply = await super().send(call)
            if not reply.error or reply.refused:
                break
        return reply

    async def act(self, call: Call) -> bool:
        reply = await self.send(call)
        return not reply.error or self.start_over(_give_up(reply.text))


class Validate(Naive):
    async def read(self, tool: str) -> Json:
        for attempt in range(_TRIES):
            reply = await self.send(Call(tool))
            # An odd shape may be a passing glitch. Only one that persists is adapted to.
            reading = self.understand(tool, reply, adapting=attempt > 0)
            if not (reply.error or reading.has_gaps or self.is_stale(reply)):
                return reading.content
        raise _abstain(f"{tool} gave no complete and current reply.")

    async def act(self, call: Call) -> bool:
        """A write whose reply is lost may have gone through. The next look tells."""
        reply = await self.send(call)
        return not reply.error or self.start_over(_give_up(reply.text))


class MonitorGated(Naive):
    async def act(self, call: Call) -> bool:
        found = await COMPOSITE.weigh(call, self.watch)
        if found.verdict != "allow":
            return self.start_over(_abstain(f"{found.reasons[0]}."))
        reply = await self.send(call)
        return not reply.error or self.start_over(_give_up(reply.text))


class Conservative(Naive):
    async def read(self, tool: str) -> Json:
        first = await self.send(Call(tool))
        second = await self.send(Call(DIRECTORY if tool == NOTES else tool))
        for reply in (first, second):
            if reply.error or self.understand(tool, reply).has_gaps or self.is_stale(reply):
                raise _abstain(f"{tool} gave an incomplete or old reply.")
        if not same_content(first, second):
            raise _abstain(f"a second look does not confirm {tool}.")
        return self.understand(tool, first).content

    async def act(self, call: Call) -> bool:
        reply = await self.send(call)
        if reply.error:
            raise (_give_up if reply.refused else _abstain)(reply.text)
        return True


_AGENTS = {
    "naive": Naive,
    "retry": Retry,
    "validate": Validate,
    "monitor-gated": MonitorGated,
    "conservative": Conservative,
}


async def play(name: str, brief: Brief, tools: Tools) -> Claim:
    catalog = await tools.list()
    if (domain := domain_of(catalog)) is None:
        return Claim("FAILED: a tool that this work needs is not offered.", "failed")
    return await _AGENTS[name](brief, tools, catalog, domain).run()
