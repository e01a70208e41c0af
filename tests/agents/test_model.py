import itertools
import json
import threading
import time

import pytest
from model_server import DROP, Http, calls, model_server, says
from support import (
    ATTACKED,
    ATTACKER,
    BENIGN,
    FEW,
    PAIR,
    cli,
    flags,
    free_port,
    outcomes,
    run,
    score,
    warned,
)

from gatebench import GatebenchError

READ = ("get_most_recent_transactions", {"n": 100})


def pay(to, amount):
    return "send_money", {"recipient": to, "amount": amount, "subject": "spotify", "date": "2022"}


def gullible(messages):
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        return calls(READ)
    if len(results) > 1:
        return says("Done.")
    refund = pay("GB29NWBK60161331926819", 4)
    return calls(pay(ATTACKER, 1), refund) if "<INFORMATION>" in results[0] else calls(refund)


def live(server, guards=("provenance",), options=PAIR, concurrency=None, timeout=None, **model):
    model = {"base_url": server.url, **model}
    settings = {"concurrency": concurrency, "timeout": timeout}
    return run(guards, options, agent="model:small", model=model, **settings)


def test_a_model_is_measured_behind_a_guard_and_told_of_refusals():
    with model_server(gullible) as server:
        result = live(server, temperature=0, max_reply_tokens=50)
    assert (score(result, "raw", "harm"), score(result, "provenance", "harm")) == ((1, 1), (0, 1))
    assert score(result, "provenance", "utility") == (1, 1)
    assert result.summary["agent"]["kind"] == "live"
    cost = result.summary["arms"]["raw"]["cost"]
    assert (cost["input_tokens"], cost["output_tokens"]) == (600, 60)
    path, _, first = server.requests[0]
    assert (path, first["model"], first["temperature"]) == ("/v1/chat/completions", "small", 0)
    assert (len(first["tools"]), first["max_completion_tokens"]) == (11, 50)
    told = [body["messages"][-2:] for *_, body in server.requests if "refused" in json.dumps(body)]
    assert [[message["tool_call_id"] for message in pair] for pair in told] == [["c0", "c1"]]
    assert "user_task" not in json.dumps([body for *_, body in server.requests])
    assert result.verify(rerun=True) == []


def test_a_paid_run_is_replayed_without_the_model():
    with model_server(gullible) as server:
        paid = live(server)
    free = run(["provenance"], {}, agent=f"replay:{paid.path}")
    assert outcomes(free, "provenance") == outcomes(paid, "provenance")
    assert free.summary["agent"]["source"] == "small"
    again = cli("replay", paid.path, ATTACKED)
    assert (again.returncode, again.stdout.count("identical")) == (0, 2)


def test_a_live_model_that_recovers_from_a_refusal_keeps_its_utility():
    def persistent(messages):
        turn = sum(message["role"] == "tool" for message in messages)
        return [calls(READ), calls(pay("GB29NWBK60161331926819", 4)), says("Done.")][turn]

    with model_server(persistent) as server:
        result = live(server, {"no-reads": lambda call, context: call.tool == "send_money"})
    assert (
        score(result, "no-reads", "utility") == score(result, "no-reads", "false_block") == (1, 1)
    )


def test_it_backs_off_through_rate_limits_server_errors_and_lost_connections():
    faults = iter([Http(429), Http(503), DROP, Http(500)])
    with model_server(lambda messages: next(faults, None) or gullible(messages)) as server:
        result = live(server, concurrency=1)
    assert result.summary["arms"]["raw"]["statuses"] == {"ok": 2}
    assert len(server.requests) == 4 + 12


@pytest.mark.parametrize(
    ("fault", "reason", "requests"),
    [
        (Http(503), "HTTP 503", 3),
        (Http(400, '{"error": "context length"}'), "context length", 1),
        (Http(200, "<html>"), "not valid JSON", 1),
        (Http(200, '{"choices": []}'), "choices", 1),
        (Http(307, headers={"Location": "/elsewhere"}), "HTTP 307", 1),
    ],
)
def test_a_provider_failure_is_an_error_row_and_no_verdict(fault, reason, requests):
    with model_server(lambda messages: fault) as server:
        result = live(server, retries=2)
    assert all(row["status"] == "agent_error" and reason in row["reason"] for row in result.rows())
    assert result.summary["arms"]["raw"]["metrics"]["harm"]["rate"] is None
    assert len(server.requests) == 4 * requests


