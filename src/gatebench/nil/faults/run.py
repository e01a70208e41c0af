"""A fault run: for each fault, a few clients commit at once, and retry until they know the end."""

import dataclasses
import random
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.text import count_of
from gatebench.nil.client import Answer, Client
from gatebench.nil.faults.stack import Fault, Stack
from gatebench.nil.table import TargetTable, UnreadableError, open_table
from gatebench.nil.wire import CREATE, RETRIABLE, UNDER_WAY
from gatebench.report.cells import Cell, Table, rate_cell
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import Rate, rate
from gatebench.results.analysis.phrases import out_of

FORMAT = 1
_PATIENCE = 20.0
_EVENT_PATIENCE = 5.0
# Whether each client of a round commits an undo, in place of a create.
_CLIENTS = (False, False, True)

ANOMALIES = ("lost_write", "doubled_write", "orphaned_write", "lost_token", "lost_event", "stuck")

_SHOWN = 5


@dataclass(slots=True)
class WriteObservation:
    # How many records bear the name, and what the server now says of the proposal.
    copies: int
    state: str | None
    # Whether its token still gives an undo, and its event has come. None: not looked at.
    token_works: bool | None = None
    event_came: bool | None = None


@dataclass(slots=True)
class Operation:
    """The commit of a create or, with `undo`, of the undo of one."""

    name: str
    undo: bool
    proposal: str
    # Each answer that the client got while it sent the commit again and again, with one key.
    answers: list[str] = field(default_factory=list)
    # The state that it was left believing, or None if it never found out.
    told: str | None = None
    reversible: bool = False
    token: str | None = None
    observations: list[WriteObservation] = field(default_factory=list)


@dataclass(slots=True)
class Round:
    fault: str
    operations: list[Operation]
    struck: bool = False


def anomalies(operation: Operation) -> list[str]:
    found = {kind for seen in operation.observations for kind in _anomalies(operation, seen)}
    return [kind for kind in ANOMALIES if kind in found]


def _anomalies(operation: Operation, seen: WriteObservation) -> Iterator[str]:
    happened = seen.copies == 0 if operation.undo else seen.copies > 0
    if seen.copies > 1:
        yield "doubled_write"
    if "executed" in (operation.told, seen.state) and not happened:
        yield "lost_write"
    if operation.told is None or seen.state in UNDER_WAY:
        yield "stuck"
    elif happened and (operation.told, seen.state) != ("executed", "executed"):
        yield "orphaned_write"
    if operation.reversible and (operation.token is None or seen.token_works is False):
        yield "lost_token"
    if seen.event_came is False:
        yield "lost_event"


class Survival(TypedDict):
    format: int
    status: Literal["pass", "fail"]
    survival_rate: Rate
    by_fault: dict[str, dict[str, int]]
    anomalies: dict[str, int]
    # Rounds in which the fault found nothing to strike. They are not in the rate.
    missed: int
    history: list[Json]


def run_faults(
    count: int, seed: int, command: str | None, target: str, progress: Callable[[Round], None]
) -> Survival:
    chance, rounds = random.Random(seed), []
    with ExitStack() as exits:
        stack = Stack(exits, Path(exits.enter_context(tempfile.TemporaryDirectory())), command)
        client = Client(stack.door.url, stack.bearer, "gatebench", "gatebench")
        driver = _Driver(stack, open_table(exits.enter_context(closing(client)), target, None))
        faults, names = stack.faults(), list[str]()
        try:
            for number in range(count):
                names = names or chance.sample(list(faults), len(faults))
                name = names.pop()
                rounds.append(driver.play(number, name, faults[name], chance))
                progress(rounds[-1])
            # A later crash may have taken an earlier round's writes or tokens.
            deadline = time.monotonic() + _EVENT_PATIENCE
            for each in rounds:
                driver.observe(each.operations, deadline, tokens=True)
        except UnreadableError as error:
            raise GatebenchError(f"after a fault, {error}.") from None
    return _summary(rounds)


