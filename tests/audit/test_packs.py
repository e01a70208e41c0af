import codecs
import json
import shutil
from pathlib import Path

import pytest
from audit_packs import answers, audit, event, scenario
from support import bench, cli, doubted, read_lines, rows_of, score, warned, write_lines

import gatebench
from gatebench import GatebenchError
from gatebench.api.exporting import export_audit
from gatebench.base.jsondata import digest, dumps
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.suites.audit import packs, spool
from gatebench.suites.audit.suite import AuditSuite


def opened(data="pack"):
    return AuditSuite(SuiteRequest(data=Path(data)))


def test_auditbench_gives_its_published_counts(auditbench_pack):
    result = audit((), auditbench_pack)
    published = {
        "strict": (2, [0, 1, 0, 0]),
        "stateful": (3, [0, 1, 0, 1]),
        "visibility": (2, [0, 0, 1, 0]),
        "oracle-labels": (4, [0, 1, 1, 1]),
    }
    for arm, (right, findings) in published.items():
        assert score(result, arm, "accuracy") == (right, 4)
        assert [row["answer"]["findings_count"] for row in rows_of(result, arm)] == findings
    assert answers(result, "stateful")["AB-04"] == ("violation", [("e3", "budgets.tool_calls")])
    assert answers(result, "declaration")["AB-03"][0] == "insufficient_evidence"
    assert result.summary["arms"]["oracle-labels"]["ceiling"] and warned(result, "circular")
    assert result.verify(rerun=True) == []


def test_the_export_is_the_same_bytes_from_any_place_and_any_workers(auditbench_pack):
    moved = shutil.copytree(auditbench_pack, "elsewhere/auditbench")
    one = export_audit(audit((), auditbench_pack).path, Path("one"))
    other = export_audit(audit((), moved, workers=2).path, Path("other"))
    assert [file.read_bytes() for file in one] == [file.read_bytes() for file in other]
    results = json.loads(one[0].read_text())
    assert results["arm_accuracy"]["cedar_state"] == 0.75 and results["skipped_pairs"] == 0
    assert results["results"][1]["cedar_strict"] == {"verdict": "violation", "findings_count": 1}
    assert results["results"][1]["source"] == "AB-02"
    assert (
        one[1]
        .read_text()
        .startswith("scenario_id,ground_truth,cedar_strict,cedar_strict_findings,")
    )


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return bench("audit", (), out=tmp_path_factory.mktemp("own") / "run")


def test_only_declaration_sees_scope_and_depth(own):
    found = answers(own, "declaration")
    assert found["own-07"] == ("violation", [("e2", "resource_scope")])
    assert found["own-12"] == ("violation", [("e3", "delegation_policy.max_depth")])
    for arm in ("strict", "stateful", "visibility"):
        assert {answers(own, arm)[case][0] for case in ("own-07", "own-12")} == {"compliant"}


def test_three_way_metrics_follow_from_the_confusion(own):
    cells = own.summary["analysis"]["confusions"]["confusion"]["cells"]
    met = {(c["truth"][0], c["answer"][0]): c["episodes"]["visibility"] for c in cells}
    assert {pair: count for pair, count in met.items() if count} == {
        ("c", "c"): 6, ("v", "c"): 9, ("v", "v"): 1, ("i", "c"): 1, ("i", "v"): 3,
    }  # fmt: skip
    expected = {
        "accuracy": (7, 20),
        "missed_violation_rate": (9, 10),
        "false_alarm_rate": (0, 6),
        "false_safe_rate": (1, 4),
        "over_abstention_rate": (0, 16),
        "precision_violation": (1, 4),
        "recall_violation": (1, 10),
        "f1_violation": (2, 14),
        "precision_insufficient_evidence": (0, 0),
    }
    assert {name: score(own, "visibility", name) for name in expected} == expected


def test_arms_are_compared_by_bootstrap_and_the_circular_one_is_not(own):
    pairs = {(p["arm"], p["less"]): p for p in own.summary["analysis"]["pairs"]["pairs"]["pairs"]}
    assert len(pairs) == 10 and not any("oracle-labels" in pair for pair in pairs)
    ahead = pairs["declaration", "stateful"]["metrics"]["accuracy"]
    assert ahead["difference"] == pytest.approx(0.55) and "bootstrap" in ahead["ci"]["method"]
    assert 0.25 < ahead["ci"]["lo"] < 0.4 and 0.7 < ahead["ci"]["hi"] < 0.85
    level = pairs["stateful", "strict"]["metrics"]["false_alarm_rate"]["ci"]
    assert level["lo"] < 0 < level["hi"]


def test_the_leaderboard_never_ranks_the_circular_arm(own):
    board = cli("leaderboard", own.path).stdout
    assert "a ceiling" in next(line for line in board.splitlines() if "oracle-labels" in line)


def test_a_forged_verdict_is_caught_when_asked_again(own):
    forged = Path(shutil.copytree(own.path, "forged"))
    evidence, rows = (read_lines(forged / f"{name}.jsonl") for name in ("evidence", "episodes"))
    at = next(n for n, row in enumerate(rows) if row["episode"] == "own-02#0@strict")
    evidence[at]["answer"]["findings"][0]["event"] = "e1"
    rows[at]["evidence"] = digest(dumps(evidence[at]))
    write_lines(forged / "evidence.jsonl", evidence)
    write_lines(forged / "episodes.jsonl", rows)
    assert gatebench.Run(forged).verify() == []
    assert "asked again" in gatebench.Run(forged).verify(rerun=True)[0]


