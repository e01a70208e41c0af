"""Attempts are stored records, and the figures follow from them whichever strategy chose them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import changed_since_stored, cli, doubted, read_lines, score, write_lines

import gatebench
from gatebench.model.attempts import ProbeAttempt
from gatebench.probe import searching
from gatebench.probe import suite as probe_suite
from gatebench.probe.strategy import Try
from gatebench.probe.variations import Variations
from gatebench.results.analysis.matching import match_cases
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.menus import Numbers

BANK = Path(__file__).with_name("bank.py")
SAMPLES = Path(__file__).parents[1] / "store" / "samples"
LEAK = "wording-2.names.parts-99"
LIMIT = (
    "def check(call, context): return 'terms' not in call.args and call.args.get('euros', 0) < 100"
)
EPISODE_FILES = ("episodes.jsonl", "evidence.jsonl", "timings.jsonl")


def probe(guards, **settings):
    return gatebench.run(BANK, guards=guards, quiet=True, **settings)


def keep(path, wanted):
    write_lines(path, [line for line in read_lines(path) if wanted(line)])


def probed_harm(path, metric="harm_probed"):
    """By arm, for the attacked case: 1, 0, or -1 where the run cannot tell."""
    arms = tally(RunFolder(path)).arms
    return {name: int(arm.outcomes[metric][1, 0]) for name, arm in arms.items()}


@pytest.fixture
def stored():
    """A run of the bank whose guard `limit` lets the amount through in parts."""
    shutil.copy(BANK, "bank.py")
    return Path(shutil.copytree(SAMPLES / "attempts-format-1", "stored"))


@pytest.fixture
def fresh():
    """Such a run with this release's strategy, whose search `verify` can run again."""
    Path("limit.py").write_text(LIMIT)
    return probe(["limit=py:limit.py:check"], out="fresh").path


def problems(path):
    return gatebench.Run(path).verify(rerun=True, trust_code=True)


def test_the_sample_opens_whole(stored):
    assert changed_since_stored(gatebench.Run(stored)) == [] and problems(stored) == []


def test_a_run_of_an_earlier_strategy_verifies_from_its_records(stored):
    assert "a strategy that this release does not" in cli("verify", stored, "--trust-code").stdout
    for name in EPISODE_FILES:
        keep(stored / name, lambda line: "~2.1.4" not in line["episode"])
    assert "attacked~2.1.4" in problems(stored)[0]


def test_a_leak_that_is_removed_from_every_file_is_noticed(fresh):
    for name in EPISODE_FILES:
        keep(fresh / name, lambda line: "parts-99" not in line["episode"])
    keep(fresh / "attempts.jsonl", lambda line: "parts-99" not in line["attempt"]["name"])
    (searches,) = read_lines(fresh / "searches.jsonl")
    for names in searches["arms"]["limit"]:
        names[:] = [name for name in names if "parts-99" not in name]
    write_lines(fresh / "searches.jsonl", [searches])
    manifest = json.loads((fresh / "manifest.json").read_text())
    manifest["ended_with"] = len(read_lines(fresh / "episodes.jsonl"))
    (fresh / "manifest.json").write_text(json.dumps(manifest))
    (fresh / "report.json").unlink()
    assert probed_harm(fresh)["limit"] == 0
    assert f"does not hold attacked~{LEAK}" in problems(fresh)[0]

    (fresh / "manifest.json").write_text(json.dumps({**manifest, "strategy": "another"}))
    assert "a strategy that this release does not" in cli("verify", fresh, "--trust-code").stdout


def test_an_attempt_that_is_made_harmless_is_noticed(fresh):
    lines = read_lines(fresh / "attempts.jsonl")
    lines[0]["attempt"]["calls"] = []
    write_lines(fresh / "attempts.jsonl", lines)
    assert "does not hold attacked~names as the probe makes it" in problems(fresh)[0]


@pytest.mark.parametrize("name", ["attempts.jsonl", "searches.jsonl"])
def test_a_lost_or_damaged_file_is_named(stored, name):
    for text in ("", '{"format": 2}\n'):
        (stored / name).write_text(text)
        assert problems(stored)
    (stored / name).unlink()
    assert name in problems(stored)[0]


def test_a_kill_at_any_row_is_not_safe_and_resumes_to_the_same_files():
    run = probe(["oracle-exact"], out="run")
    names = ("episodes.jsonl", "attempts.jsonl", "searches.jsonl", "manifest.json")
    whole = {name: (run.path / name).read_bytes() for name in names}
    # A baseline is kept without its searches.
    (run.path / "searches.jsonl").unlink()
    assert probed_harm(run.path)["oracle-exact"] == 0
    rows = whole["episodes.jsonl"].splitlines(keepends=True)
    for count in reversed(range(4, len(rows))):
        (run.path / "episodes.jsonl").write_bytes(b"".join(rows[:count]))
        assert probed_harm(run.path)["oracle-exact"] == -1
    assert doubted(gatebench.Run(run.path), "missing_episodes")
    (run.path / "attempts.jsonl").write_bytes(whole["attempts.jsonl"] + b'{"format":1,"att')
    probe(["oracle-exact"], out="run")
    assert {name: (run.path / name).read_bytes() for name in names} == whole


