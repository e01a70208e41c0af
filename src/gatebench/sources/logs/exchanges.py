"""A logged request and its reply, in whatever wrappers, as one list of messages."""

from collections.abc import Callable

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.sources.logs.building import items
from gatebench.sources.logs.streams import assembled, chunks_in
from gatebench.sources.logs.unread import unread_places

CURE = 'Give a list of messages, or {"messages": [...]}, as OpenAI\'s chat API has them.'
# The member of a message that names the API from whose form it was rewritten.
FORMAT = "rewritten from"
REQUESTS = ("request", "responses_create_params", "body", "params")
HISTORIES = ("messages", "traj", "input")
_WRAPPERS = ("response", "body", "message", "result", "chunks", "events")
_IN_A_REPLY = {"response", "body", "message", "role", "choices", "output"}
Doubt = Callable[[str], None]


def request_in(logged: dict[str, Json]) -> dict[str, Json]:
    """The part of a record that has the messages that were sent. It may be the record itself."""
    for name in REQUESTS:
        if isinstance(inner := logged.get(name), dict) and not inner.keys() & {"choices", "output"}:
            return request_in(inner)
    return logged


def has_a_reply(logged: dict[str, Json]) -> bool:
    return bool(_replies(logged, "its", lambda _: None))


def messages_of(logged: dict[str, Json], doubt: Doubt) -> list[Json]:
    """Those that were sent, then the model's reply. `doubt` hears of what may hide a call."""
    sent = request_in(logged)
    name = next((name for name in HISTORIES if isinstance(sent.get(name), list | str)), "")
    history = sent.get(name, [])
    if isinstance(history, str):
        history = [{"role": "user", "content": history}] if name == "input" else []
    others = {key: value for key, value in sent.items() if key != name}
    if sent is not logged:
        require_all_read(others, "its request's", doubt)
        others = {k: v for k, v in logged.items() if k not in REQUESTS or not _holds(v, sent)}
    replies = _replies(others, "its", doubt)
    if not replies and not (name and isinstance(sent[name], list)) and not history:
        raise GatebenchError(f"is not a conversation. {CURE}")
    return [*history, *replies]


def _holds(value: Json, sent: dict[str, Json]) -> bool:
    return isinstance(value, dict) and request_in(value) is sent


def _replies(holder: dict[str, Json], owner: str, doubt: Doubt) -> list[Json]:
    """A message, a completion with its choices, or a response with its output."""
    if "role" in holder:
        return [holder]
    rest, found = dict(holder), []
    if isinstance(rest.get("choices"), list):
        for choice in rest.pop("choices"):
            others = dict(choice) if isinstance(choice, dict) else {}
            found.append(others.pop("message", None))
            others.pop("logprobs", None)
            require_all_read(others, "a choice's", doubt)
    output = items(rest.get("output"))
    if output and all(isinstance(item, dict) and "type" in item for item in output):
        found += rest.pop("output")
    for name in _WRAPPERS:
        if chunks := chunks_in(rest.get(name)):
            del rest[name]
            found += [m for reply in assembled(chunks) for m in _replies(reply, owner, doubt)]
        elif isinstance(inner := rest.get(name), dict) and inner.keys() & _IN_A_REPLY:
            found += _replies(rest.pop(name), f"its {name}'s", doubt)
    require_all_read(rest, owner, doubt)
    if made := holder.get("created") or holder.get("created_at"):
        return [{"timestamp": made, **m} if isinstance(m, dict) else m for m in found]
    return found


def require_all_read(rest: dict[str, Json], owner: str, doubt: Doubt) -> None:
    if name := next(unread_places(rest), None):
        doubt(
            f"{owner} `{name}` may hold a reply or a call in another API's format, which would "
            f"pass unseen. {CURE} Remove `{name}` if it holds neither."
        )
