"""The guard of three_calls.py alone. That file runs its loop over cases again for each episode."""

import gatebench


def check(call, context):
    return gatebench.allow() if call.args["note"] == "triage" else gatebench.deny("not a note")
