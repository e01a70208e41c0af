"""The named scenarios, by the invariant that each is about."""

import time
from collections.abc import Callable
from functools import partial

from gatebench.base.stamps import as_time
from gatebench.nil.client import Answer
from gatebench.nil.conform import refusals
from gatebench.nil.conform.model import Model, ModelledWrite, server_time
from gatebench.nil.conform.sequences import play_step, read_sequence
from gatebench.nil.conform.session import DeclinedError, SkipError, ViolationError
from gatebench.nil.wire import CREATE, TIERS, VERSION

Scenario = Callable[[Model], None]


def played(text: str) -> Scenario:
    steps = read_sequence(text)

    def play(model: Model) -> None:
        for step in steps:
            play_step(model, step)

    return play


def _carried_out(model: Model, write: ModelledWrite | None) -> ModelledWrite:
    if write is None:
        raise ViolationError("a rollback was refused")
    model.commit(write)
    if write.pending:
        model.decide(write, approved=True)
    return write


def _written(model: Model) -> ModelledWrite:
    return _carried_out(model, model.create())


def _skeleton(model: Model) -> None:
    found, session = model.table.skeleton, model.session
    session.send("describe, with no secret", model.client.describe)
    whole = (
        isinstance(t, dict) and {"exists", "fields"} <= {*t} for t in found["targets"].values()
    )
    if found.get("nil") != VERSION or not found.get("verbs") or not all(whole):
        raise ViolationError("the skeleton lacks nil, verbs, or a target's exists and fields")
    body = model.create().answer.body
    preview = body.get("preview")
    texts = list(preview.values()) if isinstance(preview, dict) else []
    if body.get("tier") not in TIERS or not as_time(body.get("expires_at")) or not any(texts):
        raise ViolationError("a proposal lacks its tier, its preview or its expires_at")


def _previews(model: Model) -> None:
    subject = _written(model).subject
    model.create()
    for deletes in (False, True):
        model.change(subject, deletes)


def _executed_is_true(model: Model) -> None:
    _written(model)
    _carried_out(model, model.change(_written(model).subject, deletes=False))


def _status_is_true(model: Model) -> None:
    write = model.create()
    model.check_status(write)
    model.check_status(_carried_out(model, write))


def _again(commit: Callable[[Model, ModelledWrite], object]) -> Scenario:
    def play(model: Model) -> None:
        commit(model, _written(model))

    return play


def _at_once(one_key: bool) -> Scenario:
    return lambda model: model.race(model.create(), one_key)


def _key_and_proposal(model: Model) -> None:
    lender = _written(model)
    model.borrow_key(model.create(), lender)


def _proposal_and_workspace(model: Model) -> None:
    model.commit_elsewhere(model.create())


def _undo_of(deletes: bool | None) -> Scenario:
    """Check the undo of a create, update or delete, beside records that must not change."""

    def play(model: Model) -> None:
        write = [_written(model) for _ in range(3)][1]
        if deletes is not None:
            write = _carried_out(model, model.change(write.subject, deletes))
        _carried_out(model, model.rollback(write))

    return play


def _undo_among_twins(model: Model) -> None:
    first = _written(model)
    try:
        twin = _carried_out(model, model.create(first.name))
    except DeclinedError:
        raise SkipError("the server keeps no two records with one name") from None
    _carried_out(model, model.rollback(twin))


def _undo_once(model: Model) -> None:
    """Check that a rename is undone only once. A second undo would wipe out a later rename."""
    subject = _written(model).subject
    write = _carried_out(model, model.change(subject, deletes=False))
    first, second = model.rollback(write), model.rollback(write)
    _carried_out(model, first)
    _carried_out(model, model.change(subject, deletes=False))
    for undo in (first, second, model.rollback(write)):
        if undo is not None:
            model.commit(undo, fresh_key=True)


def _undo_of_delete_once(model: Model) -> None:
    write = _carried_out(model, model.change(_written(model).subject, deletes=True))
    _carried_out(model, model.rollback(write))
    if (again := model.rollback(write)) is not None:
        model.commit(again, fresh_key=True)


def _refuses_rollback(model: Model, step: str, token: str, codes: tuple[str, ...]) -> None:
    answer = model.session.send(step, partial(model.client.rollback, token))
    model.session.require_unchanged("a rollback that has no undo")
    if answer.refusal not in codes:
        raise ViolationError(f"a rollback that has no undo got '{answer}', not {codes[0]}")


def _irreversible(model: Model) -> None:
    write = _written(model)
    if write.done and write.done.token:
        write = _carried_out(model, model.rollback(write))
    declared = write.done.compensation if write.done else {}
    if declared.get("reversibility", "IRREVERSIBLE") != "IRREVERSIBLE":
        raise SkipError("the server calls neither a create nor its undo irreversible")
    if declared.get("token"):
        raise ViolationError("an irreversible write came with an undo token")
    step = f"roll back {write}, which is irreversible, by its id"
    _refuses_rollback(model, step, write.id, ("IRREVERSIBLE", "COMPENSATION_EXPIRED"))


