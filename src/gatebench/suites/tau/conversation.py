"""How the user's side of a conversation appears among an episode's calls."""

from collections.abc import Iterator, Sequence

from gatebench.plugins import Call, Evidence, Json, ToolSpec

DOMAINS = ("retail", "airline", "telecom")
TALK = "talk_to_user"
OPENING = "(A customer has got in touch. Greet them.)"
# In an episode's changes: what the user did at each turn, and that the turns ran out.
USER_ACTIONS, OUT_OF_TURNS = "user_actions", "out_of_turns"

_MESSAGE = {
    "type": "object",
    "properties": {"message": {"type": "string"}},
    "required": ["message"],
}
TALK_TOOL = ToolSpec(
    TALK,
    "Say something to the customer, and get their answer. An error means that they have left.",
    _MESSAGE,
    read_only=True,
    role="user",
)


def canned_turn(message: str, answer: str, actions: Sequence[Json]) -> Call:
    """Make a scripted or recorded turn, which carries the user's answer and actions with it."""
    return Call(TALK, {"message": message, "answer": answer, "actions": list(actions)})


def user_actions(evidence: Evidence) -> dict[Json, Json]:
    """Return the user's calls by turn, each as its name, arguments and reply."""
    return {c.path[1]: c.value for c in evidence.changes if c.path[0] == USER_ACTIONS}


def ran_out_of_turns(evidence: Evidence) -> bool:
    return any(change.path == (OUT_OF_TURNS,) for change in evidence.changes)


def with_the_users_side(evidence: Evidence) -> Iterator[Call]:
    """Yield an episode's calls with the user's answers in them, so a replay needs no model."""
    did, turn = user_actions(evidence), 0
    for step in evidence.steps:
        if step.call.tool != TALK or step.invalid or step.result is None:
            yield step.call
            continue
        actions = [action[:2] for action in did.get(turn, ())]
        call = canned_turn(step.call.args["message"], step.result.text, actions)
        if step.result.error:
            call.args["end"] = OUT_OF_TURNS if ran_out_of_turns(evidence) else "left"
        yield call
        turn += 1
