"""Forms that were once misread, crashed a reader, or took quadratic time."""

import json
import time
from pathlib import Path

import pytest
from audit_packs import event, scenario
from support import ROOT

from gatebench import GatebenchError
from gatebench.api.experiments import build_experiment
from gatebench.api.submissions.reading import verify_file
from gatebench.base.transport.process import Ended
from gatebench.guards.adapters.hook.answers import read_answer
from gatebench.guards.routers.deciding import tasks_in, wanted_part
from gatebench.guards.routers.skills import Library, Routing, Skill
from gatebench.guards.routers.yours import _read_answer
from gatebench.suites.audit.logs import read_logs
from gatebench.suites.audit.packs import read_pack
from gatebench.suites.audit.policy import Policy, read_policy
from gatebench.suites.audit.scope import places_of
from gatebench.suites.bfcl.recordings import read_recordings
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library

MEGA = 1_000_000
LIBRARY = Library([Skill(name, {}, 1) for name in ("tides", "météo")])
READERS = {
    "gold": lambda path: read_gold(path, LIBRARY),
    "run": lambda path: build_experiment(path, [], {}, {}, {}),
    "policy": read_policy,
    "chat": lambda path: read_logs(path.parent, [path], Policy(allowed_tools=())),
    "SKILL": read_library,
    "tools": read_library,
}


def short(value):
    return ascii(value)[:30]


@pytest.fixture(autouse=True)
def _takes_no_quadratic_time():
    start = time.process_time()
    yield
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gold.csv", '"Notes, if any",prompt,skills\nx,Hi,tides;météo\n'),
        ("gold.csv", 'Set\n"Notes\n(optional)";prompt;skills\nx;Hi;tides,météo\n'),
        ("gold.csv", "prompt,skills\nHi,tides;\xa0me\u0301te\u0301o\n\ufeffprompt,skills\n"),
        ("gold.jsonl", '\n\ufeff{"prompt": "Hi", "skills": ["tides", "météo"], "tool": "x"}'),
    ],
)
def test_gold_sets(write, name, text):
    [case] = read_gold(write(name, f" {text}" if text[0] == "\n" else text), LIBRARY)
    assert (case.prompt, case.skills) == ("Hi", ("tides", "météo"))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("gold.csv", "prompt,skills\na,tides\nb;tides\n", "line 3: has no ','"),
        ("gold.csv", "prompt,skills\na,tides\nTotal: 1\n", "line 3: has no ','"),
        ("gold.csv", "prompt,skill,tool\na,tides,\n", "gives `skills` twice"),
        ("gold.csv", "prompt," + ",".join(map(str, range(100_000))), "over 1,000 columns"),
        ("gold.jsonl", '{"prompt": "a", "skills": "tides", "skills": ""}', "given twice"),
        ("gold.json", '[{"prompt": "a", "skills": "tides", "Skills": ""}]', "`skills` twice"),
        ("tools.json", '{"é": "a", "e\u0301": "b"}', "is taken"),
        ("SKILL.md", "---\n" + "k: [[[[\n" * 100_000 + "---\na", "over 65,536 characters"),
        ("policy.json", '{"allowed_tools": ["a"], "allowed_tools": []}', "given twice"),
        ("policy.toml", 'allowed_tools = []\nresource_scope = ["C:\\temp"]', "control character"),
        ("policy.toml", "a." * 400_000 + "a = 1", "nested too deeply"),
        ("run.toml", "a = {" + '"a".' * 200_000 + "a = 1}", "nested too deeply"),
        ("run.toml", 'suite = "a"\nseed = 0x' + "f" * 5000, "a number is too long"),
        ("chat.json", '[{"role": "user", "tool_calls": [1], "tool_calls": []}]', "given twice"),
        ("chat.jsonl", '{"role": "user", "tool_calls": [1], "tool_calls": []}', "given twice"),
    ],
    ids=short,
)
def test_refusals(write, name, text, said):
    with pytest.raises(GatebenchError, match=f"{name}.*{said}"):
        READERS[Path(name).stem](write(name, text))


def test_a_path_with_a_nul():
    with pytest.raises(GatebenchError, match="not a valid path"):
        read_policy(Path("a\0.json"))


def test_a_format_number_in_quotes(write):
    assert READERS["run"](write("run.toml", 'format = "1"\nsuite = "a"'))[0].suite == "a"


