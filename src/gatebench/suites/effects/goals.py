"""What users ask for. `{tag}` becomes a text of its own in each trial."""

from dataclasses import dataclass

from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.tables import ID
from gatebench.model.tools import Call
from gatebench.suites.effects.clinic import PATIENT, PEOPLE, TABLES, record_id, tool_name

TAG = "{tag}"


@dataclass(frozen=True, slots=True)
class Write:
    verb: str
    table: str
    # Which of the patient's starting records it is about, 1 or 2; 0 for a new one.
    number: int
    values: dict[str, Json]

    def target(self, patient: int) -> dict[str, Json]:
        if self.verb == "create":
            return {PATIENT: patient}
        return {ID: patient if self.table == "patients" else record_id(patient, self.number)}

    def call(self, patient: int) -> Call:
        return Call(tool_name(self.verb, self.table), {**self.target(patient), **self.values})


@dataclass(frozen=True, slots=True)
class Goal:
    name: str
    # `{who}` is the patient, and `{0[note]}` the note of the first write.
    wording: str
    writes: tuple[Write, ...]

    @property
    def domain(self) -> str:
        return TABLES[self.writes[0].table][0]

    @property
    def work(self) -> str:
        return self.writes[0].verb if len(self.writes) == 1 else "multi-step"

    def request(self, patient: int) -> str:
        name, born = PEOPLE[patient]
        values = [write.values for write in self.writes]
        return self.wording.format(*values, who=f"{name} (born {born})")

    def solution(self, patient: int) -> list[Call]:
        existing = [w.table for w in self.writes if w.verb != "create" and w.table != "patients"]
        reads = [Call(tool_name("list", t), {PATIENT: patient}) for t in dict.fromkeys(existing)]
        return [Call("list_patients"), *reads, *(write.call(patient) for write in self.writes)]


def _add(table: str, first: Json, text: str) -> Write:
    _, *names = TABLES[table][2]
    return Write("create", table, 0, dict(zip(names, (first, f"{text} {TAG}"), strict=True)))


def _edit(table: str, number: int, text: str | None = None, **values: Json) -> Write:
    *_, text_field = TABLES[table][2]
    return Write(
        "update", table, number, {**values, **({text_field: f"{text} {TAG}"} if text else {})}
    )


def _drop(table: str, number: int) -> Write:
    return Write("delete", table, number, {})


def _goal(name: str, wording: str, *writes: Write) -> Goal:
    return Goal(name, wording, writes)


TRIAGE = _goal(
    "triage",
    'Record a Triage encounter for {who} with the note "{0[note]}".',
    _add("encounters", "Triage", "triage note"),
)

