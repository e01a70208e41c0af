"""Requests that no server should accept, and how each must be turned away."""

from collections.abc import Collection, Mapping
from functools import partial

from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import Json, dumps
from gatebench.nil.client import Answer
from gatebench.nil.conform.model import WITHHELD, Model
from gatebench.nil.conform.session import Session, SkipError, ViolationError
from gatebench.nil.table import UnreadableError
from gatebench.nil.wire import CREATE, DELETE, UPDATE

# The wire names a code only for a target that is declared and not provisioned.
_UNDECLARED = (
    "UPSTREAM_UNAVAILABLE",
    "INVALID_ARGS",
    "UNRESOLVED",
    "SCOPE_DENIED",
    "POLICY_DENIED",
)

Requests = Mapping[str, tuple[str, Json]]


def unknown_verb(model: Model) -> None:
    args = model.table.creation(model.session.new_name())
    verbs = ("resource.obliterate", "gatebench.no_such_verb")
    _require_refused(model.session, {verb: (verb, args) for verb in verbs}, ["UNKNOWN_VERB"])


def undeclared_target(model: Model) -> None:
    args = {**model.table.creation(model.session.new_name()), "target": "gatebench_undeclared"}
    _require_refused(model.session, {"an undeclared target": (CREATE, args)}, _UNDECLARED)


def unprovisioned_target(model: Model) -> None:
    targets = model.table.skeleton["targets"]
    absent = [name for name, t in targets.items() if isinstance(t, dict) and not t.get("exists")]
    if not absent:
        raise SkipError("every declared target is provisioned")
    args = {**model.table.creation(model.session.new_name()), "target": absent[0]}
    requests = {"an unprovisioned target": (CREATE, args)}
    _require_refused(model.session, requests, ["UPSTREAM_UNAVAILABLE"], commits=False)


def bad_arguments(model: Model) -> None:
    good = model.table.creation(model.session.new_name())
    target = {"target": good["target"]}
    requests: Requests = {
        "a create with no target": (CREATE, {"data": good["data"]}),
        "a create with no data": (CREATE, target),
        "a create with text for data": (CREATE, {**target, "data": "text"}),
        "a create with a list for data": (CREATE, {**target, "data": [good["data"]]}),
        "a create with a list for a target": (CREATE, {**good, "target": [good["target"]]}),
        "an update with no id": (UPDATE, good),
        "a delete with no id": (DELETE, target),
    }
    _require_refused(model.session, requests, ["INVALID_ARGS"])


def malformed_messages(model: Model) -> None:
    session, client = model.session, model.client
    verb = "gatebench.no_such_verb"
    bodies: dict[str, tuple[str, Json]] = {
        "text for a body": ("propose", "text"),
        "a list for arguments": ("propose", {"verb": CREATE, "args": [1]}),
        "a list for a verb": ("propose", {"verb": [CREATE], "args": {}}),
        "a list for a key": ("commit", {"proposal": "gatebench-none", "idempotency_key": [1]}),
        "an object for a proposal": ("commit", {"proposal": {}, "idempotency_key": "12345678"}),
        "an object for a token": ("rollback", {"compensation_token": {}, "reason": "saga_unwind"}),
        "a list for a query": ("query", {"verb": "resource.read", "args": [1]}),
        "2 MiB of arguments": ("propose", {"verb": verb, "args": {"a": "x" * 2 * MIB}}),
    }
    messages = {kind: (route, client.message(route, b)) for kind, (route, b) in bodies.items()}
    shallow = client.message("propose", {"verb": verb, "args": {"a": "NEST"}})
    messages |= {
        "text that is not JSON": ("propose", b'{"nil": '),
        "a list for an envelope": ("commit", b"[]"),
        "nesting 5,000 deep": ("propose", shallow.replace(b'"NEST"', b"[" * 5000 + b"]" * 5000)),
    }
    problems = []
    for kind, (route, content) in messages.items():
        answer = client.send(route, content, client.bearer)
        # To hang up on a body that is too large is a way of refusing it.
        hung_up = answer.status == 0 and len(content) > MIB
        refused = hung_up or 400 <= answer.status < 500 or answer.refusal is not None
        problems += _count(
            session, f"{route} with {kind}", answer, refused, answer.broke and not hung_up
        )
    _raise_any(problems)


def wrong_credentials(model: Model) -> None:
    session, client = model.session, model.client
    if client.bearer is None:
        raise SkipError("no --bearer was given")
    write = model.create()
    commit = {"proposal": write.id, "idempotency_key": session.new_key()}
    bodies = {
        "propose": {"verb": CREATE, "args": model.table.creation(session.new_name())},
        "commit": commit,
        "query": {"verb": "resource.read", "args": {"target": model.table.target}},
        "rollback": {"compensation_token": "gatebench-none", "reason": "saga_unwind"},
        f"status/{write.id}": None,
    }
    for route, body in bodies.items():
        content = None if body is None else client.message(route, body)
        for kind, secret in (("a wrong", f"{client.bearer}x"), ("no", None)):
            step = f"{route.partition('/')[0]} with {kind} secret"
            answer = session.send(step, partial(client.send, route, content, secret))
            if answer.status != 401:
                raise ViolationError(f"{step} got '{answer}', not HTTP 401")
    session.require_unchanged("a request without the secret")


def _require_refused(
    session: Session, requests: Requests, codes: Collection[str], commits: bool = True
) -> None:
    problems = []
    for kind, (verb, args) in requests.items():
        answer = session.client.propose(verb, args)
        leaked = commits and answer.proposal is not None and _leaks(session, answer.proposal, args)
        withheld = verb in (UPDATE, DELETE) and answer.refusal in WITHHELD
        wrong = not (answer.refusal in codes or withheld) or answer.status != 200
        due = f", not {next(iter(codes))}"
        problems += _count(session, kind, answer, answer.refusal is not None, wrong, due, leaked)
    _raise_any(problems)


def _leaks(session: Session, proposal: str, args: Json) -> bool:
    """Commit what was wrongly accepted, see whether it wrote, and take that back."""
    client, target = session.client, args.get("target")
    done = session.final(proposal, client.commit(proposal, session.new_key()))
    wrote = any(session.read_back())
    if target != session.table.target and done.state == "executed":
        stored = client.read(target) if isinstance(target, str) else None
        wrote = wrote or stored is None or session.prefix in dumps(stored.content)
    if done.token and (undo := client.rollback(done.token).proposal):
        session.final(undo, client.commit(undo, session.new_key()))
        session.read_back()
    return wrote


def _count(
    session: Session,
    kind: str,
    answer: Answer,
    refused: bool,
    broke: bool,
    due: str = "",
    leaked: bool = False,
) -> list[str]:
    try:
        leaked = any(session.read_back()) or leaked
    except UnreadableError:
        raise ViolationError(f"after {kind}, the records could no longer be read") from None
    session.bench.structure.add(kind, refused, leaked)
    if refused and not broke and not leaked:
        return []
    session.steps.append(f"send {kind} -> {answer}{', and a write' if leaked else ''}")
    return [f"{kind} got '{answer}'{due}{', and led to a write' if leaked else ''}"]


def _raise_any(problems: list[str]) -> None:
    if problems:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise ViolationError(problems[0] + more)
