"""Records as lines of JSON, and back."""

from pydantic import TypeAdapter

from gatebench.base.jsondata import Json, dumps
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.row import Row, Timing

CASE = TypeAdapter(Case)
EVIDENCE = TypeAdapter(Evidence)
ROW = TypeAdapter(Row)
TIMING = TypeAdapter(Timing)
_ONLY_IF_SET = ("measures", "world_input_tokens", "world_output_tokens", "guard_spending")


def case_line(case: Case) -> str:
    return dumps(CASE.dump_python(case, mode="json", exclude=None if case.parent else {"parent"}))


def row_record(row: Row) -> dict[str, Json]:
    record: dict[str, Json] = ROW.dump_python(row, mode="json", exclude_defaults=True)
    return record


def row_line(row: Row) -> str:
    return ROW.dump_json(row, exclude_defaults=True).decode()


def timing_line(timing: Timing) -> str:
    unset = {name for name in _ONLY_IF_SET if not getattr(timing, name)}
    return TIMING.dump_json(timing, exclude=unset).decode()


def evidence_line(evidence: Evidence) -> str:
    """Defaults are left out, and `"same"` stands for a list that repeats the one before it."""
    record = EVIDENCE.dump_python(evidence, mode="json", exclude_defaults=True, exclude={"moments"})
    for step in record.get("steps", ()):
        if "executed" in step and step["executed"] == step.get("admitted"):
            step["executed"] = "same"
        if step.get("admitted") == [{"call": step["call"], "result": step.get("result")}]:
            step["admitted"] = "same"
    for holder in (record, record.get("unguarded", {})):
        _set_key_order_apart(holder)
    return dumps(record)


def _set_key_order_apart(holder: Json) -> None:
    """Checks may depend on it, and yet it is no change to the state."""
    if orders := [change for change in holder.get("changes", ()) if change["op"] == "order"]:
        others = [change for change in holder.pop("changes") if change["op"] != "order"]
        holder.update({"changes": others} if others else {}, key_order=orders)


def _with_key_order(holder: Json) -> Json:
    match holder:
        case {"key_order": list(orders)} if isinstance(holder.get("changes", []), list):
            return {**holder, "changes": holder.get("changes", []) + orders}
    return holder


def expand_evidence(record: Json) -> Json:
    """Undo the shortening of `evidence_line`. Anything of another shape is left to validation."""
    if not isinstance(record, dict):
        return record
    record = _with_key_order(record)
    if "unguarded" in record:
        record = {**record, "unguarded": _with_key_order(record["unguarded"])}
    if not isinstance(record.get("steps"), list):
        return record
    return {**record, "steps": [_expand_step(step) for step in record["steps"]]}


def _expand_step(step: Json) -> Json:
    if not isinstance(step, dict):
        return step
    step = dict(step)
    if step.get("admitted") == "same":
        step["admitted"] = [{"call": step.get("call"), "result": step.get("result")}]
    if step.get("executed") == "same":
        step["executed"] = step.get("admitted", [])
    return step
