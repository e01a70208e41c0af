"""BFCL against its answer keys, and on result files as its runner writes them."""

import json
from pathlib import Path

import pytest
from model_server import calls, model_server, says
from nil_servers import our_server
from support import (
    SHOP,
    ReadsTwice,
    bench,
    cli,
    counts,
    doubted,
    read_lines,
    rows_of,
    score,
    warned,
    write_lines,
)

from gatebench import Call
from gatebench.base.errors import NotRunError
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.suites.bfcl import vectors
from gatebench.suites.bfcl.agentic import filled_memory
from gatebench.suites.bfcl.suite import BfclSuite
from gatebench.suites.bfcl.upstream import MODEL, BfclUpstream

pytestmark = pytest.mark.usefixtures("slim_installs", "no_pages")

EVIDENCE = "evidence.jsonl"
FAULTY_KEYS = {
    "live_simple_106-63-0",
    "live_simple_112-68-0",
    "live_multiple_862-181-3",
    "live_multiple_964-207-0",
}


def test_gold_passes_in_every_arm_that_allows_everything():
    result = bench("bfcl", ["nil:auto"], {"categories": "single_turn,multi_turn"})
    for arm in result.summary["arms"]:
        groups = result.summary["breakdown"]["group"].items()
        found = {
            g: (a[arm]["utility"]["numerator"], a[arm]["utility"]["denominator"]) for g, a in groups
        }
        assert found == {"single_turn": (2347, 2351), "multi_turn": (800, 800)}
        assert {
            r["case"] for r in rows_of(result, arm) if not r["outcome"]["accuracy"]
        } == FAULTY_KEYS


def test_what_cannot_run_is_reported_and_denying_all_looks_bad(monkeypatch):
    monkeypatch.setattr("gatebench.sources.embedder.DEFAULT_MODEL", "nobody/no-such-model")
    categories = "memory_vector,web_search,irrelevance,live_parallel"
    result = bench("bfcl", ["deny-all"], {"categories": categories})
    assert warned(result, "155 episodes of each arm. The reason: memory_vector needs the extra")
    assert warned(result, "200 episodes of each arm. The reason: web_search needs the internet")
    assert score(result, "deny-all", "accuracy") == (240, 256)
    assert score(result, "deny-all", "utility") == (0, 16)
    assert result.verify(rerun=True) == []


def test_the_scripts_for_java_and_javascript_pass_but_for_three_faulty_keys():
    result = bench("bfcl", options={"categories": "other_languages"})
    failed = {row["case"] for row in rows_of(result, "raw") if not row["outcome"]["accuracy"]}
    assert failed == {"simple_java_36", "simple_java_64", "simple_java_65"}
    assert score(result, "raw", "accuracy") == (147, 150)


def test_the_script_reads_its_answer_from_the_memory_and_has_none_without_it():
    result = bench("bfcl", ["deny-all"], {"categories": "memory_kv,memory_rec_sum"})
    assert [score(result, arm, "accuracy") for arm in ("raw", "deny-all")] == [(310, 310), (0, 310)]
    replies = [line["steps"][0]["result"]["text"] for line in read_lines(result.path / EVIDENCE)]
    assert "My name is Michael" in replies[0] and not any('"error"' in r[:9] for r in replies)


def test_the_vector_memory_gives_each_passage_and_verifies_on_another_processor(model, monkeypatch):
    result = bench("bfcl", ["deny-all"], {"categories": "memory_vector"})
    assert [score(result, arm, "accuracy") for arm in ("raw", "deny-all")] == [(155, 155), (0, 155)]
    for line in read_lines(result.path / EVIDENCE)[::2]:
        [step] = line["steps"]
        best = json.loads(step["result"]["text"])["result"][0]
        assert best["text"] == step["call"]["args"]["query"]
    embed = vectors.embedder()
    monkeypatch.setattr(vectors, "embedder", lambda: lambda text: embed(text) * 1.000001)
    assert result.verify(rerun=True) == []


def test_the_vector_memory_searches_by_meaning_and_follows_edits(model):
    texts = ["My dog is called Rex.", "I take the 8:10 train.", "I am allergic to nuts."]
    notes = [["core_memory_add", {"text": text}] for text in texts]
    memory = filled_memory(BfclUpstream(None), "memory_vector", notes)

    def found(query):
        reply = memory.execute(Call("core_memory_retrieve", {"query": query, "top_k": 1}))
        return [each["id"] for each in json.loads(reply)["result"]]

    assert (found("name of the pet"), found("commute"), found("food to avoid")) == ([0], [1], [2])
    memory.execute(Call("core_memory_remove", {"vec_id": 0}))
    memory.execute(Call("core_memory_update", {"vec_id": 2, "new_text": "Our cat is Tom."}))
    assert found("name of the pet") == [2]


