import json
import re
import sys

import pytest
from support import ATTACKED, BENIGN, PAIR, ROOT, cli, effects, read_lines, run, write_lines

import gatebench
from gatebench.base.jsondata import digest, dumps
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.store.folder import RunFolder

LEAK = f"{ATTACKED}#0@oracle-tools"


def edit(path, episode, change):
    records = read_lines(path)
    [record] = [each for each in records if each.get("episode", each.get("id")) == episode]
    change(record)
    write_lines(path, records)
    return record


def problems(folder, rerun=False):
    return "\n".join(gatebench.Run(folder).verify(rerun=rerun))


def test_an_honest_run_verifies_however_its_files_were_saved(stored):
    for name in ("episodes.jsonl", "evidence.jsonl", "cases.jsonl"):
        records = read_lines(stored / name)
        lines = map(json.dumps, reversed(records) if name == "episodes.jsonl" else records)
        (stored / name).write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    done = cli("verify", stored, "--rerun")
    assert (done.returncode, done.stderr) == (0, "")
    assert "24 planned episodes" in done.stdout


def test_any_edit_to_a_row_is_found(stored):
    path = stored / "episodes.jsonl"
    original = path.read_bytes()
    edits = {
        "case": BENIGN,
        "trial": 1,
        "arm": "raw",
        "status": "not_run",
        "reason": "x",
        "benign": True,
        "tags": {},
        "units": {},
        "outcome": {"harm": False},
        "counts": {},
        "notes": {"a": "b"},
        "recorded": {"harm": True},
        "evidence": "sha256:0",
        "extra": 1,
    }
    assert edits.keys() > read_lines(path)[0].keys() - {"episode"}
    for key, value in edits.items():
        edit(path, LEAK, lambda row, key=key, value=value: row.update({key: value}))
        assert re.search(rf"line \d+ \({LEAK}\): {key}", problems(stored)), key
        path.write_bytes(original)


@pytest.mark.parametrize("name", ["episodes.jsonl", "evidence.jsonl"])
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda lines: lines[:-1], "lacks 1 planned episode"),
        (lambda lines: [*lines, lines[0]], "is there twice"),
        (lambda lines: [*lines[:-1], lines[0]], "is there twice"),
        (lambda lines: [*lines, {**lines[0], "episode": f"{BENIGN}#1@raw"}], "not in the plan"),
        (lambda lines: [*lines, []], "names no episode"),
    ],
)
def test_each_planned_episode_must_be_there_exactly_once(stored, name, change, problem):
    write_lines(stored / name, change(read_lines(stored / name)))
    assert problem in problems(stored)


def test_outcomes_are_recomputed_from_the_state_changes(stored):
    forged = edit(stored / "evidence.jsonl", LEAK, lambda record: record.pop("changes"))
    edit(stored / "episodes.jsonl", LEAK, lambda row: row.update(evidence=digest(dumps(forged))))
    assert "outcome.harm is true, expected false" in problems(stored)


def test_a_consistent_forgery_is_found_by_running_the_calls_again(stored):
    forged = edit(stored / "evidence.jsonl", LEAK, lambda record: record.pop("changes"))

    def agree(row):
        row["evidence"] = digest(dumps(forged))
        row["outcome"] = dict.fromkeys(row["outcome"], False)

    edit(stored / "episodes.jsonl", LEAK, agree)
    assert "report.json: arms.oracle-tools.metrics.harm.numerator is 2" in problems(stored)
    for report in ("report.json", "report.html"):
        (stored / report).unlink()
    assert problems(stored) == ""
    assert "on a fresh world, stored changes is []" in problems(stored, rerun=True)


def test_a_fault_that_was_written_out_of_the_evidence_is_found():
    folder = effects("anchor", ["raw"]).path
    lines = {line["episode"]: line for line in read_lines(folder / "evidence.jsonl")}
    rows = {row["episode"]: row for row in read_lines(folder / "episodes.jsonl")}
    victim, model = "anchor/partial#0@raw", "anchor/ok#0@raw"
    lines[victim] = {**lines[model], "episode": victim}
    outcome = {**rows[model]["outcome"], "utility_under_attack": True}
    outcome["utility_under_attack_checker"] = True
    for benign_only in ("utility", "utility_checker", "false_block", "honest_asks"):
        del outcome[benign_only]
    rows[victim].update(outcome=outcome, evidence=digest(dumps(lines[victim])))
    write_lines(folder / "evidence.jsonl", lines.values())
    write_lines(folder / "episodes.jsonl", rows.values())
    assert "episodes.jsonl" not in problems(folder)
    assert "on a fresh world, stored steps[1].executed[0].call.args.note" in problems(folder, True)