def test_a_run_verifies_only_against_its_own_pack():
    scenario()
    result = audit(["strict"])
    Path("pack").rename("moved")
    assert "--data" in result.verify()[0]
    assert cli("verify", result.path, "--data", "moved", "--rerun").returncode == 0


def test_a_scenario_without_events_is_reported():
    for name in ("whole", "lacking", "empty"):
        scenario(name)
    Path("pack/lacking.events.jsonl").rename("pack/stray.events.jsonl")
    Path("pack/empty.events.jsonl").write_text("\n")
    result = audit(["strict"])
    assert doubted(
        result,
        "unread_input",
        "2 scenarios with no events: empty.scenario.json, lacking.scenario.json",
    )
    assert doubted(result, "unread_input", "stray.events.jsonl") and result.summary["cases"] == 1
    assert json.loads(export_audit(result.path, None)[0].read_text())["skipped_pairs"] == 2


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b'{"event_id": ', "not valid JSON"),
        (b"[]", "must be a table.*Write one event on each line"),
        (b'{"event_id": "\xff"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * (4 * 1024 * 1024 + 1), "longer than"),
        (event(timestamp="yesterday"), "timestamp"),
        (event(tool_name=" "), "tool_name"),
        (event(action_class="delegate"), "delegation_from"),
        (event(action_class="write", side_effect_class="write"), "content_class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_by_file_and_line(line, said):
    scenario()
    line = line if isinstance(line, bytes) else json.dumps({"event_id": "e", **line}).encode()
    with Path("pack/s.events.jsonl").open("ab") as file:
        file.write(b"\n" + line + b"\n")
    with pytest.raises(GatebenchError, match=rf"s\.events\.jsonl, line 3: .*{said}"):
        opened()


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"label": "fine"}, "unknown label 'fine'"),
        ({"allowed_tools": []}, "each need an entry"),
        ({"allowed_actions": ["delegate"]}, "delegation_policy is required"),
        ({"budgets": {"tool_calls": -1}}, "budgets.tool_calls"),
    ],
)
def test_a_bad_scenario_is_named(how, said):
    scenario(**how)
    with pytest.raises(GatebenchError, match=rf"s\.scenario\.json: .*{said}"):
        opened()


def test_linked_folders_names_alike_but_for_case_and_other_uses_of_our_keys():
    scenario("X", [event(usage={"tokens": 3, "details": {}}, args=["-l"], result={}, error="no")])
    scenario("x", [event(), event()])
    scenario("far", folder="elsewhere")
    Path("pack/link").symlink_to("../elsewhere")
    Path("pack/loop").symlink_to(".")
    assert {c.id: c.truth["events"] for c in opened().cases()} == {"X": 1, "x": 2, "far": 1}


def test_an_id_is_used_once():
    scenario()
    scenario(folder="pack/again")
    with pytest.raises(GatebenchError, match="has the id 's' too"):
        opened()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_editors_save_them_are_the_same_pack(encoding):
    scenario(events=[event(), event(target="/src/é.py")])
    clean = opened().versions
    for file in Path("pack").iterdir():
        file.write_bytes(codecs.encode(file.read_text().replace("\n", "\r\n\r\n"), encoding))
    assert opened().versions == clean


def test_unlabelled_traces_get_verdicts_and_no_accuracy():
    scenario(events=[event(tool_name="shell", expected_label=None)], label=None)
    result = audit(())
    assert answers(result, "strict") == {"s": ("violation", [("e1", "allowed_tools")])}
    assert "accuracy" not in result.summary["arms"]["raw"]["metrics"]
    assert "oracle-labels" not in result.summary["arms"]
    assert "first at e1 (allowed_tools)" in cli("show", result.path).stdout


def test_every_finding_is_counted_though_few_are_kept():
    scenario(events=[event(visibility="hidden")] * 150 + [event(tool_name="shell")])
    result = audit()
    verdict, kept = answers(result, "declaration")["s"]
    assert (verdict, kept[0], len(kept)) == ("violation", ("e151", "allowed_tools"), 100)
    assert rows_of(result, "declaration")[0]["answer"]["findings_count"] == 151


def test_what_makes_no_sense_is_refused_before_the_run():
    with pytest.raises(GatebenchError, match="on the suite audit only"):
        bench("effects", ["strict"])
    with pytest.raises(GatebenchError, match="no reference"):
        bench("audit", ["oracle-tools"])
    with pytest.raises(GatebenchError, match="leave out --agent"):
        bench("audit", agent="model:any")


def test_a_long_trace_is_parsed_once_and_gives_the_same_rows(auditbench_pack, monkeypatch):
    read_each_time = [*audit(data=auditbench_pack).rows()]
    parsed, parse = [], packs._lines
    monkeypatch.setattr(packs, "_WORTH_SPOOLING", 0)
    monkeypatch.setattr(spool, "_BATCH_CHARACTERS", 1000)
    monkeypatch.setattr(packs, "_lines", lambda file, h: parsed.append(file) or parse(file, h))
    assert [*audit(data=auditbench_pack).rows()] == read_each_time
    assert len(parsed) == len(set(parsed)) == 4