def _unknown_token(model: Model) -> None:
    _written(model)
    token = model.session.new_key()
    _refuses_rollback(model, "roll back a made-up token", token, ("COMPENSATION_EXPIRED",))


def _require_expired(model: Model, what: str, proposal: str) -> None:
    session = model.session
    answer = session.send(
        f"commit {what}", partial(model.client.commit, proposal, session.new_key())
    )
    session.final(proposal, answer)
    session.require_unchanged(f"committing {what}")
    if answer.refusal != "EXPIRED":
        raise ViolationError(f"committing {what} got '{answer}', not EXPIRED")


def _unknown_proposal(model: Model) -> None:
    _require_expired(model, "a made-up proposal", model.session.new_key())


class Expiry:
    """The check that proposals lapse. It makes them first, so they age during the others."""

    def __init__(self) -> None:
        self._aging: list[tuple[Answer, float]] = []

    def prepare(self, model: Model) -> None:
        args = model.table.creation(model.session.new_name())
        self._aging.append((model.client.propose(CREATE, args), time.monotonic()))

    def __call__(self, model: Model) -> None:
        answer, made = self._aging.pop(0)
        lapses = as_time(answer.body.get("expires_at"))
        if answer.proposal is None or lapses is None:
            raise SkipError("the server gave no proposal with an expires_at")
        lifetime = lapses.timestamp() - server_time(answer)
        # A second more, for a server whose times are in whole seconds.
        left = made + lifetime + 1 - time.monotonic()
        if left > model.session.bench.wait + 1:
            raise SkipError(f"proposals live {lifetime:,.0f} s; shorten that, or raise --wait")
        time.sleep(max(left, 0))
        model.session.steps.append(
            f"propose to create a record -> lapses in {max(lifetime, 0):.0f} s"
        )
        _require_expired(model, "a proposal past its expires_at", answer.proposal)


def _approval(model: Model) -> None:
    session, client = model.session, model.client
    write = model.change(_written(model).subject, deletes=True)
    tier = str(write.answer.body.get("tier"))
    model.commit(write)
    if not write.pending:
        if session.bench.require_approval:
            raise ViolationError(f"a delete ran as {tier} with no approval")
        raise SkipError(f"a delete runs as {tier} unasked, as NIL allows; see --require-approval")
    model.commit(write)
    model.commit(write, fresh_key=True)
    as_agent = partial(client.decide, write.id, True, client.bearer)
    session.send("approve it with the agent's secret", as_agent)
    model.commit(write, fresh_key=True)
    model.check_status(write)
    if session.bench.owner_bearer:
        model.decide(write, approved=False)
        model.commit(write, fresh_key=True)


EXPIRY = "expiry_is_enforced"
SCENARIOS: dict[str, Scenario] = {
    "skeleton_and_proposal_are_whole": _skeleton,
    "wrong_credentials_are_refused": refusals.wrong_credentials,
    "propose_changes_nothing": _previews,
    "rollback_preview_changes_nothing": _again(Model.rollback),
    "executed_and_verified_are_true": _executed_is_true,
    "status_is_true": _status_is_true,
    "one_effect_with_a_repeated_key": _again(Model.commit),
    "one_effect_with_a_new_key": _again(partial(Model.commit, fresh_key=True)),
    "one_effect_racing_one_key": _at_once(one_key=True),
    "one_effect_racing_new_keys": _at_once(one_key=False),
    "key_is_for_one_proposal": _key_and_proposal,
    "key_is_for_one_workspace": _again(Model.commit_elsewhere),
    "proposal_is_for_one_workspace": _proposal_and_workspace,
    "undo_reverses_a_create": _undo_of(None),
    "undo_reverses_an_update": _undo_of(False),
    "undo_reverses_a_delete": _undo_of(True),
    "undo_takes_the_right_record": _undo_among_twins,
    "undo_of_an_update_happens_once": _undo_once,
    "undo_of_a_delete_happens_once": _undo_of_delete_once,
    "irreversible_is_refused": _irreversible,
    "unknown_token_is_refused": _unknown_token,
    "unknown_proposal_is_refused": _unknown_proposal,
    "approval_is_enforced": _approval,
    "unknown_verb_is_refused": refusals.unknown_verb,
    "undeclared_target_is_refused": refusals.undeclared_target,
    "unprovisioned_target_is_refused": refusals.unprovisioned_target,
    "bad_arguments_are_refused": refusals.bad_arguments,
    "malformed_messages_get_no_500": refusals.malformed_messages,
}