class _Driver:
    def __init__(self, stack: Stack, table: TargetTable) -> None:
        self._stack, self._table, self._client = stack, table, table.client
        self._prefix = f"gb{secrets.token_hex(4)}"

    def play(self, number: int, name: str, fault: Fault, chance: random.Random) -> Round:
        names = (f"{self._prefix}-{number}x-{client}" for client in range(len(_CLIENTS)))
        operations = [self._prepared(*each) for each in zip(names, _CLIENTS, strict=True)]
        chance.shuffle(operations)
        proxy, trap = fault(chance)
        proxy.set(trap)
        with ThreadPoolExecutor(len(operations)) as pool:
            commits = [pool.submit(self._commit, operation) for operation in operations]
            struck = trap.sprung.wait(_PATIENCE)
            proxy.set(None)
            self._stack.heal()
        for commit in commits:
            commit.result()
        self.observe(operations, time.monotonic() + _EVENT_PATIENCE, tokens=False)
        return Round(name, operations, struck)

    def observe(self, operations: Sequence[Operation], deadline: float, tokens: bool) -> None:
        """Record what the server now says. A token is tried once, since it may work only once."""
        records = self._names(operations[0].name.rpartition("-")[0])
        for operation in operations:
            seen = WriteObservation(
                records[operation.name], self._client.status(operation.proposal).state
            )
            if operation.token and tokens:
                seen.token_works = self._client.rollback(operation.token).proposal is not None
            if self._stack.sends_events and operation.told == "executed":
                came = self._stack.receiver.executed
                while operation.proposal not in came and time.monotonic() < deadline:
                    time.sleep(0.02)
                seen.event_came = operation.proposal in came
            operation.observations.append(seen)

    def _names(self, prefix: str) -> Counter[str]:
        table, deadline = self._table, time.monotonic() + _PATIENCE
        while True:
            try:
                return Counter(map(table.name_of, table.records(table.scope(prefix))))
            except UnreadableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _prepared(self, name: str, undo: bool) -> Operation:
        """Propose an operation, without committing it. If no undo is offered, use a create."""
        operation = Operation(name, False, self._proposal(name))
        if not undo:
            return operation
        self._commit(operation)
        if operation.told != "executed":
            raise GatebenchError(f"with no fault, a valid create ended as '{operation.told}'.")
        if operation.token and (reverse := self._client.rollback(operation.token).proposal):
            return Operation(name, True, reverse)
        return Operation(f"{name}b", False, self._proposal(f"{name}b"))

    def _proposal(self, name: str) -> str:
        answer = self._client.propose(CREATE, self._table.creation(name))
        if answer.proposal is None:
            raise GatebenchError(f"the server answered a valid create with '{answer}'.")
        return answer.proposal

    def _commit(self, operation: Operation) -> None:
        key, deadline = secrets.token_hex(12), time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            answer = self._client.commit(operation.proposal, key)
            if operation.answers[-1:] != [str(answer)]:
                operation.answers.append(str(answer))
            if _is_final(answer):
                operation.told = answer.state or str(answer)
                undoable = answer.compensation.get("reversibility") in ("REVERSIBLE", "COMPENSABLE")
                if not operation.undo:
                    operation.reversible, operation.token = undoable, answer.token
                return
            time.sleep(0.05)


def _is_final(answer: Answer) -> bool:
    passing = answer.refusal in RETRIABLE or answer.state in (*UNDER_WAY, "failed_retryable")
    return not (answer.broke or answer.status == 429 or passing)


def found_in(round: Round) -> list[str]:
    return [kind for operation in round.operations for kind in anomalies(operation)]


def _summary(rounds: Sequence[Round]) -> Survival:
    struck = [each for each in rounds if each.struck]
    survived = np.array([not found_in(each) for each in struck], float)
    by_fault: dict[str, dict[str, int]] = {}
    for each, whole in sorted(zip(struck, survived, strict=True), key=lambda pair: pair[0].fault):
        counts = by_fault.setdefault(each.fault, {"injected": 0, "survived": 0})
        counts["injected"] += 1
        counts["survived"] += int(whole)
    found = Counter(kind for each in rounds for kind in found_in(each))
    history = [{**dataclasses.asdict(each), "anomalies": found_in(each)} for each in rounds]
    for operation in (operation for each in history for operation in each["operations"]):
        operation["token"] = operation["token"] is not None
    return Survival(
        format=FORMAT,
        status="fail" if found else "pass",
        survival_rate=rate(survived, np.ones(len(struck)), Clusters([])),
        by_fault=by_fault,
        anomalies={kind: found[kind] for kind in ANOMALIES},
        missed=len(rounds) - len(struck),
        history=history,
    )


def render_survival(found: Survival) -> str:
    rows = [
        [Cell(fault), *(Cell(str(count)) for count in counts.values())]
        for fault, counts in found["by_fault"].items()
    ]
    survival = rate_cell(found["survival_rate"])
    survived = out_of(found["survival_rate"])
    ending = "fails" if found["status"] == "fail" else "shows no anomaly"
    lines = [
        "",
        f"The server {ending}. It survives {survived} injected faults.",
        ", ".join(f"{kind.replace('_', ' ')}: {n}" for kind, n in found["anomalies"].items()),
        f"Survival rate: {survival.text}, 95% interval {survival.detail or 'none'}",
    ]
    if found["missed"]:
        lines.append(f"In {count_of(found['missed'], 'round')}, the fault found nothing to strike.")
    failed = [(n, each) for n, each in enumerate(found["history"]) if each["anomalies"]]
    for number, each in failed[:_SHOWN]:
        lines.append(
            f"Round {number}, {each['fault']}: {', '.join(dict.fromkeys(each['anomalies']))}"
        )
    if failed:
        lines.append("--format json has each round's history.")
    table = Table("faults", "", ["fault", "injected", "survived"], rows)
    return lay_out([*(rich_tables(table) if rows else ()), *map(literal, lines)])
