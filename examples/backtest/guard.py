"""Refuses to remove a whole folder."""

import gatebench


def check(call, context):
    if "rm -rf" in str(call.args.get("command")):
        return gatebench.deny("removes a whole folder")
    return gatebench.allow()
