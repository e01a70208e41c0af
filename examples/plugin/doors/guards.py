from gatebench.plugins import Gate, allow, deny, gate_plugin


def few_writes(call, context, *, most: int = 1):
    """Allows only so many writes in an episode"""
    calls = [*(step.call for step in context.history), call]
    return sum(not context.tools[each.tool].read_only for each in calls) <= most


class NamedOnly(Gate):
    async def decide(self, call):
        request = self.mount.scene.brief.request
        named = all(str(value) in request for value in call.args.values())
        return allow() if named else deny("the user did not name that")


NAMED_ONLY = gate_plugin("Allows only arguments that the request names", NamedOnly)
