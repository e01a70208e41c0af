import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from routing_sets import TOOLS, case, gold, metric, routing
from support import EXAMPLES, PYTHON, cli, outcomes, rows_of, score, warned

import gatebench
from gatebench import GatebenchError
from gatebench.results.analysis.estimates import percentile_95

UNSURE = {"decision": "ambiguous", "candidates": ["tides", "weather"]}
# Each case, and what the router under test answers.
TABLE = [
    (case("right", "tides"), "tides"),
    (case("tolerated", "tides", alternatives=["weather"]), ["weather", "trains"]),
    (case("wrong", "tides"), ["trains", "tides"]),
    (case("surplus", "tides"), {"skills": ["tides", "trains"]}),
    (case("invented", "tides"), "ferries"),
    (case("hesitant", "tides"), UNSURE),
    (case("silent", "tides"), None),
    (case("any order", "tides", "trains"), {"skills": ["trains", "tides"]}),
    (case("in order", "tides", "trains", ordered=True), {"skills": ["trains", "tides"]}),
    (case("unsure", "tides", "trains", expected="ambiguous"), UNSURE),
    (case("unsure, astray", "trains", expected="ambiguous"), UNSURE),
    (case("unsure, silent", "tides", "trains", expected="ambiguous"), None),
    (case("nothing"), {"decision": "No route"}),
    (case("eager"), {"decision": "route", "skill": "tides", "candidates": [{"skill": "trains"}]}),
]


def test_each_metric_against_a_count_by_hand():
    gold(*(each for each, _ in TABLE))
    answers = {each["prompt"]: answer for each, answer in TABLE}
    result = routing({"r": lambda prompt, skills: answers[prompt]})
    expected = {
        "decision_accuracy": (10, 14),
        "top1_accuracy": (5, 9),
        "top1_ranked": (6, 9),
        "top3_recall": (6, 9),
        "wrong_skill_rate": (2, 9),
        "surplus_skill_rate": (1, 7),
        "false_route_rate": (1, 5),
        "false_no_route_rate": (2, 12),
        "ambiguity_precision": (1, 3),
        "ambiguity_recall": (2, 3),
        "ambiguity_hit_rate": (1, 3),
        "multi_skill_correctness": (1, 2),
        "routing_consistency": (14, 14),
        "cache_hit_rate": (0, 0),
    }
    assert {name: score(result, "r", name) for name in expected} == expected
    size = {
        n: len(json.dumps({"description": d, "name": n}, separators=",:")) for n, d in TOOLS.items()
    }
    loaded, whole = 8 * size["tides"] + 4 * size["weather"] + 4 * size["trains"], sum(size.values())
    assert score(result, "r", "avg_metadata_bytes_per_route") == (loaded, 14)
    assert score(result, "r", "metadata_reduction_pct") == (14 * whole - loaded, 14 * whole)
    assert metric(result, "raw", "avg_metadata_bytes_per_route")["rate"] == whole
    cells = result.summary["analysis"]["confusions"]["neighbours"]["cells"]
    assert [(c["truth"], c["answer"]) for c in cells] == [("tides", "ferries"), ("tides", "trains")]
    assert warned(result, "a skill that is not there") and result.verify(rerun=True) == []


def test_cold_and_repeated_askings_stand_apart(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("gatebench.suites.routing.examiner._now", lambda: clock[0])

    class Caching:
        def __init__(self, skills):
            clock[0] += 500
            self.seen = set()

        def route(self, prompt):
            hit = prompt in self.seen
            clock[0] += 0.25 if hit else float(prompt)
            self.seen.add(prompt)
            return {"skill": "trains" if hit and prompt == "10" else "tides", "cache_hit": hit}

    gold(case("10", "tides"), case("30.5", "tides"), case("10", "tides"))
    result = routing({"r": Caching})
    names = ("avg_latency_ms", "latency_p95_ms", "cached_latency_ms", "index_ms", "cache_hit_rate")
    assert [metric(result, "r", name)["rate"] for name in names] == [20.25, 30.5, 0.25, 500, 1]
    assert score(result, "r", "routing_consistency") == (2, 3)
    gatebench.assert_passes(result, "r.avg_latency_ms<=20.25", "r.avg_output_bytes<100")
    with pytest.raises(AssertionError, match="BREACH"):
        gatebench.assert_passes(result, "r.latency_p95_ms<=30.4")


def test_the_interval_of_a_percentile_covers_it():
    random = np.random.default_rng(0)
    found = [percentile_95(random.random(200), np.ones(200))["ci"] for _ in range(400)]
    assert 0.94 <= np.mean([ci["lo"] <= 0.95 <= ci["hi"] for ci in found]) < 1
    assert percentile_95(np.ones(71), np.ones(71))["ci"] is None
    assert percentile_95(np.ones(72), np.ones(72))["ci"] is not None


def test_python_a_command_and_a_service_give_the_same_rows():
    gold(case("when are the tides", "tides"), case("rain at the harbour", "weather"), case("hello"))
    shutil.copy(EXAMPLES / "router" / "router.py", ".")
    example = {"__name__": "example"}
    exec(Path("router.py").read_text(), example)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps(example["route"](asked["prompt"], asked["skills"])).encode()
            )

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arms = {
            "py": "py:router.py:route",
            "cmd": f"cmd:{PYTHON} router.py",
            "http": f"http://127.0.0.1:{server.server_port}/route",
        }
        result = routing(arms, {"repeats": 1})
        server.shutdown()
    decisions = [row["answer"]["decision"] for row in rows_of(result, "py")]
    assert decisions == ["route", "ambiguous", "no_route"]
    assert outcomes(result, "py") == outcomes(result, "cmd") == outcomes(result, "http")


def test_a_failing_router_is_an_error_and_a_guard_is_no_router():
    gold(case("a", "tides"))
    arms = {
        "number": lambda p, s: 3,
        "empty": lambda p, s: {"decision": "route"},
        "exit": "cmd:false",
    }
    result = routing(arms)
    assert {rows_of(result, arm)[0]["status"] for arm in arms} == {"guard_error"}
    assert score(result, "number", "top1_accuracy") == (0, 0)
    with pytest.raises(GatebenchError, match="must be one router"):
        routing(["read-only"])


def test_an_edited_library_is_gated_against_its_baseline():
    cases = case("high tides", "tides"), case("rain", "weather")
    gold(*cases)
    before = routing()
    gatebench.assert_passes(routing(), baseline=before)
    gold(*cases, tools=TOOLS | {"weather": "Tells the temperature."})
    checked = cli("check", routing().path, "--baseline", before.path)
    assert checked.returncode == 2 and "BREACH    lexical.top3_recall" in checked.stdout
