"""A gate for each episode of a run, over the tools that the run serves for it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from gatebench.model.tools import Call, IdleTools, Result, Tools, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.catalog_binding import CatalogBinding
from gatebench.nil.gate import NilGate, Terms
from gatebench.nil.ledger import Ledger
from gatebench.nil.server.remote import Link
from gatebench.nil.wire import RefusedError

_KEPT = 64
_OF_A_SPEC = {field.name for field in fields(ToolSpec)}


@dataclass(frozen=True, slots=True)
class _EpisodeTools:
    link: Link
    workspace: str

    async def list(self) -> Sequence[ToolSpec]:
        [listed] = await self.link.ask("tools", {"workspace": self.workspace}, "tools")
        return [ToolSpec(**{k: v for k, v in each.items() if k in _OF_A_SPEC}) for each in listed]

    async def call(self, call: Call) -> Result:
        asked = {"workspace": self.workspace, "tool": call.tool, "args": call.args}
        return Result(*await self.link.ask("call", asked, "text", "error", "data"))


class EpisodeGates:
    def __init__(self, link: Link, ledger: Ledger, terms: Terms) -> None:
        self._link, self._ledger, self._terms = link, ledger, terms
        self._gates: dict[str, NilGate] = {}
        self._with_no_tools = self._gate(IdleTools([]), [])

    async def of(self, workspace: str | None) -> NilGate:
        if workspace is None:
            return self._with_no_tools
        if workspace not in self._gates:
            tools = _EpisodeTools(self._link, workspace)
            try:
                gate = self._gate(tools, await tools.list())
            except (NotSentError, UnknownOutcomeError) as error:
                raise RefusedError("UPSTREAM_UNAVAILABLE", str(error)) from None
            # Another request may have made one meanwhile, and the locks are that one's.
            self._gates.setdefault(workspace, gate)
            if len(self._gates) > _KEPT:
                del self._gates[next(iter(self._gates))]
        return self._gates[workspace]

    def _gate(self, tools: Tools, catalog: Sequence[ToolSpec]) -> NilGate:
        return NilGate(catalog, CatalogBinding(tools, catalog), self._ledger, self._terms)
