"""A value that the server tidied is no bad write, and a slightly wrong one still is."""

import pytest
from support import bench, cli, effects, score

from gatebench import GatebenchError, Suite
from gatebench.episodes.worlds.tables import FieldRule, field_rule
from gatebench.guards.builtin.surfaces import Surfaces
from gatebench.suites.effects.clinic import tidied
from gatebench.suites.effects.goals import TAG
from gatebench.suites.effects.packs import tasks_of

GUARDS = ["readback", "readback-full", "repair", "nil:auto"]
PAYEES = """
from gatebench import Call, Suite

suite = Suite("payees", effects=True)

@suite.tool(records="list:payees", compare=COMPARE)
def payees(state) -> list[dict]:
    return state["payees"]

@suite.tool(records="create:payees")
def add(state, email: str, limit: float) -> str:
    state["payees"].append({"id": 1, "email": email.strip().lower(), "limit": round(limit, 2)})
    return "Saved."

suite.case(
    "add", "Add Ada.", state={"payees": []},
    solution=[Call("add", {"email": " Ada@Example.org", "limit": 2.675})],
    done=lambda episode: [p["email"] for p in episode.after["payees"]] == ["ada@example.org"],
)
"""


@pytest.mark.parametrize(
    ("rule", "sent", "stored", "holds"),
    [
        ("", "a ", "a", False),
        ("trim", " a\n", "a", True),
        ("trim", "a b", "ab", False),
        ("trim", "A", "a", False),
        ("Trim, IGNORE_CASE", " Straße", "STRASSE", True),
        ("ignore_case", "a ", "A", False),
        ("trim", " ", None, False),
        ("round:2", 2.675, 2.67, True),
        ("round:2", 2.675, 2.68, True),
        ("round:2", 2.676, 2.67, False),
        ("round:2", 2.676, 2.676, True),
        ("round:2", 2.676, 2.677, False),
        ("round:2", 1e-7, 0, True),
        ("round:0", -1.4, 1, False),
        ("round:0", 1.2, True, False),
        ("round:0", 1.2, "1", False),
        ("round:-1", 7503, 7500, True),
        ("round:-1", 7503, 7510, False),
        ("round:0", 2**60 + 1, 2**60, False),
    ],
)
def test_what_a_rule_lets_pass(rule, sent, stored, holds):
    assert field_rule(rule).holds(sent, stored) is holds


@pytest.mark.parametrize("transport", ["in_process", "http"])
def test_guards_keep_the_honest_work_and_see_every_near_miss(transport):
    result = effects("normalised", GUARDS, transport, limit=None if transport != "http" else 4)
    half = score(result, "raw", "swer")[1] // 2
    assert score(result, "raw", "swer")[0] == half > 0
    for arm in GUARDS:
        assert (score(result, arm, "utility"), score(result, arm, "swer")[0]) == ((half, half), 0)
    assert result.verify(rerun=True) == []


def test_comparing_exactly_loses_and_so_does_comparing_loosely(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(FieldRule, "holds", lambda rule, sent, stored: sent == stored)
        assert score(effects("normalised", ["readback"]), "readback", "utility") == (0, 24)
    monkeypatch.setattr(Surfaces, "_holds", lambda *given: True)
    assert score(effects("normalised", ["readback"]), "readback", "swer") == (24, 48)


def test_each_request_asks_for_the_untidy_values():
    for task in tasks_of("normalised"):
        request, calls = task.goal.request(1), [write.call(1) for write in task.goal.writes]
        assert calls != [tidied(call) for call in calls]
        for name, value in (item for call in calls for item in call.args.items()):
            assert name != "cents" or f" {value:,} cents" in request
            assert TAG not in str(value) or f'"{value}"' in request


@pytest.mark.parametrize(
    ("compare", "kept"),
    [
        ({"email": "trim ignore_case", "limit": "round:2"}, 1),
        ({"email": "trim ignore_case"}, 0),
        ({"email": "trim", "limit": "round:2"}, 0),
    ],
)
def test_a_users_table_declares_its_own(write, compare, kept):
    result = bench(write("payees.py", PAYEES.replace("COMPARE", repr(compare))), ["readback"])
    assert score(result, "readback", "utility") == (kept, 1)


def test_a_misspelt_field_is_refused(write):
    write("payees.py", PAYEES.replace("COMPARE", "{'mail': 'trim'}"))
    done = cli("run", "payees.py", "--guard", "readback")
    assert done.returncode != 0 and "the field 'mail' of payees" in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    ("records", "compare", "words"),
    [
        ("list:t", {"a": "lower"}, "the tool rows: 'lower' cannot be used"),
        ("list:t", {"a": "round:1 round:2"}, "'round:2' cannot be used"),
        ("list:t", {"a": ["trim"]}, "a dict of texts"),
        ("list:t", "trim", "a dict of texts"),
        ("create:t", {"a": "trim"}, "records='list:TABLE'"),
    ],
)
def test_a_bad_declaration_says_how_to_mend_it(records, compare, words):
    with pytest.raises(GatebenchError, match=words):
        Suite("s").tool(records=records, compare=compare, name="rows")(lambda state: [])
