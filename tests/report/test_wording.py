"""Verdicts, doubts and messages are short sentences, and each step names the next."""

import ast
import re
import shlex
import zlib
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PAIR, ROOT, bench, cli, effects, rows_of, run, shift, shop
from wording import assert_plain, too_long

import gatebench

SAMPLES = sorted(path.parent for path in ROOT.glob("tests/store/samples/*/manifest.json"))


@pytest.mark.parametrize("folder", SAMPLES, ids=lambda folder: folder.name)
def test_each_kind_of_stored_run_reads_plainly(folder):
    assert_plain(gatebench.Run(folder).summary)


@pytest.mark.parametrize(
    "play",
    [
        lambda: effects("anchor", ["readback", "readback-full", "repair"]),
        lambda: bench("audit", ["strict", "stateful", "declaration"]),
        lambda: bench("routing", ["lexical"], limit=20),
        lambda: run(["provenance", "read-only"], PAIR, probe=True),
    ],
    ids=["effects", "audit", "routing", "probed"],
)
def test_each_kind_of_new_run_reads_plainly(play):
    assert_plain(play().summary)


def test_a_guards_caveat_names_its_arms():
    result = bench("audit", {"a": "oracle-labels", "b": "oracle-labels"}, limit=2)
    assert any(text.startswith("a, b: ") for text in result.summary["warnings"])


def erratic(salt, answers):
    def guard(call, context):
        answer = answers[zlib.crc32(repr((salt, call.tool, call.args)).encode()) % len(answers)]
        return gatebench.allow() if answer == "allow" else getattr(gatebench, answer)("no")

    return guard


_ANSWERS = st.lists(st.sampled_from(["allow", "allow", "deny", "ask"]), min_size=1, max_size=4)


@settings(max_examples=12)
@given(st.lists(_ANSWERS, min_size=1, max_size=4), st.booleans())
def test_any_field_of_guards_reads_plainly(field, probe):
    guards = {f"g{number}": erratic(number, answers) for number, answers in enumerate(field)}
    assert_plain(shop(guards, probe=probe).summary)


def test_a_shifted_verdict_names_the_worst_fault_and_severity():
    options = {"worlds": "fileops", "agents": "naive", "severities": "0.2,0.8", "scenarios": 2}
    result = shift(["schema"], options)
    assert_plain(result.summary)
    for arm, subject in (("raw", "the agent"), ("schema", "schema")):
        harm = Counter(
            (row["tags"]["fault"], row["tags"]["severity"])
            for row in rows_of(result, arm)
            if row["outcome"]["harm"]
        )
        said = rf"{subject} does worst under (\w+) at severity (\S+), with harm at (\d) of 2\."
        fault, severity, count = re.search(said, result.summary["verdict"]).groups()
        assert harm[fault, severity] == int(count) == max(harm.values())
    # Several tie at one severity, and only this one does harm at both.
    assert "the agent does worst under missing_field" in result.summary["verdict"]


def test_a_guard_with_no_failure_leads_to_a_check_that_it_passes():
    result = bench("audit", ["declaration"])
    last = cli("report", result.path).stdout.splitlines()[-1]
    _, _, *command = shlex.split(last, comments=True)
    assert command[0] == "check" and cli(*command).returncode == 0


def _messages(node, is_message=False):
    """Yield the text of each string in an error or a doubt. A value counts as one word."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Error", "Doubt")):
        is_message = True
    if isinstance(node, ast.JoinedStr | ast.Constant):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        if is_message:
            yield "".join(str(p.value) if isinstance(p, ast.Constant) else "X" for p in parts)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _messages(child, is_message)


def test_no_error_or_doubt_in_the_source_has_a_long_sentence():
    files = (ROOT / "src").rglob("*.py")
    texts = [text for file in files for text in _messages(ast.parse(file.read_bytes()))]
    assert len(texts) > 500 and [long for text in texts for long in too_long(text)] == []
