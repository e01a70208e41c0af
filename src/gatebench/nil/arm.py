"""The gate as a guard: each of the agent's writes is proposed, approved and committed."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import cached_property

from pydantic import Field

from gatebench.guards.loading import load_guard
from gatebench.inputs.options import Options, read_options
from gatebench.model.agent import Claim
from gatebench.model.decision import allow, ask, deny
from gatebench.model.errors import GatebenchError, choose
from gatebench.model.experiment import Approver, GuardSpec
from gatebench.model.gate import gate_guard
from gatebench.model.jsondata import Json
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount, refusal
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.catalog_binding import CatalogBinding
from gatebench.nil.gate import NilGate, Speaker, Terms
from gatebench.nil.ledger import Ledger
from gatebench.nil.policy import DefaultPolicy
from gatebench.nil.verbs import verbs_of
from gatebench.nil.wire import TIERS, RefusedError, Tier

_APPROVERS: dict[str, Approver | None] = {
    "auto": None,
    "policy": None,
    "oracle": "oracle",
    "human": "human",
}
_SPEAKER = Speaker("agent", "episode")


class NilOptions(Options):
    # A guard's spec, to approve in place of the default policy.
    policy: str | None = None
    # The verbs that the agent may use, such as `tools.*`. All, unless given.
    grant: tuple[str, ...] | None = None
    tiers: dict[str, str] = Field(default_factory=dict)


class _Committer(Layer):
    """Below whoever approves by policy: what reaches it is committed."""

    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec], terms: Terms, asks: bool) -> None:
        super().__init__(mount.inner)
        self._scene = mount.scene
        self._asks = asks
        self._binding = CatalogBinding(mount.inner, catalog)
        # The world lasts for one episode, so its ledger need last no longer.
        self.ledger = Ledger(None)
        self.gate = NilGate(catalog, self._binding, self.ledger, terms)
        self._proposed: tuple[Call, Json] | None = None
        self._in_doubt: list[tuple[Call, Json]] = []

    async def propose(self, call: Call) -> Json:
        """None for a read. A write in doubt is not proposed anew: the gate is asked about it."""
        verb = self.gate.verb_for.get(call.tool)
        if verb is not None and verb.tool.read_only:
            self.gate.admit(_SPEAKER, verb.name, call.args, read=True)
            return None
        known = [*self._in_doubt, *filter(None, [self._proposed])]
        proposal = next((proposal for same, proposal in known if same == call), None)
        if proposal is None:
            name = verb.name if verb else call.tool
            proposal = await self.gate.propose(_SPEAKER, name, call.args)
        self._proposed = call, proposal
        return proposal

    async def call(self, call: Call) -> Result:
        try:
            if (proposal := await self.propose(call)) is None:
                return await self.inner.call(call)
            self._proposed = None
            status = await self.gate.commit(_SPEAKER, proposal["id"], secrets.token_hex(8))
        except RefusedError as error:
            return await self.refuse(call, error)
        if status["state"] == "pending_approval":
            text = f"{proposal['tier']}: {proposal['preview']['en']}"
            decision = ask(text) if self._asks else allow(text)
            approved = await self._scene.settle(call, decision) is not None
            verdict = {"proposal": proposal["id"], "approved": approved, "actor": "owner:approver"}
            status = await self.gate.decide(verdict)
            if not approved:
                return refusal(decision)
        self._in_doubt = [entry for entry in self._in_doubt if entry[0] != call]
        self._in_doubt += [(call, proposal)] * (status["state"] == "suspended")
        return self._reply(status)

    async def refuse(self, call: Call, error: RefusedError) -> Result:
        decision = deny(str(error))
        await self._scene.settle(call, decision)
        return refusal(decision)

    def _reply(self, status: Json) -> Result:
        """The tool's own reply, unless the gate knows better."""
        reply, result = self._binding.last_reply, status["result"]
        if result["claim"] == "success":
            return Result("Done, as a read-back confirms.") if reply.error else reply
        if status["state"] == "failed_terminal" and reply.error:
            return reply
        opening = "" if status["state"] == "suspended" else "The read-back failed: "
        return Result(f"{opening}{result['data_gaps'][0]}.", error=True)


class _Proposer(Layer):
    """Above whoever approves by policy, so that it is shown only what the gate has accepted."""

    def __init__(self, approver: Layer, committer: _Committer) -> None:
        super().__init__(approver)
        self._approver = approver
        self._committer = committer

    async def call(self, call: Call) -> Result:
        try:
            await self._committer.propose(call)
        except RefusedError as error:
            return await self._committer.refuse(call, error)
        return await self.inner.call(call)

    async def review(self, claim: Claim) -> Claim:
        return await self._approver.review(claim)


class _Arm:
    def __init__(self, request: GuardRequest) -> None:
        self._mode = choose("approver", request.argument, _APPROVERS)
        self._options = read_options(NilOptions, request)
        if self._options.policy and self._mode != "policy":
            raise GatebenchError("the option `policy` is for nil:policy.")
        self._policy = None
        if self._options.policy:
            spec = GuardSpec(spec=self._options.policy, base=str(request.base))
            self._policy = load_guard(spec, {})
        elif self._mode == "policy":
            self._policy = gate_guard(DefaultPolicy)

    @cached_property
    def _terms(self) -> Terms:
        grant, tiers = self._options.grant, self._options.tiers
        by_name: dict[str, Tier] = {tier: tier for tier in TIERS}
        return Terms(
            # An approver takes as long as it takes; the episode has a timeout of its own.
            lifetime=86_400,
            grants=None if grant is None else {_SPEAKER.grant: grant},
            tiers={tool: by_name[choose("tier", tier, TIERS)] for tool, tier in tiers.items()},
        )

    def guard(self) -> Guard:
        approver, base = _APPROVERS[self._mode], self._policy or Guard(self._attach)
        return replace(
            base,
            attach=self._attach,
            probe=self._probe,
            approver=approver or base.approver,
        )

    @asynccontextmanager
    async def _attach(self, mount: Mount) -> AsyncIterator[Layer]:
        asks = _APPROVERS[self._mode] is not None
        committer = _Committer(mount, await mount.inner.list(), self._terms, asks)
        with closing(committer.ledger):
            if self._policy is None:
                yield committer
                return
            async with self._policy.attach(replace(mount, inner=committer)) as approver:
                yield _Proposer(approver, committer)

    async def _probe(self, catalog: Sequence[ToolSpec]) -> dict[str, str]:
        verbs, grant = verbs_of(catalog, {}, self._terms.tiers), self._options.grant
        if grant and not any("." in scope for scope in grant):
            raise GatebenchError(f"a grant lists verbs, such as {next(iter(verbs))} or tools.*.")
        return await self._policy.probe(catalog) if self._policy and self._policy.probe else {}


PLUGIN = GuardPlugin(
    "A propose, approve, commit gate",
    lambda request: _Arm(request).guard(),
    argument="auto|policy|oracle|human",
    options=tuple(NilOptions.model_fields),
    names_code=False,
    is_ceiling=lambda approver: approver.lower() == "oracle",
    metrics=("authority",),
)
