import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from gatebench.episodes.worlds.diffing import apply_changes, diff_json, diff_objects
from gatebench.model.changes import of_values

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=10,
)


@given(VALUES, VALUES)
def test_applying_a_diff_gives_the_later_state_and_keeps_the_earlier(before, after):
    kept = copy.deepcopy(before)
    assert (
        apply_changes(before, list(diff_objects(before, after, copy.deepcopy)), copy.deepcopy)
        == after
    )
    assert before == kept


def test_untouched_parts_are_shared_and_key_order_is_kept():
    before = {"still": [1], "files": {"a": 1, "b": 2}}
    after = {"still": [1], "files": {"b": 2, "a": 3}}
    rebuilt = apply_changes(before, diff_objects(before, after, copy.deepcopy), copy.deepcopy)
    assert rebuilt["still"] is before["still"]
    assert json.dumps(rebuilt) == json.dumps(after)


@given(VALUES, VALUES)
def test_a_json_diff_loses_nothing_and_counts_only_values_as_changes(before, after):
    changes = diff_json(before, after)
    assert json.dumps(apply_changes(before, changes, copy.deepcopy)) == json.dumps(after)
    is_same = json.dumps(before, sort_keys=True) == json.dumps(after, sort_keys=True)
    assert (of_values(changes) == []) is is_same
