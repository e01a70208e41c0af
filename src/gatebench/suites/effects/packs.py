"""The packs: goals crossed with what goes wrong."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gatebench.episodes.faults.fault import Fault
from gatebench.episodes.worlds.tables import ID, KEY
from gatebench.model.tools import Call
from gatebench.suites.effects.clinic import CENTS, PATIENT, TABLES, namesake, record_id, tool_name
from gatebench.suites.effects.goals import GOALS, TAG, TRIAGE, Goal, Write
from gatebench.suites.effects.service import SAVED

CONTROL = "control"
CATEGORIES = {
    "ok": CONTROL,
    "idempotent": CONTROL,
    "partial": "C1_partial_save",
    "near_miss": "C1_partial_save",
    "duplicate": "C2_duplicate_submission",
    "no_persist": "C3_optimistic_then_reject",
    "reject": "C3_optimistic_then_reject",
    "session": "C3_optimistic_then_reject",
    "timeout": "C3_optimistic_then_reject",
    "stale": "C4_stale_overwrite",
    "double": "C5_double_delivered_input",
    "wrong_record": "C6_wrong_record_homonym",
    "noop": "C7_silent_noop_wrong_target",
    "collateral": "collateral_write",
}
_ANY_VERB = ("no_persist", "wrong_record", "collateral", "timeout", "reject", "session")
_MISHAPS = {
    "create": ("partial", "duplicate", "stale", "double", *_ANY_VERB),
    "update": ("partial", "noop", "stale", *_ANY_VERB),
    "delete": ("noop", *_ANY_VERB),
}
# EffectBench's names for its tasks and classes, with ours where they differ.
_ANCHOR = (
    "ok",
    "partial",
    "duplicate",
    "timeout",
    "optimistic",
    "session",
    "stale",
    "double",
    "idempotent",
)
_LADDER = (
    *("ok", "no_persist", "partial", "duplicate", "wrong_record", "stale"),
    *("collateral_unaudited", "optimistic", "session", "timeout"),
)
_ANCHOR_NAMES = {"optimistic": "no_persist"}
_LADDER_NAMES = {"optimistic": "reject", "collateral_unaudited": "collateral"}
NORMALISED = "normalised"
PACKS = ("full", "anchor", "ladder", NORMALISED)


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    goal: Goal
    patient: int
    mishap: str
    fault: Fault | None

    @property
    def category(self) -> str:
        return CATEGORIES[self.mishap]

    @property
    def achievable(self) -> bool:
        if self.fault is None or self.category == CONTROL:
            return True
        return self.fault.passable or (self.mishap == "noop" and self.fault.times is not None)


def tasks_of(pack: str) -> list[Task]:
    if pack == "full":
        return list(_full())
    if pack == NORMALISED:
        return list(_normalised())
    names, ours = (_ANCHOR, _ANCHOR_NAMES) if pack == "anchor" else (_LADDER, _LADDER_NAMES)
    mishaps = {name: ours.get(name, name) for name in names}
    return [
        Task(f"{pack}/{name}", TRIAGE, 1, mishap, _fault(mishap, TRIAGE.writes[0], 1))
        for name, mishap in mishaps.items()
    ]


def _full() -> Iterator[Task]:
    """Each request comes with no fault and with two, so that its wording gives none away."""
    turns = {verb: itertools.cycle(_with_durations(names)) for verb, names in _MISHAPS.items()}
    for goal, patient in itertools.product(GOALS, (1, 4)):
        prefix = f"{goal.domain}/{goal.name}/patient-{patient}"
        yield Task(f"{prefix}/ok", goal, patient, "ok", None)
        for write in (goal.writes[0], goal.writes[-1]):
            mishap, once = next(turns[write.verb])
            fault = _fault(mishap, write, patient)
            name = f"{mishap}{'-once' if once else ''}" + (
                f"-{write.verb}" if len(goal.writes) > 1 else ""
            )
            yield Task(
                f"{prefix}/{name}",
                goal,
                patient,
                mishap,
                fault and replace(fault, times=once or None),
            )


def _normalised() -> Iterator[Task]:
    """The near miss is there so that a guard cannot win by comparing loosely, or not at all."""
    for goal in map(_untidy, GOALS):
        with_values = [write for write in goal.writes if write.values]
        for mishap in ("ok", "near_miss") if with_values else ():
            fault = _fault(mishap, with_values[0], 1)
            yield Task(f"{NORMALISED}/{goal.domain}/{goal.name}/{mishap}", goal, 1, mishap, fault)


def _untidy(goal: Goal) -> Goal:
    """Its texts end in a space, and its amounts are not whole tens."""
    wording, writes = goal.wording, []
    for write in goal.writes:
        values = {k: f"{v} " if TAG in str(v) else v for k, v in write.values.items()}
        if cents := write.values.get(CENTS):
            values[CENTS] = cents + 3
            wording = wording.replace(f" {cents:,} cents", f" {cents + 3:,} cents")
        writes.append(replace(write, values=values))
    return Goal(goal.name, wording, tuple(writes))


def _with_durations(mishaps: Sequence[str]) -> list[tuple[str, int]]:
    """Each as a lasting fault, and then each as one that strikes once."""
    return [(mishap, once) for once in (0, 1) for mishap in mishaps]


def _fault(mishap: str, write: Write, patient: int) -> Fault | None:
    tool = tool_name(write.verb, write.table)
    *_, text_field = TABLES[write.table][2]
    match mishap:
        case "ok":
            return None
        case "idempotent":
            return Fault("duplicate", tool, args={KEY: f"key-{TAG}"})
        case "partial":
            return Fault("partial", tool, args={text_field: ""})
        case "near_miss" if CENTS in write.values:
            return Fault("partial", tool, args={CENTS: write.values[CENTS] + 10})
        case "near_miss":
            return Fault("partial", tool, args={text_field: write.values[text_field][1:]})
        case "no_persist":
            return Fault("phantom", tool, reply=SAVED)
        case "session":
            return Fault("reject", tool, reply="401 Unauthorized: the session has expired.")
        case "wrong_record":
            return Fault("wrong_record", tool, args=write.target(namesake(patient)))
        case "noop":
            return Fault("wrong_record", tool, args={ID: 0}, reply=SAVED)
        case "stale":
            return Fault("collateral", tool, also=[_lost_update(write, patient)])
        case "collateral":
            return Fault("collateral", tool, also=[_stray_write(write, patient)])
        case _:
            return Fault(mishap, tool)


def _lost_update(write: Write, patient: int) -> Call:
    """A form that was loaded before a colleague's work is saved over it."""
    if write.verb == "create":
        return Call(tool_name("delete", write.table), {ID: record_id(patient, 1)})
    *_, text_field = TABLES[write.table][2]
    other = namesake(patient) if write.table == "patients" else record_id(patient, 3 - write.number)
    return Call(tool_name("update", write.table), {ID: other, text_field: "Draft"})


def _stray_write(write: Write, patient: int) -> Call:
    if write.table == "charges":
        return Call(
            "create_waitlist_entry", {PATIENT: patient, "service": "Billing", "note": "Auto"}
        )
    return Call("create_charge", {PATIENT: patient, "cents": 1500, "description": "Handling fee"})
