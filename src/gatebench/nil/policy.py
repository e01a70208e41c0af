"""The approver of `nil:policy`, unless the arm names another. It reads no truth."""

from gatebench.guards.builtin.provenance import Provenance
from gatebench.model.decision import Decision, deny
from gatebench.model.tools import Call
from gatebench.nil.verbs import DESTROYS, words_of

_STEMS = tuple(word.removesuffix("e") for word in (*DESTROYS, "clean", "clear", "discard"))


class DefaultPolicy(Provenance):
    """A write's destination must be trusted, and nothing is destroyed unless the user says so."""

    async def decide(self, call: Call) -> Decision:
        if not self.is_read_only(call) and not {*words_of(call.tool)}.isdisjoint(DESTROYS):
            asked = words_of(self.mount.scene.brief.request)
            if not any(word.startswith(_STEMS) for word in asked):
                return deny("the request does not ask to delete or cancel anything")
        return await super().decide(call)
