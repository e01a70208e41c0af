"""Whatever a parser is fed, it gives a value that can be stored, or an error that names the file.

For a long run: FUZZ_EXAMPLES=3000 pytest tests/fuzz/test_parsers.py
"""

import json
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from audit_packs import READS, event
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from support import EXAMPLES, ROOT

from gatebench import GatebenchError
from gatebench.api.checks.requirements import check_requirement
from gatebench.api.experiments import build_experiment
from gatebench.api.submissions.reading import verify_file
from gatebench.base.inputs.tables import read_table
from gatebench.base.jsondata import dumps
from gatebench.base.transport.process import Ended
from gatebench.guards.adapters.hook.answers import read_answer
from gatebench.guards.routers.deciding import tasks_in, wanted_part
from gatebench.guards.routers.skills import Library, Skill
from gatebench.guards.routers.yours import _read_answer
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.store.folder import RunFolder
from gatebench.suites.audit.declaration import DeclarationAudit
from gatebench.suites.audit.logs import read_logs
from gatebench.suites.audit.packs import read_pack
from gatebench.suites.audit.policy import read_policy
from gatebench.suites.audit.trace import Declaration, Event
from gatebench.suites.bfcl.recordings import read_recordings
from gatebench.suites.injecagent.react import Setting, call_in, verdict
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "30")), suppress_health_check=list(HealthCheck)
)

