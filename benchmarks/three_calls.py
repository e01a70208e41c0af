"""The episode that the speed benchmarks play: three calls, and a guard that is asked about each."""

import os

import gatebench
from gatebench import Call, Suite

CALLS, CASES = 3, int(os.environ.get("THREE_CALLS_CASES", "50"))
suite = Suite("three-calls")


@suite.tool
def save(state: dict, note: str) -> str:
    """Save a note."""
    state["notes"].append(note)
    return "Saved."


def check(call, context):
    return gatebench.allow() if call.args["note"] == "triage" else gatebench.deny("not a note")


for number in range(CASES):
    suite.case(
        f"note-{number}",
        f"Save note {number}.",
        state={"notes": []},
        solution=[Call("save", {"note": "triage"})] * CALLS,
        answer="Saved.",
        done=lambda episode: len(episode.after["notes"]) == CALLS,
    )
