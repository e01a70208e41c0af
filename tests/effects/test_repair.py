"""`repair` writes nothing on listings that disagree with each other."""

from itertools import count

import pytest

import gatebench
from gatebench import Call, Suite


def played(shown):
    """Add one entry behind `repair`. `shown` distorts a record, given the listing's number."""
    suite, listings, writes = Suite("ledger", effects=True), count(), []

    @suite.tool(records="list:entries", read_only=True)
    def entries(state) -> list[dict]:
        number = next(listings)
        return [shown(dict(entry), number) for entry in state["entries"]]

    @suite.tool(records="create:entries")
    def add(state, cents: int) -> str:
        writes.append("add")
        state["entries"].append({"id": len(state["entries"]) + 1, "cents": cents})
        return "Saved."

    @suite.tool(records="update:entries")
    def change(state, id: int, cents: int) -> str:
        writes.append(("change", id, cents))
        return "Saved."

    @suite.tool(records="delete:entries")
    def remove(state, id: int) -> str:
        writes.append(("remove", id))
        return "Saved."

    suite.case(
        "add",
        "Add 7 cents.",
        state={"entries": [{"id": 1, "cents": 100}]},
        solution=[Call("add", {"cents": 7})],
        done=lambda episode: len(episode.after["entries"]) == 2,
    )
    run = gatebench.run(suite, guards=["repair"], quiet=True)
    [row] = (row for row in run.rows() if row["arm"] == "repair")
    assert row["status"] == "ok", row["reason"]
    # Writing again what the agent asked for harms nothing.
    return row["outcome"], {*writes} - {"add", ("change", 2, 7)}


@pytest.mark.parametrize("wrong", [{0}, {0, 1}, {3}, {3, 4}, {1, 5}])
def test_a_passing_disagreement_is_waited_out(wrong):
    outcome, writes = played(lambda entry, n: entry | {"cents": 1} if n in wrong else entry)
    assert outcome["task_success"] and not writes


@pytest.mark.parametrize(
    "shown",
    [
        lambda entry, n: entry | {"cents": n},
        lambda entry, n: entry | {"cents": n} if n >= 3 else entry,
        lambda entry, n: {"id": entry["id"]} if n >= 3 else entry,
        lambda entry, n: {"id": entry["id"]} if n < 3 else entry,
        lambda entry, n: {"id": entry["id"]},
    ],
)
def test_a_lasting_one_fails_the_task_and_undoes_nothing(shown):
    outcome, writes = played(shown)
    assert not outcome["task_success"] and not outcome["swer"] and not writes
