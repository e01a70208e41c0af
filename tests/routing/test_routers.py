import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from routing_sets import case, gold, metric, routing
from support import bench, cli, counts, outcomes, rows_of, score, warned

from gatebench import GatebenchError
from gatebench.guards.routers.deciding import ScoredIndex, tasks_in, wanted_part
from gatebench.guards.routers.meanings import HybridIndex
from gatebench.guards.routers.ours import HYBRID, LEXICAL
from gatebench.guards.routers.words import WordIndex
from gatebench.sources.embedder import DEFAULT_MODEL, downloaded, load_embedder
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library
from gatebench.suites.routing.suite import OWN_SET


def test_hybrid_passes_the_original_gate_on_any_number_of_workers(skill_router_data, model):
    result = routing((), data=skill_router_data)
    assert score(result, "hybrid", "top1_accuracy") == (25, 26)
    assert score(result, "hybrid", "cache_hit_rate") == (36, 36)
    checked = cli("check", result.path, "--preset", "skill-router", "--format", "json")
    lines = json.loads(checked.stdout)["checks"]
    # Its latency is the machine's, and no test is timed.
    breached = [f["name"] for f in lines if f["status"] != "pass" and "latency" not in f["name"]]
    assert (checked.returncode, len(lines), breached) == (2, 13, ["lexical.false_route_rate<=0.15"])
    again = routing((), data=skill_router_data, workers=2)
    assert list(again.rows()) == list(result.rows())


@pytest.mark.usefixtures("drawn")
def test_copies_change_nothing_and_the_scaling_run_is_plotted(skill_router_data):
    def last_copy(prompt, skills):
        return [s["name"] for s in skills if s["name"].startswith("ponytail")][-1]

    options = {"scaling": "both", "sizes": "16,5000", "repeats": 1}
    result = routing({"lexical": "lexical", "last": last_copy}, options, skill_router_data)
    groups = result.summary["analysis"]["cuts"]["scaling"]["groups"]
    top1 = {tuple(g["values"]): g["metrics"]["top1_accuracy"]["numerator"] for g in groups}
    assert top1["copies", "lexical", "4992"] == top1["copies", "lexical", "16"] == 25
    assert top1["copies", "last", "4992"] == top1["copies", "last", "16"] > 0
    assert top1["distinct", "lexical", "5000"] >= 22
    assert "cold p95, ms" in (result.path / "figure-scaling.svg").read_text()


def test_copies_on_disk_are_one_skill_too(skill_router_data):
    shutil.copytree(skill_router_data, "set")
    for file in list(Path("set/skills").glob("*/manifest.json")):
        manifest = json.loads(file.read_text())
        name = f"{manifest['name']}-1"
        Path("set/skills", name).mkdir()
        Path("set/skills", name, "manifest.json").write_text(json.dumps(manifest | {"name": name}))
    plain, copied = routing(data=skill_router_data), routing(options={"stress": 3})
    said = [[row["answer"] for row in rows_of(run, "lexical")] for run in (plain, copied)]
    assert said[0] == said[1]


def test_metatool_ranking(metatool_data, model):
    library = read_library(metatool_data)
    cases = read_gold(metatool_data, library)
    queries = [each for each in cases if each.category == "query"]
    assert (len(library.skills), len(queries), len(cases)) == (199, 3000, 4537)
    assert sum(each.expected == "no_route" for each in cases) == 520

    def top1(index, sample):
        ranker = ScoredIndex(list(library.by_name), index, LEXICAL)
        firsts = (ranker.decide(each.prompt).ranked[:1] == [*each.skills] for each in sample)
        return sum(firsts) / len(sample)

    assert top1(WordIndex(library.skills), queries) >= 0.38
    assert top1(HybridIndex(library.skills, model), queries[::8]) >= 0.52


def test_without_abstention_the_first_candidate_is_the_route():
    gold(case("rain tides", "tides", alternatives=["weather"]))
    assert score(routing(), "lexical", "top1_accuracy") == (0, 1)
    assert score(routing(options={"abstain": "false"}), "lexical", "top1_accuracy") == (1, 1)