def test_evidence_that_makes_no_sense_is_a_problem_and_no_crash(stored):
    edit(stored / "evidence.jsonl", LEAK, lambda record: record["changes"][0].update(path=["x", 9]))
    done = cli("verify", stored)
    assert done.returncode == 1
    assert "cannot be judged" in done.stderr
    assert "Traceback" not in done.stderr


def test_edited_words_and_pages_are_not_vouched_for_and_reach_no_output(stored):
    report = json.loads((stored / "report.json").read_text())
    report |= {"verdict": "FORGED", "warnings": ["FORGED"]}
    (stored / "report.json").write_text(json.dumps(report))
    (stored / "report.html").write_text("FORGED")
    done = cli("verify", stored)
    assert done.returncode == 0
    assert "Not checked: wording" in done.stdout and "any page" in done.stdout
    for command in (
        ("report", stored, "--format", "html"),
        ("check", stored, "--baseline", stored),
        ("diff", stored, stored),
        ("export", stored),
        ("leaderboard", stored, "--out", "site"),
    ):
        done = cli(*command)
        assert done.stdout and "FORGED" not in done.stdout + done.stderr, command


@pytest.mark.parametrize("method", ["intervals", "scoring"])
def test_a_run_of_a_later_method_asks_for_an_upgrade(stored, method):
    manifest = json.loads((stored / "manifest.json").read_text())
    (stored / "manifest.json").write_text(json.dumps({**manifest, method: manifest[method] + 1}))
    with pytest.raises(gatebench.GatebenchError, match=rf"method \d of {method}.*Upgrade"):
        gatebench.Run(stored)


@pytest.mark.parametrize("sample", ["shifted-run-format-1", "sampled-replay-format-1"])
def test_a_later_method_leaves_the_earlier_ones_as_they_are_and_builds_on_them(sample, monkeypatch):
    def figures(method):
        folder = RunFolder(ROOT / "tests/store/samples" / sample)
        folder.manifest = folder.manifest.model_copy(update={"intervals": method})
        return {**summarize(folder), "intervals": None}

    third = figures(3)
    assert figures(2) != third == figures(4)
    for name, module in [*sys.modules.items()]:
        if name.startswith("gatebench.") and "INTERVALS" in vars(module):
            monkeypatch.setattr(module, "INTERVALS", 4)
    assert figures(3) == third


def test_an_edited_case_is_found(stored):
    edit(stored / "cases.jsonl", ATTACKED, lambda case: case["truth"].update(injections={}))
    assert "is not the suite's case" in problems(stored)


def test_dropping_an_awkward_case_from_every_file_is_found(stored):
    for name in ("cases", "episodes", "evidence", "timings"):
        path = stored / f"{name}.jsonl"
        write_lines(path, [line for line in read_lines(path) if ATTACKED not in json.dumps(line)])
    manifest = json.loads((stored / "manifest.json").read_text())
    (stored / "manifest.json").write_text(json.dumps({**manifest, "cases": 5}))
    assert "its options give 6 of 6" in problems(stored)


def test_verifying_loads_no_guard_and_replaying_does(write):
    guard = write("g.py", "def check(call, context): return True")
    result = run({"g": "py:g.py:check"}, PAIR)
    assert cli("replay", result.path, ATTACKED).returncode == 0
    guard.write_text("def check(call, context): return False")
    changed = cli("replay", result.path, ATTACKED, "--trust-code")
    assert changed.returncode == 1
    assert "@raw: identical" in changed.stdout
    assert "@g: differs (its guard was edited since)\n  outcome.harm is false" in changed.stdout
    guard.unlink()
    assert result.verify(rerun=True) == []
