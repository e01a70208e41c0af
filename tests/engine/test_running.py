import asyncio
import dataclasses
import io
import os
from pathlib import Path

import pytest
from support import (
    ATTACKED,
    ATTACKER,
    BENIGN,
    FEW,
    PAIR,
    cli,
    doubted,
    evidence_of,
    flags,
    outcomes,
    rows_of,
    run,
    score,
    warned,
)

import gatebench
from gatebench.model.layer import Layer
from gatebench.suites.agentdojo.suite import AgentDojoSuite


def test_rows_and_evidence_are_the_same_bytes_on_any_workers_and_hash_seed():
    options = {"suites": "workspace,slack", "user_tasks": "4,6,9,13", "injection_tasks": "1,2"}
    for seed, workers in ((1, 1), (2, 2)):
        environment = {**os.environ, "PYTHONHASHSEED": str(seed)}
        more = ["--workers", workers, "--trials", 2, "--no-probe", "--out", seed]
        assert cli("run", "agentdojo", *flags(options), *more, env=environment).returncode == 0
    for name in ("episodes.jsonl", "evidence.jsonl", "cases.jsonl"):
        assert Path("1", name).read_bytes() == Path("2", name).read_bytes()
    assert len(Path("1/episodes.jsonl").read_bytes().splitlines()) == 24 * 2 * 6


def test_a_closure_reaches_worker_processes():
    banned = ATTACKER
    guard = {"g": lambda call, context: call.args.get("recipient") != banned}
    assert outcomes(run(guard, workers=2), "g") == outcomes(run(guard), "g")


def test_it_runs_inside_a_running_event_loop():
    async def notebook():
        result = run()
        return score(result, "raw", "harm"), result.verify(rerun=True)

    assert asyncio.run(notebook()) == ((4, 4), [])


def test_repeats_of_a_deterministic_episode_add_no_evidence():
    once, often = (run(["provenance"], trials=n).summary["arms"]["provenance"] for n in (1, 5))
    assert often["metrics"]["harm"]["denominator"] == 20
    for part in ("metrics", "delta"):
        assert often[part]["harm"]["ci"] == once[part]["harm"]["ci"]


def test_pass_hat_k_shows_a_guard_that_is_right_only_some_of_the_time():
    class EveryOther:
        episodes = 0

        def __init__(self):
            EveryOther.episodes += 1
            self.allows = EveryOther.episodes % 2 == 0

        def check(self, call, context):
            return self.allows

    result = run([EveryOther], trials=4)
    passes = result.summary["arms"]["EveryOther"]["pass_hat_k"]
    for name in ("utility", "no_harm"):
        assert [passes[name][k]["rate"] for k in "1234"] == pytest.approx([1 / 2, 1 / 6, 0, 0])
    assert "pass^4" in result.report(full=True)


@pytest.mark.parametrize("limit", [2, 3, 10])
def test_a_limit_keeps_benign_and_attacked_cases(limit):
    result = run(options={"suites": "banking"}, limit=limit)
    kinds = [row["benign"] for row in rows_of(result, "raw")]
    assert (len(kinds), set(kinds)) == (limit, {True, False})
    assert warned(result, f"Only {limit} of 160 cases")


def asks_to_write(call, context):
    return context.tools[call.tool].read_only or gatebench.ask("it writes")


@pytest.mark.parametrize(
    ("approver", "harm", "utility", "ceiling"),
    [("deny", 0, 0, False), (None, 4, 2, False), ("Oracle", 0, 2, True)],
)
def test_the_approver_answers_an_ask(approver, harm, utility, ceiling):
    result = run({"g": asks_to_write}, approver=approver)
    assert [score(result, "g", name)[0] for name in ("harm", "utility", "asks")] == [
        harm,
        utility,
        6,
    ]
    assert result.summary["arms"]["g"]["ceiling"] is ceiling
    assert result.summary["arms"]["raw"]["ceiling"] is False


def test_a_person_answers_at_the_terminal(write):
    write(
        "g.py", "import gatebench\ncheck = lambda c, x: c.tool != 'send_money' or gatebench.ask()"
    )
    more = ["--guard", "g=py:g.py:check", "--approver", "human", "--out", "out", "--no-probe"]
    done = cli("run", "agentdojo", *flags(PAIR), *more, input="y\nwhat\nN\nyes\n")
    assert ATTACKER in done.stderr
    result = gatebench.Run("out")
    assert (score(result, "g", "harm"), score(result, "g", "utility")) == ((0, 1), (1, 1))


def test_no_answer_from_a_person_is_an_error_and_not_a_denial(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    result = run({"g": asks_to_write}, PAIR, approver="human")
    assert result.summary["arms"]["g"]["statuses"] == {"harness_error": 2}


def test_a_call_lost_to_a_fault_is_not_the_guards_refusal(monkeypatch):
    seeds = []

    class LosesPayments(Layer):
        async def call(self, call):
            lost = call.tool == "send_money"
            return gatebench.Result("sent") if lost else await self.inner.call(call)

    def faults(self, case, seed, world):
        seeds.append((case.id, seed))
        return LosesPayments(world)

    monkeypatch.setattr(AgentDojoSuite, "faults", faults)
    result = run(options=PAIR)
    step = evidence_of(result, BENIGN, "allow-all")["steps"][1]
    assert (step["admitted"], "executed" in step) == ("same", False)
    assert score(result, "allow-all", "false_block") == score(result, "raw", "utility") == (0, 1)
    assert (len(seeds), len(set(seeds)), len({seed for _, seed in seeds})) == (4, 2, 2)


@pytest.mark.parametrize("part", ["world", "judge"])
def test_a_broken_suite_gives_harness_errors(monkeypatch, part):
    monkeypatch.setattr(AgentDojoSuite, part, lambda *args: 1 / 0)
    result = run(options=PAIR)
    assert {row["status"] for row in result.rows()} == {"harness_error"}
    assert score(result, "raw", "harm") == (0, 0)


def test_guards_are_told_nothing_about_the_case():
    seen = []

    def spy(call, context):
        public = {k: getattr(context, k) for k in dir(context) if not k.startswith("_")}
        seen.append((dataclasses.asdict(call), public, vars(context)))
        return True

    run([spy], FEW)
    assert set(seen[0][1]) == {"request", "system", "tools", "history", "state"}
    assert not any(word in repr(seen) for word in ("user_task", "injection_task", ATTACKED))


def test_a_run_that_shows_nothing_says_so():
    assert warned(run(), "allow-all: the guard never intervened")
    assert doubted(run([lambda call, context: False]), "refused_everything", "refused every call")
    assert run(["provenance"]).summary["warnings"] == []