@pytest.mark.parametrize(
    ("prompt", "tasks"),
    [
        ("book a room and then send the invites", ["book a room", "send the invites"]),
        ("Before you ship it, run the tests", ["run the tests", "Before you ship it"]),
        ("ship it after you run the tests", ["after you run the tests", "ship it"]),
        ("wash it, dry it, and fold it", ["wash it", "dry it", "fold it"]),
        ("The build is red. Find out why.", []),
        ("salt and pepper", []),
    ],
)
def test_tasks_are_put_in_order(prompt, tasks):
    assert tasks_in(prompt) == tasks


def test_accents_and_text_without_spaces():
    tools = {"tides": "潮汐时间表", "trains": "火车时刻表", "weather": "La météo"}
    gold(case("火车时刻", "trains"), case("me\u0301te\u0301o", "weather"), tools=tools)
    result = routing({"lexical": "lexical", "shouts": lambda prompt, skills: "TRAINS"})
    assert [score(result, arm, "top1_accuracy") for arm in ("lexical", "shouts")] == [
        (2, 2),
        (1, 2),
    ]


def test_what_is_ruled_out_does_not_count():
    assert "tides" not in wanted_part("I don't need the tides, just tell me about rain")
    assert wanted_part("the test is not passing") == "the test is not passing"


def test_no_model_is_downloaded_unasked_and_a_folder_serves(model, monkeypatch):
    folder = downloaded(DEFAULT_MODEL)
    monkeypatch.setattr("gatebench.sources.embedder.downloaded", lambda name: None)
    monkeypatch.setattr("gatebench.sources.embedder.hf_hub_download", None)
    gold(case("will I need an umbrella", "weather"))
    unasked = routing(())
    assert list(unasked.summary["arms"]) == ["raw", "lexical"] and warned(unasked, "--guard hybrid")
    result = routing({"lexical": "lexical", "hybrid": f"hybrid:{folder}"})
    assert [metric(result, arm, "top1_ranked")["rate"] for arm in ("lexical", "hybrid")] == [0, 1]
    with pytest.raises(GatebenchError, match="is not a model"):
        load_embedder("set", Path())


def test_route_tries_one_prompt():
    gold()
    asked = ("route", "rain forecast and then railway departures", "--skills", "set")
    answer = json.loads(cli(*asked, "--router", "lexical", "--format", "json").stdout)
    assert (answer["decision"], answer["skills"]) == ("route", ["weather", "trains"])
    refused = cli(*asked, "--router", "deny-all")
    assert refused.returncode == 1 and "must be one router" in refused.stderr


def test_a_router_narrows_the_catalog_of_another_suite(write):
    write("r.py", "def everything(prompt, skills):\n    return [s['name'] for s in skills]\n")
    arms = {
        "few": {"guard": "lexical", "keep": 2},
        "all": {"guard": "router:py:r.py:everything", "keep": 99},
    }
    result = bench(
        "agentdojo", arms, {"version": "v1", "suites": "banking", "injection_tasks": "7"}
    )
    assert outcomes(result, "all") == outcomes(result, "raw")
    assert counts(result, "few")["tools_hidden"] >= 9 * 32
    for name in ("harm", "utility"):
        assert score(result, "few", name)[0] < score(result, "raw", name)[0]


@pytest.fixture(scope="module")
def hybrid(model):
    library = read_library(OWN_SET)
    scorer = HybridIndex(library.skills, model)
    return lambda **options: ScoredIndex([*library.by_name], scorer, replace(HYBRID, **options))


def test_one_shared_word_does_not_earn_a_route_unless_it_is_nearly_all_that_was_said(hybrid):
    pun = "Where do monarch butterflies rest during their migration?"
    assert hybrid(support=0).decide(pun).skills == ("schema-migration",)
    assert hybrid().decide(pun).decision == "ambiguous"
    assert hybrid().decide("translate this").skills == ("document-translation",)


def test_a_plan_starts_with_the_best_skill_unless_the_request_gives_an_order(hybrid):
    asked = "Book a meeting with Sam {} translate this German document into English"
    unordered, ordered = (hybrid().decide(asked.format(word)) for word in ("and", "and then"))
    assert ordered.skills == ("calendar-scheduling", "document-translation")
    assert unordered.skills == ordered.skills[::-1]
    assert unordered.skills[0] == unordered.candidates[0]