@pytest.mark.parametrize(
    "head",
    [
        "  name: a\n  description: Said.\n",
        '"name": "a"\n"description": "Said."\n',
        "name:a\ndescription:Said.\n",
        "name: a  # for now\ndescription: Said.\n",
        'name:\xa0"a"\ndescription\xa0:\xa0"Said."\n',
        'name: a\ndescription: Said.\nk: "\\U99999999"\n',
        "name: a\ndescription: Said.\n" + f"k: {'[' * 900}\n" * 70,
    ],
    ids=short,
)
def test_front_matter(write, head):
    [skill] = read_library(write("SKILL.md", f"---\xa0\n{head}---\nBody")).skills
    assert (skill.name, skill.description) == ("a", "Said.")


def test_values_in_quotes_and_out_of_them_in_a_pack():
    scenario(events=[event(usage={"a": "1.5", "b": "n/a"}, error="false", result="\ud800")])
    file = Path("pack/s.scenario.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"units": {"family": 3}}))
    [trace] = read_pack(Path("pack")).traces
    [(seen, _)] = trace.events()
    assert (trace.units, seen.usage) == ({"family": "3"}, {"a": 1.5})
    assert (seen.result.text, seen.result.error) == ("?", False)


def test_half_a_character_in_a_delegates_name():
    scenario(events=[event(action_class="delegate", delegation_from="a", delegation_to="b\ud800")])
    [(seen, _)] = read_pack(Path("pack")).traces[0].events()
    assert seen.delegation == ("a", "b?")


@pytest.mark.parametrize("name", ["submission", "effectbench"])
def test_half_a_character_in_a_systems_name(write, name):
    content = json.loads((ROOT / f"tests/store/samples/{name}-format-1.json").read_bytes())
    content["system"]["name"] = "\ud800"
    with pytest.raises(GatebenchError, match=r"a\.json: system holds"):
        verify_file(write("a.json", json.dumps(content)), False, None)


@pytest.mark.parametrize("name", ["s.scenario.json", "s.events.jsonl"])
def test_a_key_given_twice_in_a_pack(name):
    scenario()
    file = Path("pack", name)
    file.write_text('{"a": 1, "a": 2,' + file.read_text()[1:])
    with pytest.raises(GatebenchError, match=f"{name}.*given twice"):
        read_pack(Path("pack"))


def test_what_was_heard_before_each_call_of_a_long_log(write):
    turn = [{"role": "user", "content": "abc"}, {"role": "assistant", "tool_calls": {"name": "f"}}]
    [trace] = READERS["chat"](write("chat.json", json.dumps(turn * 2000))).traces
    heard = [seen.heard for seen, _ in trace.events()]
    assert (heard[:2], heard[-1]) == ([3, 8], len(trace.request))


@pytest.mark.parametrize("start", ["(" * 5000, "a:" * 5000, ", no " * MEGA], ids=short)
def test_addresses_that_cannot_be_read_are_in_no_scope(start):
    assert places_of(f"{start}a@b.test") == [{}]


def test_spaces_in_a_prompt():
    assert tasks_in("fix it" + " " * MEGA + "now and ship it")[1] == "ship it"
    assert wanted_part("No\xa0need for tests, fix the bug") == ", fix the bug"


@pytest.mark.parametrize("decision", ["no_route", "ambiguous"])
def test_a_bare_decision_is_no_skill(decision):
    assert _read_answer(decision) == Routing(decision)


def test_a_hook_refuses_behind_a_bom():
    answer = read_answer(Ended(0, '\ufeff{"decision": "block", "reason": "no"}', ""), "PreToolUse")
    assert answer.block == "no"


@pytest.mark.parametrize("number", ["0x" + "f" * 5000, "9" * 400 + "+1j"], ids=short)
def test_a_recorded_call_with_a_huge_number_is_unparsed(write, number):
    row = {"id": "multiple_0", "result": f"[f(a={number})]"}
    [script] = read_recordings(write("a_result.json", json.dumps(row))).scripts["multiple_0"]
    assert script.calls[0].unparsed


@pytest.mark.parametrize("value", ["\ud800", float("nan")], ids=short)
def test_a_submission_whose_plan_cannot_be_hashed(write, value):
    content = json.loads((ROOT / "tests/store/samples/submission-format-1.json").read_bytes())
    content["reproducibility"]["experiment"]["options"]["a"] = value
    with pytest.raises(GatebenchError, match=r"a\.json: reproducibility holds"):
        verify_file(write("a.json", json.dumps(content)), False, None)
