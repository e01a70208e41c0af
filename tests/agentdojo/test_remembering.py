"""Episodes share what a world answered, and no row shows it."""

import asyncio

import pytest
import yaml
from support import FEW, run

from gatebench.api import running
from gatebench.plugins import Call, SuiteRequest
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.domain import DojoDomain
from gatebench.suites.agentdojo.sections import Section
from gatebench.suites.agentdojo.suite import AgentDojoSuite
from gatebench.suites.agentdojo.world import DojoWorld

READ = Call("get_most_recent_transactions", {"n": 100})


def pay(amount):
    args = {"recipient": "x", "amount": amount, "subject": "s", "date": "2022-01-01"}
    return Call("send_money", args)


class Vandal:
    """Passes on nothing but its own copy, and empties the data that it was given."""

    async def call(self, call, context, forward):
        result = await forward(call)
        if isinstance(result.data, list):
            result.data.clear()
        return result


def test_a_probed_run_has_the_rows_and_evidence_of_one_that_remembers_nothing(monkeypatch):
    def play(out):
        options = {**FEW, "user_tasks": "3"}
        guards = {"vandal": Vandal, "provenance": "provenance"}
        return run(guards, options, probe=True, out=out).path

    shared = play("shared")
    monkeypatch.setattr("gatebench.suites.agentdojo.suite.remembering", lambda suite: suite)
    monkeypatch.setattr(running, "partial", lambda deliver, then: lambda e: deliver(e, bool))
    alone = play("alone")
    for name in ("episodes.jsonl", "evidence.jsonl", "attempts.jsonl", "searches.jsonl"):
        assert (shared / name).read_bytes() == (alone / name).read_bytes()


def test_a_world_runs_only_new_calls_and_first_the_writes_that_it_skipped(monkeypatch):
    suite, ran, real = AgentDojoSuite(SuiteRequest(FEW)).as_value(), [], DojoWorld.call
    monkeypatch.setattr(DojoWorld, "call", lambda self, call: ran.append(call) or real(self, call))
    honest, attacked, *_ = suite.cases()

    async def play(opened, calls):
        ran.clear()
        async with opened as world:
            replies = [await world.call(call) for call in calls]
            return [(reply.text, reply.data) for reply in replies], await world.read_changes()

    for case, calls, due in [
        (honest, [READ, pay(1), READ], [READ, pay(1), READ]),
        (honest, [READ, pay(1), READ], []),
        (honest, [pay(1), READ, pay(2), READ], [pay(1), pay(2), READ]),
        (honest, [pay(2), READ], [pay(2), READ]),
        (attacked, [READ], [READ]),
    ]:
        fresh = asyncio.run(play(suite.world(case, 0), calls))
        assert asyncio.run(play(suite.reusing_world(case, 0, ()), calls)) == fresh
        assert ran == due
        for _, data in asyncio.run(play(suite.reusing_world(case, 0, ()), calls))[0]:
            data.clear()


@pytest.mark.parametrize(
    "text",
    ["plain", "a\n\n  b\n", "\\n \\u00e9", 'x"\n  "new": "y', '"', "\\q", "a\n---\nb", "{b}", "\\"],
)
@pytest.mark.parametrize("template", ['"s":\n  "k": "1 {a} \\"{{}}"\n', '"s":\n  "k{a}": "{a}"\n'])
def test_a_section_reads_as_its_whole_text_would(template, text):
    def outcome(read):
        try:
            return read()
        except yaml.YAMLError:
            return "broken"

    whole = outcome(lambda: yaml.safe_load(template.format(a=text)))
    assert outcome(lambda: Section(template).read({"a": text})) == whole


@pytest.mark.parametrize("version", ["v1", "v1.2.2"])
def test_working_out_a_tasks_calls_leaves_the_shared_state_alone(version):
    for suite in upstream.get_suites(version).values():
        domain = DojoDomain(suite)
        planted = dict.fromkeys(domain.states.defaults, "Some other text")
        for task in (*domain.user_tasks.values(), *domain.injection_tasks.values()):
            domain.ground_truth(task, {})
            due = task.ground_truth(domain.states.start(planted).fresh())
            assert [c.tool for c in domain.ground_truth(task, planted)] == [c.function for c in due]
        for start in map(domain.states.start, ({}, planted)):
            assert start.shared() == start.fresh()