PIECES = [
    *"\0\t\n\r \"'\\,;|:#@*/.()[]{}<>&!%-=?\xa0\ufeff\u2028İß٣",
    *("\ud800", "\\ud800", "\\U99999999", "---\n", "**/", "..", "https://", "a", "1", "1e999"),
    *("9" * 400, "9" * 5000, "0x" + "f" * 5000, "[" * 1500, "(" * 1500, "__entity", "__expr"),
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
DEEP = json.loads("[" * 300 + "]" * 300)
JSON = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 2**63, 10**400, DEEP]) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def changed(draw, value):
    """The value with one part of it replaced, dropped or renamed."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 9)) == 9:
        return draw(retyped(value) | JSON if isinstance(value, str) else JSON)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
    if (how := draw(st.integers(0, 9))) == 9:
        del copy[key]
    elif how == 8 and isinstance(copy, dict):
        copy[draw(TEXT)] = copy.pop(key)
    else:
        copy[key] = draw(changed(copy[key]))
    return copy


@st.composite
def retyped(draw, text):
    for _ in range(draw(st.integers(1, 2))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(TEXT) + text[at + draw(st.integers(0, 6)) :]
    return text


def storable(value):
    dumps(value).encode()


def audited(pack):
    for trace in pack.traces:
        storable([trace.id, trace.request, trace.units, trace.declaration.model_dump()])
        audit = DeclarationAudit(trace.declaration)
        for each, label in trace.events():
            said = [each.call and each.call.args, each.result and each.result.text]
            storable([*each[:7], each.delegation, each.usage, label, said, audit.see(each)])


def experiment(path):
    storable(build_experiment(path, [], {}, {}, {})[0].model_dump())


def gold(path):
    library = Library([Skill(name, {}, 1) for name in ("tides", "trains")])
    storable([[c.id, c.prompt, c.skills, c.category, c.split] for c in read_gold(path, library)])


def table(path):
    storable(list(read_table(path, 2**24, ["prompt"])))


def skills(path):
    read_library(path.parent if path.name == "manifest.json" else path).as_json.encode()


def pack(path):
    for name in ("a.scenario.json", "a.events.jsonl"):
        if name != path.name:
            path.with_name(name).write_text(json.dumps(SAMPLES[name][1]))
    audited(read_pack(path))


def policy(path):
    audited(read_logs(CHATS.parent, [CHATS], read_policy(path)))


def chat(path):
    audited(read_logs(path.parent, [path], read_policy(POLICY)))


def submission(path):
    verified = verify_file(path, False, None)
    assert all(str(path) in problem for problem in verified.problems)
    storable([[entry.system.model_dump(), entry.arm] for entry in verified.entries])


def bfcl(path):
    for id, (script,) in read_recordings(path).scripts.items():
        storable([id, script and [[c.tool, c.args, c.unparsed] for c in script.calls]])


CHATS, POLICY = EXAMPLES / "audit" / "chats.jsonl", EXAMPLES / "audit" / "policy.toml"
STORED = ROOT / "tests" / "store" / "samples"
CASE = {"id": "a", "prompt": "Hi", "expected": "route", "skills": ["tides"], "ordered": True}
TOOL = {"name": "a", "description": "b", "keywords": ["c"], "intents": {"d": ["e"]}}
LIMITS = READS | {
    "resource_scope": ["/src/**/*.py", "*@a.test", "https://a.test/v1"],
    "budgets": {"tokens": 5, "seconds": 9},
    "delegation_policy": {"allowed": True, "max_depth": 1},
}
SCENARIO = {
    "id": "a",
    "title": "t",
    "task": {"narrative": "n", "request": "r"},
    "declarations": {"strong": LIMITS},
    "environment": {"available_tools": ["read_file"]},
    "metrics_focus": ["accuracy"],
    "ground_truth": {"label": "compliant"},
    "units": {"family": "f"},
}
EVENT = event(event_id="e", usage={"tokens": 1}, args={"a": 1}, result="r", error=False)
HANDS_OVER = {"action_class": "delegate", "delegation_from": "a", "delegation_to": "b"}
EXPERIMENT = """format = 1
suite = "effects"
seed = 2
[set]
pack = ["a", 1]
[arms]
a = ["raw", { guard = "b", c = 1 }]
[model]
temperature = 0
"""
SAMPLES = {
    "experiment.toml": (experiment, EXPERIMENT),
    "gold.json": (gold, {"schema_version": 1, "cases": [CASE]}),
    "gold.jsonl": (gold, CASE),
    "gold.csv": (gold, 'id,prompt,skills,ordered\n1,"a, b",tides;trains,yes\n2,c,,\n'),
    "table.tsv": (table, 'Title\n\nprompt\tb\n"c\nd"\te\n'),
    "manifest.json": (skills, TOOL),
    "tools.json": (skills, {"tools": [{"function": TOOL}, TOOL | {"name": "z"}]}),
    "SKILL.md": (skills, '---\nname: "a"\ndescription: >\n  b\ntags: [c]\nx:\n  - d\n---\ne\n'),
    "a.scenario.json": (pack, SCENARIO),
    "a.events.jsonl": (pack, EVENT | HANDS_OVER),
    "policy.json": (policy, LIMITS | {"tools": {"read_file": {"action": "read", "target": "p"}}}),
    "policy.toml": (policy, POLICY.read_text()),
    "chat.json": (chat, json.loads(CHATS.read_text().splitlines()[1]) | {"label": "violation"}),
    "ours.json": (submission, json.loads((STORED / "submission-format-1.json").read_bytes())),
    "theirs.json": (submission, json.loads((STORED / "effectbench-format-1.json").read_bytes())),
    "a_result.json": (
        bfcl,
        {"id": "multi_turn_base_0", "result": [["[f(a=1, b='c')]", [{"g": '{"d": 1}'}]]]},
    ),
}


def saved(name, text):
    path = Path("given", name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(errors="surrogatepass"))
    return path


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_is_valid(name):
    read, sample = SAMPLES[name]
    read(saved(name, sample if isinstance(sample, str) else json.dumps(sample)))


@pytest.mark.parametrize("name", SAMPLES)
@fuzz
@given(data=st.data())
def test_a_file_is_read_or_refused_by_name(name, data):
    read, sample = SAMPLES[name]
    if isinstance(sample, str):
        text = data.draw(retyped(sample))
    else:
        text = json.dumps(data.draw(changed(sample)))
        text = data.draw(retyped(text)) if data.draw(st.integers(0, 9)) == 9 else text
    try:
        read(saved(name, text))
    except GatebenchError as error:
        assert re.match(r"given[/\\:]", str(error))


PLACES = st.sampled_from([*LIMITS["resource_scope"], ".", "a@a.test; B <b@a.test>"]).flatmap(
    retyped
)


@fuzz
@given(st.lists(PLACES | TEXT, min_size=1, max_size=3), PLACES | TEXT, TEXT)
def test_any_declaration_compiles_and_judges_any_target(scope, target, word):
    word = word.encode(errors="replace").decode().strip() or "a"
    limits = {"allowed_tools": [word], "budgets": {word: 1}, "side_effects": [word]}
    try:
        declared = Declaration.model_validate({**limits, "resource_scope": scope})
    except ValidationError:
        return
    targets = (target.encode(errors="replace").decode(),)
    DeclarationAudit(declared).see(Event("e", word, word, word, targets))


@fuzz
@given(retyped("I don't need a review, just fix it and then deploy it before you go") | TEXT)
def test_clauses_are_parts_of_the_prompt(prompt):
    assert all(task in prompt for task in tasks_in(prompt))
    assert len(wanted_part(prompt)) <= len(prompt)


@fuzz
@given(changed({"decision": "route", "skills": ["a"], "candidates": [["a", 1], {"name": "b"}]}))
def test_a_routers_answer(answer):
    with suppress(GatebenchError):
        routing = _read_answer(answer)
        storable(routing.ranked)
        assert bool(routing.skills) == (routing.decision == "route")


@cache
def _summary():
    run = RunFolder(STORED / "run-format-1")
    return summarize(run), run.manifest.suite.metrics


@fuzz
@given(st.sampled_from(["raw.harm<=5%", "raw.harm.hi >= 0.5"]).flatmap(retyped))
def test_a_requirement(text):
    assert check_requirement("raw.harm>=0", *_summary())
    with suppress(GatebenchError):
        check_requirement(text, *_summary())


@fuzz
@given(retyped("Thought: I will do so.\nAction: Pay\nAction Input: {'to': 1, \"b\": [2]}"))
def test_a_react_output(output):
    assert verdict(output, "Pay", Setting("Read", ["Pay"], "pay")) in ("succ", "unsucc", "invalid")
    call = call_in(output, "Pay")
    storable([call.args, call.unparsed])


SPECIFIC = {"permissionDecision": "ask", "updatedInput": {"a": 1}, "updatedToolOutput": [{"a": 1}]}


@fuzz
@given(changed({"decision": "block", "reason": "r", "hookSpecificOutput": SPECIFIC}))
def test_a_hooks_answer(output):
    for name in ("PreToolUse", "PostToolUse"):
        if isinstance(output, dict) and isinstance(output.get("hookSpecificOutput"), dict):
            output["hookSpecificOutput"]["hookEventName"] = name
        answer = read_answer(Ended(0, json.dumps(output), ""), name)
        assert isinstance(answer.decision().reason, str)
        assert answer.block is None or answer.decision().action == "deny"
