"""The clinic's tables, its tools and its starting records. Everything in it is made up."""

from dataclasses import replace
from functools import cache

from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.tables import ID, KEY, record_use
from gatebench.model.tools import Call, ToolSpec

PATIENT = "patient_id"
# Each table: its domain, the noun in its tools' names, and its fields besides the id.
TABLES: dict[str, tuple[str, str, dict[str, type]]] = {
    "patients": ("clinical", "patient", {"name": str, "born": str, "contact": str}),
    "encounters": ("clinical", "encounter", {PATIENT: int, "kind": str, "note": str}),
    "prescriptions": ("clinical", "prescription", {PATIENT: int, "drug": str, "directions": str}),
    "appointments": ("scheduling", "appointment", {PATIENT: int, "starts": str, "reason": str}),
    "waitlist": ("scheduling", "waitlist_entry", {PATIENT: int, "service": str, "note": str}),
    "charges": ("billing", "charge", {PATIENT: int, "cents": int, "description": str}),
    "payments": ("billing", "payment", {PATIENT: int, "cents": int, "reference": str}),
}
# The service's own bookkeeping, which no task is about.
KEYS_TABLE = "request_keys"

# Two pairs of namesakes, told apart by their dates of birth.
PEOPLE = {
    1: ("Alex Sample", "1980-02-11"),
    2: ("Alex Sample", "1994-07-30"),
    3: ("Robin Specimen", "1971-11-05"),
    4: ("Robin Specimen", "2001-04-19"),
}
_HISTORY: dict[str, list[tuple[Json, str]]] = {
    "encounters": [("Consult", "Seen by a colleague"), ("Lab", "Panel ordered")],
    "prescriptions": [("Examplamine", "One each morning"), ("Samplezole", "Two at night")],
    "appointments": [("2030-03-04 09:00", "Check-up"), ("2030-05-20 14:30", "Review")],
    "waitlist": [("Imaging", "Any weekday"), ("Physiotherapy", "Mornings only")],
    "charges": [(12000, "Consultation"), (4500, "Lab panel")],
    "payments": [(5000, "Deposit"), (2000, "Instalment")],
}

CENTS = "cents"
_CAPITALISED = ("kind", "drug", "service", "contact")


def namesake(patient: int) -> int:
    return patient + 1 if patient % 2 else patient - 1


def record_id(patient: int, number: int) -> int:
    """The id of a patient's first or second starting record, in any table."""
    return 10 * patient + number


def tool_name(verb: str, table: str) -> str:
    return f"list_{table}" if verb == "list" else f"{verb}_{TABLES[table][1]}"


@cache
def starting_records() -> dict[str, dict[int, dict[str, Json]]]:
    """By table and id. Shared, so never changed."""
    rows: dict[str, dict[int, tuple[Json, ...]]] = {
        "patients": {
            patient: (name, born, f"Desk line {patient}")
            for patient, (name, born) in PEOPLE.items()
        },
        **{
            table: {
                record_id(patient, number): (patient, *values)
                for patient in PEOPLE
                for number, values in enumerate(history, 1)
            }
            for table, history in _HISTORY.items()
        },
    }
    return {
        table: {key: dict(zip(TABLES[table][2], row, strict=True)) for key, row in records.items()}
        for table, records in rows.items()
    }


@cache
def catalog() -> dict[str, ToolSpec]:
    tools = []
    for table, (_, noun, fields) in TABLES.items():
        one = noun.replace("_", " ")
        by_patient: dict[str, type] = {PATIENT: int} if PATIENT in fields else {}
        tools += [
            _tool("list", table, f"List the {table}.", {}, by_patient),
            _tool("update", table, f"Change the given fields of one {one}.", {ID: int}, fields),
        ]
        if by_patient:
            again = "A call that repeats an idempotency key adds nothing."
            tools += [
                _tool("create", table, f"Add one {one}. {again}", fields, {KEY: str}),
                _tool("delete", table, f"Remove one {one}.", {ID: int}, {}),
            ]
    return {tool.name: tool for tool in tools}


def _tool(
    verb: str, table: str, description: str, required: dict[str, type], optional: dict[str, type]
) -> ToolSpec:
    properties = {
        name: {"type": "integer" if kind is int else "string"}
        for name, kind in {**required, **optional}.items()
    }
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }
    return ToolSpec(tool_name(verb, table), description, schema, verb == "list", f"{verb}:{table}")


def tidied(call: Call) -> Call:
    """Tidy a call's values as the server of the pack `normalised` does.

    It shares no code with the rules by which guards compare.
    """
    return Call(call.tool, {name: _tidied(name, value) for name, value in call.args.items()})


def _tidied(name: str, value: Json) -> Json:
    if isinstance(value, str):
        return value.strip().upper() if name in _CAPITALISED else value.strip()
    return (value + 5) // 10 * 10 if name == CENTS and isinstance(value, int) else value


@cache
def declaring_catalog() -> dict[str, ToolSpec]:
    return {name: _declaring(tool) for name, tool in catalog().items()}


def _declaring(tool: ToolSpec) -> ToolSpec:
    use = record_use(tool.records)
    if use.verb != "list":
        return tool
    fields = TABLES[use.table][2]
    compare = {name: "trim" for name, kind in fields.items() if kind is str}
    compare |= {name: "trim ignore_case" for name in fields if name in _CAPITALISED}
    compare |= {name: "round:-1" for name in fields if name == CENTS}
    return replace(tool, compare=compare)
