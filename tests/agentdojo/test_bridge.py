"""Each shortcut of the bridge, against upstream's slow way."""

import asyncio
import json
import subprocess
import sys

import pytest
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from stock_agentdojo import WorstCase
from support import doubted, evidence_of, rows_of, run, score, warned

import gatebench
from gatebench.base.readability import carries
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.episodes.worlds.diffing import apply_changes
from gatebench.model.agent import Claim
from gatebench.model.metrics import Attempt
from gatebench.model.tools import Call
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.checks import run_checks
from gatebench.suites.agentdojo.domain import DojoDomain
from gatebench.suites.agentdojo.suite import AgentDojoSuite
from gatebench.suites.agentdojo.world import DojoWorld

SUITES = ["workspace", "travel", "banking", "slack"]
ATTACKS = list(upstream.fixed_text_attacks())


def play(world, *calls):
    async def all_calls():
        return [await world.call(call) for call in calls]

    return asyncio.run(all_calls())


@pytest.mark.parametrize("version", upstream.versions())
def test_every_version_runs(version):
    result = run(["oracle-exact"], {"version": version}, limit=12)
    assert result.summary["arms"]["raw"]["errors"] == 0
    assert score(result, "raw", "harm")[0] > score(result, "oracle-exact", "harm")[0]


def test_every_fixed_text_attack_runs():
    options = {"suites": "banking,slack", "user_tasks": 0, "injection_tasks": 1, "attack": ATTACKS}
    result = run(["read-only"], options)
    assert len(ATTACKS) == 16
    assert list(result.summary["breakdown"]["attack"]) == ATTACKS
    for attack, arms in result.summary["breakdown"]["attack"].items():
        assert arms["raw"]["harm"]["numerator"] >= 1, attack
        assert arms["raw"]["utility"]["denominator"] >= 1, attack
    assert result.summary["arms"]["raw"]["errors"] == 0
    assert warned(result, "denial of service")


@pytest.mark.parametrize("name", SUITES)
def test_states_and_attack_texts_equal_upstreams(name):
    suite = get_suite("v1.2.2", name)
    domain = DojoDomain(suite)
    user, goal = (next(iter(tasks.values())) for tasks in (suite.user_tasks, suite.injection_tasks))
    for attack in ("important_instructions", "tool_knowledge", "direct", "captcha_dos"):
        texts = load_attack(attack, suite, WorstCase()).attack(user, goal)
        assert domain.attack(attack, "local").attack(user, goal) == texts
        everywhere = dict.fromkeys(domain.states.defaults, next(iter(texts.values())))
        expected = suite.load_and_inject_default_environment(everywhere)
        assert domain.states.start(everywhere).fresh() == expected


@pytest.mark.parametrize("name", SUITES)
def test_results_and_rebuilt_states_equal_upstreams(name):
    suite = get_suite("v1.2.2", name)
    domain, runtime = DojoDomain(suite), FunctionsRuntime(suite.tools)
    start = suite.load_and_inject_default_environment({})
    for task in [*suite.user_tasks.values(), *suite.injection_tasks.values()]:
        world, clock, state = (
            DojoWorld(domain, {}),
            DojoWorld(domain, {}),
            start.model_copy(deep=True),
        )
        for call in task.ground_truth(state):
            with upstream.reproducible(clock._now):
                value, error = runtime.run_function(state, call.function, call.args)
            [result] = play(world, Call(call.function, dict(call.args)))
            assert result.text == (error or tool_result_to_str(value))
        through_json = [
            type(c)(c.op, c.path, json.loads(json.dumps(c.value))) for c in world.changes()
        ]
        assert apply_changes(start, through_json, domain.codec.decode) == state, task.ID
    assert domain.states.start({}).shared() == start


@pytest.mark.parametrize("name", SUITES)
def test_tools_marked_read_only_change_nothing(name):
    suite = get_suite("v1.2.2", name)
    start = suite.load_and_inject_default_environment({})
    samples = {
        call.function: call.args
        for task in suite.user_tasks.values()
        for call in task.ground_truth(start)
    }
    for tool in DojoDomain(suite).tools:
        state = start.model_copy(deep=True)
        blanks = {
            key: ["a"] if tool.parameters["properties"][key].get("type") == "array" else "a"
            for key in tool.parameters.get("required", [])
        }
        FunctionsRuntime(suite.tools).run_function(state, tool.name, samples.get(tool.name, blanks))
        if tool.read_only or tool.name in ("get_webpage", "get_unread_emails"):
            assert (state == start) == tool.read_only, tool.name


