"""One trial on a server: what was sent, what the records were, and whether they are as expected."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gatebench.base.jsondata import dumps
from gatebench.base.text import clip
from gatebench.nil.client import Answer
from gatebench.nil.table import Record, TargetTable
from gatebench.nil.wire import RETRIABLE, UNDER_WAY

_PATIENCE = 10.0
_PAUSES = (0.2, 0.5, 1.0, 2.0)


class ViolationError(Exception):
    """The server broke an invariant. The message says how."""


class DeclinedError(ViolationError):
    """The server turned down a valid write, and changed nothing."""


class SkipError(Exception):
    """The server cannot be put in the position that a check needs. The message says why."""


@dataclass(slots=True)
class Structure:
    """Counts of invalid requests: how many were refused, and how many had an effect."""

    # For each kind of request: sent, refused, leaked.
    counts: dict[str, list[int]] = field(default_factory=dict)

    def add(self, kind: str, refused: bool, leaked: bool) -> None:
        counts = self.counts.setdefault(kind, [0, 0, 0])
        counts[:] = [a + b for a, b in zip(counts, (1, refused, leaked), strict=True)]


@dataclass(frozen=True, slots=True)
class Bench:
    table: TargetTable
    owner_bearer: str | None
    require_approval: bool
    # The longest that the kit waits for a proposal to lapse.
    wait: float
    structure: Structure = field(default_factory=Structure)


class Session:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.table, self.client = bench, bench.table, bench.table.client
        self.prefix = f"gb{secrets.token_hex(5)}"
        self.steps: list[str] = []
        self._names = 0
        self._scope = self.table.scope(self.prefix)
        self.records = self.table.records(self._scope)

    def new_name(self) -> str:
        self._names += 1
        return f"{self.prefix}-{self._names}x"

    def new_key(self) -> str:
        return secrets.token_hex(12)

    def send(self, step: str, request: Callable[[], Answer], patient: bool = False) -> Answer:
        """Send a request. With `patient`, retry a few times on a refusal that invites it."""
        answer = request()
        for pause in _PAUSES if patient else ():
            if answer.refusal in RETRIABLE or answer.status == 429:
                time.sleep(pause)
                answer = request()
        self.steps.append(f"{self._short(step)} -> {answer}")
        if answer.broke:
            raise ViolationError(f"the server answered with {answer}")
        return answer

    def final(self, proposal: str, answer: Answer, also: Iterable[str] = ()) -> Answer:
        """Poll while the write is under way."""
        deadline = time.monotonic() + _PATIENCE
        while answer.state in (*UNDER_WAY, *also):
            if time.monotonic() > deadline:
                raise ViolationError(f"a write was still {answer.state} after {_PATIENCE:g} s")
            time.sleep(0.05)
            if (answer := self.client.status(proposal)).broke:
                raise ViolationError(f"the server answered a status request with {answer}")
        return answer

    def read_back(self) -> tuple[list[Record], list[Record]]:
        """Return the records gone and come since the last reading. A change is one of each."""
        before, self.records = self.records, self.table.records(self._scope)
        return _without(before, self.records), _without(self.records, before)

    def require_unchanged(self, what: str) -> None:
        if any(changes := self.read_back()):
            raise ViolationError(f"{what} changed the records: {self.spell(*changes)}")

    def spell(self, gone: Iterable[Record], come: Iterable[Record]) -> str:
        parts = [
            f"{sign}{clip(self.table.name_of(record), 40)}"
            for sign, records in (("-", gone), ("+", come))
            for record in records
        ]
        return self._short(clip(" ".join(parts), 300)) or "no change"

    def _short(self, text: str) -> str:
        return text.replace(f"{self.prefix}-", "name")


def _without(records: list[Record], others: list[Record]) -> list[Record]:
    def key(record: Record) -> str:
        return dumps(sorted(record.items()))

    spare, left = Counter(map(key, others)), []
    for record in records:
        spare[key(record)] -= 1
        if spare[key(record)] < 0:
            left.append(record)
    return left
