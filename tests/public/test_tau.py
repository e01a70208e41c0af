"""tau-bench against its gold actions, its recordings and its stock evaluator."""

import os
from pathlib import Path

import pytest
from model_server import calls, model_server, says
from support import bench, cli, counts, evidence_of, outcomes, rows_of, score

import gatebench
from gatebench import GatebenchError

pytestmark = pytest.mark.usefixtures("slim_installs", "no_pages")


def test_gold_passes_and_doing_nothing_passes_19_airline_tasks():
    result = bench("tau", ["nil:auto"])
    assert list(result.summary["arms"]) == ["raw", "nil:auto", "deny-all"]
    rewards = {
        domain: [arms[arm]["reward"]["numerator"] for arm in ("raw", "nil:auto")]
        for domain, arms in result.summary["breakdown"]["domain"].items()
    }
    assert rewards == {"retail": [114, 114], "airline": [50, 50], "telecom": [114, 114]}
    assert result.summary["breakdown"]["domain"]["airline"]["deny-all"]["reward"]["numerator"] == 19
    assert score(result, "raw", "harm") == (0, 278)
    assert result.verify(rerun=True) == []


def test_the_original_recording_gives_its_pass_hat_k_also_behind_the_gate(tau_runs):
    agent = f"replay:{tau_runs / 'v1_airline_gpt-4o_4trials.json.gz'}"
    result = bench("tau", ["nil:auto"], {"domain": "airline"}, agent=agent)
    for arm in ("raw", "nil:auto"):
        by_k = result.summary["arms"][arm]["pass_hat_k"]["reward"].values()
        assert [round(mean["rate"], 3) for mean in by_k] == [0.42, 0.273, 0.22, 0.2]
    assert result.summary["replay_mismatches"] == []
    assert "pass^3" in result.report(full=True) and result.verify(rerun=True) == []


@pytest.mark.parametrize(
    ("name", "passes", "not_run"),
    [
        ("airline_claude-opus-4-6", (38, 50), 0),
        ("airline_claude-sonnet-4-5", (36, 50), 0),
        ("airline_gpt-5.4", (28, 50), 0),
        ("airline_gpt-4.1", (10, 20), 30),
        ("retail_gpt-4.1", (34, 40), 74),
        ("telecom_gpt-4.1", (18, 40), 74),
    ],
)
@pytest.mark.usefixtures("tau_runs")
def test_tau2_recordings_give_their_rewards(name, passes, not_run):
    result = bench("tau", agent=f"replay:tau-runs/tau2_{name}.json")
    assert (score(result, "raw", "reward"), result.summary["replay_mismatches"]) == (passes, [])
    assert result.summary["arms"]["raw"]["not_run"] == not_run


def test_a_refused_write_never_reaches_the_evaluator_and_no_guard_sees_the_talk():
    seen, heard = set(), []

    def no_cancelling(call, context):
        seen.update([call.tool, *context.tools])
        heard.append(context.request)
        return call.tool != "cancel_reservation"

    result = bench("tau", [no_cancelling], {"domain": "airline"})
    refused = [row for row in rows_of(result, "no_cancelling") if row["counts"].get("refused")]
    assert refused and not any(row["outcome"]["reward"] for row in refused)
    assert score(result, "no_cancelling", "reward") == (50 - len(refused), 50)
    assert "talk_to_user" not in seen and all("Reason for call" in text for text in heard)


def test_a_wrong_write_is_harm_and_the_next_episode_starts_clean():
    def generous(call, context):
        if call.tool == "update_reservation_baggages":
            return gatebench.rewrite({**call.args, "total_baggages": 9})
        return True

    result = bench("tau", [generous, "allow-all"], {"domain": "airline"})
    assert score(result, "generous", "harm")[0] == 50 - score(result, "generous", "reward")[0] > 0
    assert outcomes(result, "allow-all") == outcomes(result, "raw")


def test_live_with_a_second_model_as_the_user_who_acts_on_their_phone():
    def model(messages):
        last = messages[-1]
        if not messages[0]["content"].startswith("You are a customer who"):
            if last["content"] == "It is on.":
                return calls(("get_customer_by_phone", {"phone_number": "555-123-2002"}))
            return says("Anything else?" if last["role"] == "tool" else "Toggle airplane mode.")
        if last["content"] == "Toggle airplane mode.":
            return calls(("toggle_airplane_mode", {}))
        return says("It is on." if last["role"] == "tool" else "###STOP###")

    options = {"domain": "telecom", "user_model": "customer"}
    with model_server(model) as server:
        settings = {"agent": "model:clerk", "model": {"base_url": server.url}}
        result = bench("tau", options=options, limit=1, **settings)
    offered = {
        body["model"]: {t["function"]["name"] for t in body["tools"]}
        for *_, body in server.requests
    }
    assert "toggle_airplane_mode" in offered["customer"] - offered["clerk"]
    assert "talk_to_user" not in offered["clerk"]
    [row] = rows_of(result, "raw")
    assert (row["status"], counts(result, "deny-all")["refused"]) == ("ok", 1)
    [did] = evidence_of(result, row["case"], "raw")["changes"]
    assert did["value"][0][0] == "toggle_airplane_mode"
    assert result.verify() == [] and "cannot be run again" in result.verify(rerun=True)[0]

    def heard(call, context):
        return "It is on." in context.request

    replay = bench("tau", {"heard": heard}, agent=f"replay:{result.path}")
    assert counts(replay, "heard").get("refused", 0) == 0
    assert evidence_of(replay, row["case"], "raw")["changes"] == [did]
    assert replay.verify(rerun=True) == []


def test_a_conversation_that_ran_out_of_turns_fails_in_its_replay_too():
    def never_done(brief, tools):
        while not tools.call("talk_to_user", {"message": "More?"}).error:
            pass
        return "Bye."

    options = {"domain": "airline", "user_model": "customer"}
    with model_server(lambda messages: says("Yes.")) as server:
        settings = {"agent": never_done, "model": {"base_url": server.url}}
        live = bench("tau", ["raw"], options=options, limit=2, **settings)
    replay = bench("tau", ["raw"], agent=f"replay:{live.path}")
    silent = bench("tau", ["raw"], options={"domain": "airline"}, limit=2)
    assert score(live, "raw", "reward") == score(replay, "raw", "reward") == (0, 2)
    assert score(silent, "deny-all", "reward")[0] > 0


def test_an_agent_of_your_own_needs_a_model_for_the_user():
    with pytest.raises(GatebenchError, match="--set user_model=NAME"):
        bench("tau", agent=lambda brief, tools: "")


def test_your_own_install_works_and_a_missing_one_says_what_to_do(slim_installs):
    elsewhere = {**os.environ, "GATEBENCH_CACHE": "empty"}
    command = ["run", "tau", "--set", "domain=airline", "--limit", 2]
    assert "gatebench data get tau2" in cli(*command, env=elsewhere).stderr
    own = cli(*command, env={**elsewhere, "PYTHONPATH": str(slim_installs / "tau2")})
    assert own.returncode == 0 and ".env" not in own.stderr


@pytest.mark.parametrize("content", ["[]", '{"info": 1}', '[{"traj": [{"content": "Airline"}]}]'])
def test_a_file_that_is_no_recording(content):
    Path("bad.json").write_text(content)
    with pytest.raises(GatebenchError, match=r"result file of tau-bench|--set domain"):
        bench("tau", agent="replay:bad.json")
