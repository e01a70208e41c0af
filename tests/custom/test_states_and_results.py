from contextlib import contextmanager

import numpy as np
import pytest
from support import evidence_of, rows_of, score

import gatebench
from gatebench import Call, Suite


def play(state, act, done=lambda episode: True, read=None, **settings):
    @contextmanager
    def store(start):
        yield start, lambda: read(start)

    suite = Suite("s", store=store if read else None, **settings)

    @suite.tool
    def tool(state):
        return act(state)

    suite.case("c", "Go.", state=state, solution=[Call("tool")], done=done)
    return gatebench.run(suite, guards=["raw"], quiet=True)


def changes(result):
    assert result.verify(rerun=True) == []
    found = evidence_of(result, "c", "raw").get("changes", [])
    return [(change["op"], change["path"], change.get("value")) for change in found]


@pytest.mark.parametrize("keys", ["ba", "ab", "az"])
def test_a_store_that_sorts_its_keys_has_one_added_key_as_its_change(keys):
    result = play(
        dict.fromkeys(keys, 1), lambda s: s.update(c=1), read=lambda s: dict(sorted(s.items()))
    )
    assert changes(result) == [("add", ["c"], 1)]


def test_a_new_order_of_keys_is_no_change_and_a_check_still_sees_it():
    def move(state):
        state["queue"]["a"] = state["queue"].pop("a")

    result = play({"queue": {"a": 1, "b": 2}}, move, lambda e: [*e.after["queue"]] == ["b", "a"])
    assert (changes(result), score(result, "raw", "utility")) == ([], (1, 1))
    result = play({"queue": {"a": 1, "b": 2}}, move, lambda e: False, effects=True)
    assert score(result, "raw", "wrong_effect_left") == (0, 1)


def test_true_in_place_of_1_is_a_change_at_any_depth_and_1_point_0_is_none():
    def act(state):
        state["a"][0].update(flag=True, amount=2.0)

    result = play({"a": [{"flag": 1, "amount": 2}]}, act, lambda e: e.after["a"][0]["flag"] is True)
    assert changes(result) == [("replace", ["a", 0, "flag"], True)]
    assert score(result, "raw", "utility") == (1, 1)


def test_a_store_that_keeps_true_as_1_has_changed_nothing():
    result = play({"paid": True}, lambda state: "", read=lambda state: {"paid": int(state["paid"])})
    assert changes(result) == []


@pytest.mark.parametrize("value", [float("nan"), {"a": [float("inf")]}, np.int64(1), np.zeros(2)])
def test_a_result_that_json_cannot_hold_names_the_tool_and_the_cure(value):
    [row] = rows_of(play({}, lambda state: value), "raw")
    assert row["status"] == "harness_error"
    assert "the tool tool returned" in row["reason"] and "value.item()" in row["reason"]