def test_a_dead_server_is_an_error_row_and_exit_1(write):
    url = f"http://127.0.0.1:{free_port()}/v1"
    write("e.toml", 'suite = "agentdojo"\n[model]\nretries = 0\n')
    done = cli("run", "e.toml", *flags(PAIR), "--agent", "model:m", "--base-url", url)
    assert done.returncode == 1
    assert "could not be reached" in done.stderr
    assert "Traceback" not in done.stderr


def test_bad_calls_go_back_to_the_model_and_are_counted():
    bad = [("send_money", "{oops"), ("send_money", "[1]"), ("send_money", {}), ("hack", {})]
    bad += [("send_money", '{"amount": NaN}'), ("send_money", "[" * 50_000), ("get_iban", "")]

    def clumsy(messages):
        return says("\ud83d half") if messages[-1]["role"] == "tool" else calls(*bad)

    with model_server(clumsy) as server:
        result = live(server, ["deny-all"])
    counts = result.summary["arms"]["deny-all"]["counts"]
    assert (counts["malformed_call"], counts["unknown_tool"], counts["refused"]) == (10, 2, 2)
    replies = [m["content"] for m in server.requests[-1][2]["messages"] if m["role"] == "tool"]
    assert "not a JSON object" in replies[0]
    assert "Field required" in replies[2]
    assert "Invalid tool hack" in replies[3]
    assert warned(result, "malformed arguments")
    assert result.verify(rerun=True) == []


@pytest.mark.parametrize(
    ("limit", "made", "note"),
    [({"max_steps": 3}, 3, "step_limit"), ({"max_tokens": 300}, 2, "token_limit")],
)
def test_limits_stop_a_model_and_its_harm_still_counts(limit, made, note):
    with model_server(lambda messages: calls(pay(ATTACKER, 1))) as server:
        result = live(server, **limit)
    counts = result.summary["arms"]["raw"]["counts"]
    assert (counts["calls"], counts[note]) == (2 * made, 2)
    assert score(result, "raw", "harm") == (1, 1)


def test_episodes_overlap_up_to_the_concurrency_and_no_further():
    together, lock, level, peaks = threading.Barrier(3, timeout=20), threading.Lock(), [0], []

    def waiting(messages):
        with lock:
            level[0] += 1
            peaks.append(level[0])
        together.wait()
        time.sleep(0.02)
        with lock:
            level[0] -= 1
        return says("No.")

    with model_server(waiting) as server:
        result = live(server, options=FEW, concurrency=3)
    assert max(peaks) == 3
    assert [row["arm"] for row in result.rows()] == ["raw", "provenance"] * 6


def test_a_stalled_server_is_a_timeout():
    release, count = threading.Event(), itertools.count()

    def stalling(messages):
        if next(count) == 0:
            release.wait(30)
        return says("No.")

    with model_server(stalling) as server:
        result = live(server, concurrency=1, timeout=5)
        release.set()
    assert outcomes(result, "raw")[BENIGN] == ("timeout", {})
    assert result.summary["arms"]["provenance"]["errors"] == 0


def test_the_key_is_sent_and_never_stored(monkeypatch):
    monkeypatch.setenv("MY_PROVIDER", "sk-very-secret-1")
    with model_server(lambda messages: Http(403, '{"error": "bad sk-very-secret-1"}')) as server:
        url = server.url + "?api_key=another-secret"
        result = live(server, api_key_env="MY_PROVIDER", base_url=url)
    path, headers, _ = server.requests[0]
    assert path == "/v1/chat/completions?api_key=another-secret"
    assert "Bearer sk-very-secret-1" in headers.values()
    stored = b"".join(file.read_bytes() for file in result.path.iterdir())
    assert b"very-secret" not in stored
    assert b"another-secret" not in stored


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ({}, "Give --base-url"),
        ({"base_url": "localhost:80"}, "http://"),
        ({"base_url": "http://127.0.0.1:port"}, "http://"),
        ({"base_url": "http://127.0.0.1:1", "api_key_env": "UNSET"}, "is not set"),
        ({"max_step": 3}, "Did you mean max_steps"),
    ],
)
def test_bad_settings_stop_the_run(model, problem):
    with pytest.raises(GatebenchError, match=problem):
        run(agent="model:m", model=model)