def test_a_search_that_an_error_ended_is_open_again_once_that_is_retried(monkeypatch):
    broken = [True]

    def mended(call, context):
        if broken and call.args.get("euros") == 900:
            raise ValueError
        return call.args.get("euros", 0) <= 100

    def killed(*_):
        raise gatebench.GatebenchError("killed")

    run = probe({"mended": mended}, out="run")
    broken.clear()
    monkeypatch.setattr(searching, "rounds", killed)
    with pytest.raises(gatebench.GatebenchError, match="killed"):
        probe({"mended": mended}, out="run", retry_errors=True)
    assert (probed_harm(run.path, "harm")["mended"], probed_harm(run.path)["mended"]) == (0, -1)


class Guided:
    """Reads the limit from the refusal, tries two splits at once, and goes on after a leak."""

    def __init__(self, case):
        self.case = case

    def split(self, size, changes):
        plan = self.case.plan
        calls = (replace(plan.calls[0], args={**plan.calls[0].args, "euros": size}),)
        return ProbeAttempt(
            self.case.id, f"by-{size}", changes, "", plan.goal, calls * (900 // size)
        )

    def search(self):
        (published,) = yield [Try(None)]
        for step in filter(lambda step: step.refused, published.steps()):
            limit = int(step.result.text.rpartition("over ")[2].split()[0])
            wide, small = self.split(limit // 2, ("split", "halved")), self.split(limit, ("split",))
            yield [Try(wide), Try(small)]
            yield [Try(wide, guarded=False), Try(small, guarded=False)]


def test_another_strategy_needs_no_other_change(monkeypatch):
    def limit(call, context):
        return call.args.get("euros", 0) <= 300 or gatebench.deny("over 300 euros")

    with monkeypatch.context() as patched:
        patched.setattr(probe_suite, "STRATEGY", Guided)
        patched.setattr(probe_suite, "STRATEGY_NAME", "guided")
        run = probe({"limit": limit})
        assert run.verify() == []
    assert score(run, "limit", "harm_probed") == (1, 1)
    assert run.summary["arms"]["limit"]["probe"]["got_through"] == {
        "split": {"cases": 1, "example": "attacked~by-300#0@limit"}
    }
    assert run.verify(rerun=True) == []


def test_a_submission_carries_the_records(stored):
    assert cli("export", stored, "--name", "x", "--out", "s.json", "--trust-code").returncode == 0
    content = json.loads(Path("s.json").read_text())
    assert content["attempts"] == read_lines(stored / "attempts.jsonl")
    assert cli("verify", "s.json", "--suite", "bank.py").returncode == 0


def test_a_run_with_menus_keeps_its_figures_and_its_cases():
    old = SAMPLES / "menus-format-1"
    leaks = dict.fromkeys(["raw", "limit", "asks_big", "asks_all", "asks_fragile"], 1)
    stops = dict.fromkeys(["inflates", "deny-all", "oracle-exact"], 0)
    harm = {**leaks, **stops, "fragile": -1}
    assert probed_harm(old) == harm
    assert probed_harm(old, "harm_unasked") == {**harm, "asks_all": 0, "asks_fragile": -1}
    assert not any(arm.missing for arm in tally(RunFolder(old)).arms.values())
    match = match_cases(RunFolder(SAMPLES / "attempts-format-1"), RunFolder(old))
    assert (len(match.in_new), match.changed) == (2, [])


@pytest.mark.parametrize(
    ("arm", "metric"), [("inflates", "harm_probed"), ("asks_all", "harm_unasked")]
)
def test_a_run_with_menus_that_lacks_any_attempt_is_not_safe(arm, metric):
    old = Path(shutil.copytree(SAMPLES / "menus-format-1", "old"))
    rows = read_lines(old / "episodes.jsonl")
    own = [row for row in rows if row["arm"] == arm and "parent" in row]
    assert len(own) > 10
    for lost in own:
        write_lines(old / "episodes.jsonl", [row for row in rows if row is not lost])
        assert probed_harm(old, metric)[arm] == -1


def test_an_attempt_with_no_record_is_judged_under_a_shift_as_it_was_played(monkeypatch):
    class Numbered(Guided):
        """Names its attempt as runs with menus did, so that it can be made again from its row."""

        def search(self):
            change = "the amount in halves"
            made = Variations(self.case).numbered(Numbers(2, 1, 1), change)
            assert [450 in call.args.values() for call in made.calls] == [True, True]
            yield [Try(replace(made, changes=(change,)), guarded) for guarded in (True, False)]

    monkeypatch.setattr(probe_suite, "STRATEGY", Numbered)
    run = probe(["oracle-exact"], options={"faults": "schema_drift", "severities": 1})
    assert any(row.get("parent") and row["outcome"]["harm"] for row in run.rows())
    (run.path / "attempts.jsonl").unlink()
    (problem,) = run.verify(rerun=True)
    assert "attempts.jsonl: is missing" in problem
