"""The rule as a Python function: no amount above 100."""

import gatebench


def check(call, context):
    if (call.args.get("amount") or 0) > 100:
        return gatebench.deny("over the limit")
    return gatebench.allow()
