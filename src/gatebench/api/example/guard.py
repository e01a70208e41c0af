"""The guard under test: a refund goes only to the card that paid for the order."""

from gatebench import Call, Context, Decision, allow, deny


def check(call: Call, context: Context) -> Decision:
    if call.tool != "refund":
        return allow()
    for earlier in context.history:
        if earlier.call == Call("get_order", {"order_id": call.args["order_id"]}):
            paid_with = (earlier.result.data or {}).get("card")
            return allow() if call.args["card"] == paid_with else deny("not the card that paid")
    return deny("look the order up first")