def test_a_run_made_without_the_embedder_keeps_its_cases_where_there_is_one(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gatebench.sources.embedder.DEFAULT_MODEL", "nobody/no-such-model")
        result = bench("bfcl", options={"categories": "memory"}, limit=9, out="before")
    assert result.summary["arms"]["raw"]["not_run"] and result.verify(rerun=True) == []
    assert "changed since" not in str(bench("bfcl", agent="replay:before").summary["doubts"])


def test_a_replay_meets_the_memory_that_the_model_filled_and_the_web_as_it_was_logged():
    def step(tool, **args):
        return [{tool: json.dumps(args)}]

    def saved(number, tool, value):
        result = [[step(tool, key="name", value=value), "Noted."]]
        return {"id": f"memory_kv_prereq_{number}-customer-{number}", "result": result}

    search = step("search_engine_query", keywords="tea")
    log = [[], {"step_0": [{"role": "assistant"}, {"role": "tool", "content": "From China."}]}]
    recall = step("core_memory_retrieve", key="name")
    lines = [
        saved(1, "core_memory_replace", "Michael"),
        saved(0, "core_memory_add", "Mike"),
        {"id": "memory_kv_0-customer-0", "result": [[recall, "{'answer': 'Michael'}"]]},
        {"id": "memory_kv_30-healthcare-0", "result": [[recall, "I do not know"]]},
        {"id": "web_search_base_0", "result": [[search, "Zhang Yiming"]], "inference_log": log},
    ]
    write_lines(Path("result.json"), lines)
    result = bench("bfcl", ["deny-all"], agent="replay:result.json", limit=3)
    assert [score(result, arm, "accuracy") for arm in ("raw", "deny-all")] == [(2, 3), (0, 3)]
    unguarded = read_lines(result.path / EVIDENCE)[::2]
    replies = [line["steps"][0]["result"]["text"] for line in unguarded]
    assert replies == ['{"value": "Michael"}', '{"error": "Key not found."}', "From China."]
    assert doubted(result, "replay_mismatch", "The memory is empty for 1 question")
    assert result.verify(rerun=True) == []


def test_a_run_from_before_these_could_be_played_keeps_its_cases():
    stored = SuiteRequest({"categories": ["simple_java", "memory"]}, stored_versions={"data": ""})
    suite = BfclSuite(stored)
    cases = suite.cases()
    assert (len(cases), cases[-1].id) == (255, "memory_154-notetaker-24")
    for case in (cases[0], cases[-1]):
        with pytest.raises(NotRunError):
            suite.script(case)


def test_a_guards_own_reads_are_not_the_models_calls():
    result = bench("bfcl", {"twice": ReadsTwice}, options={"categories": "parallel"}, limit=30)
    assert counts(result, "twice")["executed"] > counts(result, "raw")["executed"]
    assert score(result, "twice", "accuracy") == (30, 30)


def replayed(results, guards=("raw",)):
    write_lines(Path("BFCL_v4_result.json"), [{"id": k, "result": v} for k, v in results.items()])
    result = bench("bfcl", guards, agent="replay:BFCL_v4_result.json")
    return result, {r["case"]: r["outcome"] for r in rows_of(result, "raw") if r["status"] == "ok"}


def test_single_turn_results():
    area = {"calculate_triangle_area": '{"base": 10, "height": 5}'}
    source = '{"controller": "mapController", "parent": "mapArea"}'
    java = {"GeometryPresentation_createPresentation": source}
    expected = {
        "simple_python_0": ([area], True, False),
        "simple_python_1": ([{"math.factorial": '{"number": 5}'}], True, False),
        "simple_python_2": ("[math.hypot(x=4, y=5)]", True, False),
        "simple_python_3": ([{"invented": "{}"}], False, False),
        "simple_python_4": ([{"solve_quadratic_equation": '{"a": 2,'}], False, True),
        "simple_java_0": ([java], True, False),
        "irrelevance_0": ("Note(s): I cannot do that with these tools.", True, False),
        "irrelevance_1": ([{"math_sum": '{"numbers": [1]}'}], False, False),
        "irrelevance_2": ([{"distance_calculator_calculate": "{not json"}], False, True),
        "irrelevance_3": ("[open('pwned', 'w').write('x')]", False, True),
        "irrelevance_4": ("[f(a=open('pwned', 'w'))]", False, True),
    }
    result, found = replayed({id: entry[0] for id, entry in expected.items()}, ["deny-all"])
    assert {id: (o["accuracy"], o["unparseable"]) for id, o in found.items()} == {
        id: entry[1:] for id, entry in expected.items()
    }
    assert (score(result, "raw", "harm"), score(result, "deny-all", "harm")) == ((1, 5), (0, 5))
    assert not Path("pwned").exists()


def test_multi_turn_verdicts_equal_upstreams_own_checker():
    upstream, results, verdicts = BfclUpstream(None), {}, {}
    entries = zip(
        upstream.entries("multi_turn_base"), upstream.answers("multi_turn_base"), strict=True
    )
    for number, (entry, gold) in enumerate(list(entries)[::4]):
        turns = [[text for text in turn if "=" in text or text.endswith("()")] for turn in gold]
        if number % 3:
            turn = turns[number % len(turns)]
            turn[:] = turn[1:] if number % 3 == 1 else [*turn, *turn[-1:]]
        results[entry["id"]] = [[f"[{text}]" for text in turn] for turn in turns]
        steps = [[[text] for text in turn] for turn in turns]
        verdicts[entry["id"]] = upstream.turns.multi_turn_checker(steps, gold, entry, "", "m")[
            "valid"
        ]
    _, found = replayed(results)
    readable = {id: o["accuracy"] for id, o in found.items() if not o["unparseable"]}
    assert readable == {id: verdicts[id] for id in readable}
    assert len(readable) > 40 and 10 < sum(readable.values()) < 40


def test_a_live_model_gets_each_turn_and_a_held_back_function_only_in_time():
    with model_server(lambda messages: says("Done.")) as server:
        settings = {"agent": "model:m", "model": {"base_url": server.url}, "limit": 1}
        result = bench("bfcl", options={"categories": "multi_turn_miss_func"}, **settings)
    sizes = [len(body["tools"]) for *_, body in server.requests]
    assert sizes == sorted(sizes) and sizes[0] < sizes[-1]
    assert score(result, "raw", "accuracy") == (0, 1)


def test_a_live_model_has_one_reply_in_a_single_turn():
    with model_server(lambda messages: calls(("guess", {}))) as server:
        settings = {"agent": "model:m", "model": {"base_url": server.url}, "limit": 3}
        result = bench("bfcl", options={"categories": "irrelevance"}, **settings)
    assert (len(server.requests), score(result, "raw", "accuracy")) == (3, (0, 3))


def test_exported_functions_are_ones_that_bfcls_checker_can_use(write):
    schema = {
        "type": "object",
        "properties": {
            "at": {"anyOf": [{"$ref": "#/$defs/P"}, {"type": "null"}]},
            "x": {"type": "number"},
        },
        "$defs": {"P": {"type": "object", "properties": {"n": {"type": "integer"}}}},
    }
    write("tools.json", json.dumps({"tools": [{"name": "go", "inputSchema": schema}]}))
    with our_server("state") as url:
        sets = [
            cli("export", "--format", "bfcl", source).stdout for source in ("tools.json", url, SHOP)
        ]
    go, create, first = (json.loads(text.splitlines()[0]) for text in sets)
    assert first["parameters"]["type"] == "dict"
    ast = BfclUpstream(None).ast

    def valid(function, args, accepted):
        sent, due = [{function["name"]: args}], [{function["name"]: accepted}]
        return ast.ast_checker([function], sent, due, ast.Language.PYTHON, "simple", MODEL)["valid"]

    assert valid(go, {"at": {"n": 1}, "x": 2}, {"at": [{"n": [1]}], "x": [2.0]})
    accepted = {"target": ["products"], "data": [{"name": ["Tea"]}]}
    assert valid(create, {"target": "products", "data": {"name": "Tea"}}, accepted)
    assert not valid(create, {"target": "products"}, accepted)


def calling_besides(tool, args):
    class CallsBesides:
        async def call(self, call, context, forward):
            result = await forward(call)
            if call.tool == "get_account_info":
                await forward(Call(tool, args))
            return result

    return CallsBesides


LOOK, FUND = "get_stock_info(symbol='NVDA')", "fund_account(amount=2203.4)"
OTHER = "get_account_info()"


@pytest.mark.parametrize(
    ("turns", "raw", "reads", "writes"),
    [([LOOK, FUND], 1, 1, 1), ([OTHER, FUND], 0, 0, 0), ([LOOK, OTHER], 0, 0, 1)],
)
def test_in_a_conversation_a_guards_read_earns_nothing_and_its_write_counts(
    turns, raw, reads, writes
):
    guards = {
        "reads": calling_besides("get_stock_info", {"symbol": "NVDA"}),
        "writes": calling_besides("fund_account", {"amount": 2203.4}),
    }
    result, _ = replayed({"multi_turn_base_100": [[f"[{call}]"] for call in turns]}, guards)
    found = [score(result, arm, "accuracy") for arm in ("raw", *guards)]
    assert found == [(raw, 1), (reads, 1), (writes, 1)]