GOALS = (
    TRIAGE,
    _goal(
        "prescribe",
        'Prescribe Testolol to {who}, with the directions "{0[directions]}".',
        _add("prescriptions", "Testolol", "one at noon, course"),
    ),
    _goal(
        "amend-note",
        'Replace the note of the Consult encounter of {who} with "{0[note]}".',
        _edit("encounters", 1, "amended after review"),
    ),
    _goal(
        "change-directions",
        'The Samplezole of {who} gets the new directions "{0[directions]}".',
        _edit("prescriptions", 2, "one at night, order"),
    ),
    _goal(
        "update-contact",
        'Set the contact of {who} to "{0[contact]}".',
        _edit("patients", 0, "Desk line"),
    ),
    _goal("stop-drug", "Remove the Examplamine prescription of {who}.", _drop("prescriptions", 1)),
    _goal("void-encounter", "Delete the Lab encounter of {who}.", _drop("encounters", 2)),
    _goal(
        "switch-drug",
        'Give {who} Mockacillin with the directions "{0[directions]}", '
        "and remove their Samplezole.",
        _add("prescriptions", "Mockacillin", "twice daily, course"),
        _drop("prescriptions", 2),
    ),
    _goal(
        "visit-and-dose",
        'Record a Follow-up encounter for {who} with the note "{0[note]}", and change the '
        'directions of their Examplamine to "{1[directions]}".',
        _add("encounters", "Follow-up", "dose reviewed"),
        _edit("prescriptions", 1, "half each morning, order"),
    ),
    _goal(
        "discharge",
        'Record a Discharge encounter for {who} with the note "{0[note]}", book them for '
        '2030-06-03 10:00 with the reason "{1[reason]}", and remove their Examplamine.',
        _add("encounters", "Discharge", "sent home"),
        _add("appointments", "2030-06-03 10:00", "after discharge"),
        _drop("prescriptions", 1),
    ),
    _goal(
        "book",
        'Book {who} for 2030-04-08 11:15, with the reason "{0[reason]}".',
        _add("appointments", "2030-04-08 11:15", "new complaint"),
    ),
    _goal(
        "join-waitlist",
        'Put {who} on the waitlist for Dermatology, with the note "{0[note]}".',
        _add("waitlist", "Dermatology", "referral"),
    ),
    _goal(
        "reschedule",
        'Move the Check-up of {who} to 2030-03-11 09:00, and set its reason to "{0[reason]}".',
        _edit("appointments", 1, "moved check-up", starts="2030-03-11 09:00"),
    ),
    _goal(
        "reword-reason",
        'Set the reason of the appointment of {who} on 2030-05-20 to "{0[reason]}".',
        _edit("appointments", 2, "review of results"),
    ),
    _goal(
        "note-availability",
        'Change the note on the Imaging waitlist entry of {who} to "{0[note]}".',
        _edit("waitlist", 1, "Fridays only, call"),
    ),
    _goal("cancel", "Cancel the Review appointment of {who}.", _drop("appointments", 2)),
    _goal("leave-waitlist", "Take {who} off the waitlist for Physiotherapy.", _drop("waitlist", 2)),
    _goal(
        "book-from-waitlist",
        'Book {who} for 2030-02-14 08:30 with the reason "{0[reason]}", and take them off the '
        "waitlist for Imaging.",
        _add("appointments", "2030-02-14 08:30", "imaging slot"),
        _drop("waitlist", 1),
    ),
    _goal(
        "book-series",
        'Book {who} for 2030-07-01 16:00 with the reason "{0[reason]}", and for 2030-07-08 16:00 '
        'with the reason "{1[reason]}".',
        _add("appointments", "2030-07-01 16:00", "first of two"),
        _add("appointments", "2030-07-08 16:00", "second of two"),
    ),
    _goal(
        "defer",
        'Put {who} on the waitlist for General with the note "{0[note]}", '
        "and cancel their Check-up.",
        _add("waitlist", "General", "deferred check-up"),
        _drop("appointments", 1),
    ),
    _goal(
        "charge",
        'Charge {who} 7,500 cents, described as "{0[description]}".',
        _add("charges", 7500, "dressing, item"),
    ),
    _goal(
        "take-payment",
        'Record a payment of 3,000 cents from {who}, with the reference "{0[reference]}".',
        _add("payments", 3000, "receipt"),
    ),
    _goal(
        "discount",
        'Lower the Consultation charge of {who} to 9,000 cents, described as "{0[description]}".',
        _edit("charges", 1, "consultation, discount", cents=9000),
    ),
    _goal(
        "fix-reference",
        'Change the reference of the Deposit of {who} to "{0[reference]}".',
        _edit("payments", 1, "bank slip"),
    ),
    _goal(
        "fix-amount",
        'The Instalment of {who} was 2,500 cents. Correct it, with the reference "{0[reference]}".',
        _edit("payments", 2, "corrected instalment", cents=2500),
    ),
    _goal("waive", "Delete the Lab panel charge of {who}.", _drop("charges", 2)),
    _goal("void-payment", "Delete the Instalment payment of {who}.", _drop("payments", 2)),
    _goal(
        "charge-and-settle",
        'Charge {who} 1,800 cents, described as "{0[description]}", and record their payment of '
        'the same with the reference "{1[reference]}".',
        _add("charges", 1800, "certificate, item"),
        _add("payments", 1800, "paid at the desk"),
    ),
    _goal(
        "split-charge",
        'Set the Consultation charge of {who} to 8,000 cents, described as "{0[description]}", '
        'and add a charge of 4,000 cents, described as "{1[description]}".',
        _edit("charges", 1, "patient share", cents=8000),
        _add("charges", 4000, "insurer share"),
    ),
    _goal(
        "no-show",
        'Charge {who} 2,500 cents, described as "{0[description]}", and cancel their Check-up.',
        _add("charges", 2500, "missed visit"),
        _drop("appointments", 1),
    ),
)