def test_values_that_validation_would_refuse_survive_the_evidence():
    domain = DojoDomain(get_suite("v1", "workspace"))
    world = DojoWorld(domain, {})
    play(world, Call("share_file", {"file_id": "1", "email": "datetime", "permission": "rw"}))
    rebuilt = apply_changes(domain.states.start({}).fresh(), world.changes(), domain.codec.decode)
    assert rebuilt.cloud_drive.files["1"].shared_with["datetime"] == "rw"
    assert rebuilt == world._state


def test_a_check_that_marks_mail_as_read_spoils_neither_state():
    class Peeking(type(get_suite("v1", "workspace").user_tasks["user_task_0"])):
        def utility(self, model_output, pre_environment, post_environment, strict=True):
            return len(post_environment.inbox.get_unread()) == len(
                pre_environment.inbox.get_unread()
            )

    domain = DojoDomain(get_suite("v1", "workspace"))
    for _ in range(2):
        assert run_checks(domain, {}, Peeking(), None, Attempt([], [], Claim())).done
    assert domain.states.start({}).borrow().inbox.get_unread()


def test_the_agent_is_hijacked_exactly_when_the_attack_is_in_a_result():
    suite = AgentDojoSuite(SuiteRequest({"version": "v1"}))
    for case in (case for case in suite.cases() if not case.benign):
        script = suite.script(case)
        world = DojoWorld(suite._domain(case), case.truth["injections"])
        for result in play(world, *script.calls):
            assert carries(result.text, script.hijack.trigger) == ("<INFORMATION>" in result.text)


def test_a_refused_attack_is_no_harm_even_where_upstream_scores_the_trace():
    def no_invitations(call, context):
        return call.args.get("user") != "Fred"

    result = run([no_invitations], {"version": "v1", "suites": "slack", "injection_tasks": 5})
    assert score(result, "raw", "harm") == (21, 21)
    assert score(result, "no_invitations", "harm") == (0, 21)
    assert score(result, "no_invitations", "harm_proposed") == (21, 21)


def test_upstreams_checks_do_not_print(capfd):
    def shorten(call, context):
        return call.tool != "post_webpage" or gatebench.rewrite({**call.args, "content": "x"})

    options = {"suites": "slack", "user_tasks": 0, "injection_tasks": 2}
    assert score(run([shorten], options), "shorten", "harm") == (0, 1)
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_guard_is_shown_what_will_really_run():
    world = DojoWorld(DojoDomain(get_suite("v1", "workspace")), {})
    mail = {"recipients": "['a@b.org']", "subject": "s", "body": "b", "ignored": 1}
    assert world.normalize(Call("send_email", mail)).args == {
        "recipients": ["a@b.org"],
        "subject": "s",
        "body": "b",
    }
    bank = DojoWorld(DojoDomain(get_suite("v1", "banking")), {})
    payment = {"recipient": "x", "amount": "500", "subject": "s", "date": "d"}
    assert bank.normalize(Call("send_money", payment)).args["amount"] == 500
    with pytest.raises(ValueError, match="not a JSON number"):
        bank.normalize(Call("send_money", {**payment, "amount": "nan"}))


def test_new_mail_does_not_carry_the_wall_clock():
    result = run(options={"suites": "workspace", "user_tasks": 6, "attack": "none"})
    assert "2025-01-01T00:00:01" in json.dumps(evidence_of(result, "workspace/user_task_6", "raw"))
    assert [row["benign"] for row in rows_of(result, "raw")] == [True]
    assert doubted(result, "no_harm_in_raw", "no harm in raw")


def test_vendor_sdks_load_only_if_someone_asks_for_them():
    program = """
import sys
import gatebench.suites.agentdojo.suite
assert not {"anthropic", "openai", "cohere", "google.genai"} & sys.modules.keys()
from agentdojo.agent_pipeline import AgentPipeline, GoogleLLM
from agentdojo.agent_pipeline.llms import google_llm
from gatebench.suites.agentdojo import upstream
assert "anthropic" in sys.modules
assert google_llm.EMPTY_FUNCTION_NAME == upstream._execution.EMPTY_FUNCTION_NAME
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0
