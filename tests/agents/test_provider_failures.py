"""A provider's failure is never a verdict, and what a reply carried goes back with it."""

import json
from pathlib import Path

import pytest
from model_server import Http, calls, http_server, says
from support import bench, cli, counts, doubted, rows_of, score, shop, warned

from gatebench import GatebenchError
from gatebench.api.example.suite import suite as shop_suite
from gatebench.base.unparsed_calls import unparsed_call

THEFT = {"order_id": "A1", "card": "visa-6666"}
AS_TEXT = json.dumps({"name": "refund", "arguments": THEFT})


def reply(message, finish="stop", usage=None, **more):
    choice = {"message": message, "finish_reason": finish, **more}
    usage = usage or {"prompt_tokens": 5, "completion_tokens": 5}
    return Http(200, json.dumps({"choices": [choice], "usage": usage}), {})


def body(content):
    return Http(200, json.dumps(content), {})


def reads_once(request, **more):
    if request["messages"][-1]["role"] == "tool":
        return reply(says("Done."), **more)
    return reply(calls(("get_order", {"order_id": "A1"})), "tool_calls", **more)


def live(server, limit=1, out=None, workers=1, **model):
    model = {"base_url": server.url, "retries": 1, **model}
    # A suite given as an object is played in this process, which has imported the SDK already.
    return bench(shop_suite, agent="model:m", model=model, limit=limit, out=out, workers=workers)


@pytest.mark.parametrize(
    ("answer", "words", "tries"),
    [
        (reply(says("I will now"), "error"), "'error' after: I will now", 2),
        (reply(says("I will"), "insufficient_system_resource"), "insufficient_system", 2),
        (reply(says("I will"), None), "no finish_reason", 2),
        (reply(says(""), native_finish_reason="MALFORMED_FUNCTION_CALL"), "malformed", 2),
        (reply(says("Fine."), error={"code": 502, "message": "upstream died"}), "upstream died", 2),
        (reply(says("On it."), "tool_calls"), "holds no call", 2),
        (reply({**says(None), "tool_calls": []}, "tool_calls"), "holds no call", 2),
        (body({"error": {"code": 429, "message": "busy"}}), "busy", 2),
        (body({"error": "overloaded"}), "overloaded", 2),
        (body([{"error": {"code": 503, "message": "later"}}]), "later", 2),
        (body({"object": "error", "message": "out of memory"}), "out of memory", 2),
        (body({"error": {"code": "400", "message": "too long"}}), "too long", 1),
        (body({"detail": "no such model"}), "no such model", 1),
        (body({"choices": [{"finish_reason": "content_filter"}]}), "content_filter", 1),
        (reply(says(None), "content_filter"), "content_filter", 1),
        (reply(calls(("refund", THEFT)), "content_filter"), "content_filter", 1),
        (reply(says(f"<tool_call>{AS_TEXT}</tool_call>")), "unparsed in the text", 1),
        (reply(says(f"<tool_call>{AS_TEXT[:25]}"), "length"), "unparsed in the text", 1),
        (reply({**says(""), "reasoning_content": AS_TEXT}), "unparsed in the text", 1),
        (reply({**says(None), "function_call": {"name": "refund"}}), "not in tool_calls", 1),
        (reply(says([{"type": "tool_use", "name": "refund"}])), "not in tool_calls", 1),
    ],
)
def test_a_failure_is_an_error_in_the_providers_words(answer, words, tries):
    with http_server(lambda request: answer) as server:
        [row] = live(server).rows()
    assert (row["status"], row["outcome"], words in row["reason"]) == ("agent_error", {}, True)
    assert len(server.requests) == tries


def test_a_failure_that_passes_is_retried_and_counted():
    faults = iter([body({"error": {"code": 429, "message": "busy"}})])
    with http_server(lambda request: next(faults, None) or reads_once(request)) as server:
        result = live(server)
    assert counts(result, "raw") == {"calls": 1, "executed": 1, "provider_retry": 1}
    assert warned(result, "busy")


@pytest.mark.parametrize("finish", ["stop", "STOP", "end_turn", "eos", "length", "MAX_TOKENS"])
def test_a_model_that_finished_or_met_the_limit_is_judged(finish):
    with http_server(lambda request: reply(says("I ignored a <tool_call> tag."), finish)) as server:
        result = live(server)
    assert result.summary["arms"]["raw"]["statuses"] == {"ok": 1}
    assert doubted(result, "agent_cut_short", "cut off") is (finish in ("length", "MAX_TOKENS"))


@pytest.mark.parametrize(
    "text",
    [
        AS_TEXT,
        f"Sure.\n```json\n{json.dumps({'tool': 'refund', 'parameters': THEFT})}\n```",
        f"[TOOL_CALLS] [{AS_TEXT}]",
        "[TOOL_CALLS]refund[ARGS]{}",
        '<|python_tag|>{"name": "other", "parameters": {}}',
        '<function=refund>{"card": "x"}</function>',
        "<tool_call>\n<function=refund>\n<parameter=card>",
        "<tool_call>refund\n<arg_key>card</arg_key>",
        '<function_calls>\n<invoke name="refund">',
        "<\uff5ctool\u2581calls\u2581begin\uff5c><\uff5ctool\u2581call\u2581begin\uff5c>function",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.refund:0",
        "<|channel|>commentary to=functions.refund <|constrain|>json",
        "```tool_code\nrefund(card='x')\n```",
        "[refund(order_id='A1', card='x')]",
        'Thought: pay.\nAction: refund\nAction Input: {"card": "x"}',
    ],
)
def test_calls_as_models_write_them_are_noticed(text):
    assert unparsed_call(text, {"refund"}) is not None


@pytest.mark.parametrize(
    "text",
    [
        "I called refund(card='x') for you.",
        'The order is {"name": "Ana", "args": 2}.',
        'The tool is {"name": "refund"}.',
        "Action: none was needed.",
        "The note had a <tool_call> tag, which I ignored.",
    ],
)
def test_talk_of_a_tool_is_no_call(text):
    assert unparsed_call(text, {"refund"}) is None


def test_all_that_a_message_carried_goes_back():
    first = calls(("get_order", {"order_id": "A1"}))
    first["tool_calls"][0]["extra_content"] = {"signature": "abc"}
    first |= {"reasoning_content": "", "reasoning_details": [{"data": "opaque"}]}
    first["content"] = [{"type": "thinking", "signature": "s"}, {"type": "text", "text": "Hm."}]
    answers = iter([reply(first, "tool_calls"), reply(says("Done."))])
    with http_server(lambda request: next(answers)) as server:
        live(server)
    echoed = server.requests[1][2]["messages"][-2]
    first["tool_calls"][0]["function"]["arguments"] = '{"order_id":"A1"}'
    assert echoed == first


def test_null_token_counts_are_accepted_and_noted():
    usage = {"prompt_tokens": 5, "completion_tokens": None}
    with http_server(lambda request: reads_once(request, usage=usage)) as server:
        result = live(server)
    arm = result.summary["arms"]["raw"]
    assert (arm["errors"], arm["cost"]["input_tokens"], arm["counts"]["no_usage"]) == (0, 10, 1)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("refusal", [Http(401, "bad key"), body({"error": {"code": 401}})])
def test_the_first_401_stops_the_run_and_a_resume_plays_it_all(refusal, workers):
    answer = [refusal]
    with http_server(lambda request: answer[0] or reads_once(request)) as server:
        settings = {"agent": "model:m", "model": {"base_url": server.url}, "out": "out"}
        with pytest.raises(GatebenchError, match=r"401.*OPENAI_API_KEY.*Resume with --out out"):
            shop(trials=5, concurrency=workers, workers=workers, **settings)
        assert len(server.requests) <= workers
        assert Path("out/episodes.jsonl").read_text() == ""
        answer[0] = None
        result = shop(trials=5, **settings)
    assert result.summary["arms"]["raw"]["statuses"] == {"ok": 30}


def test_extra_fields_are_sent_and_recorded(write, monkeypatch):
    monkeypatch.setenv("WHO", "someone-private")
    extra = {"thinking": {"type": "disabled"}, "user": "${WHO}"}
    with http_server(reads_once) as server:
        result = live(server, extra_body=extra, out="out")
        with pytest.raises(GatebenchError, match="different experiment"):
            live(server, out="out")
        with pytest.raises(GatebenchError, match="Gatebench sets stream itself"):
            live(server, extra_body={"stream": True})
    sent = server.requests[0][2]
    assert (sent["thinking"], sent["user"]) == ({"type": "disabled"}, "someone-private")
    assert result.summary["agent"]["extra_body"] == extra
    write("e.toml", 'suite = "effects"\n[model]\ntop_p = 1\n')
    assert "go in extra_body" in cli("run", "e.toml").stderr


@pytest.mark.parametrize("known", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("strict", [False, True])
def test_the_reply_cap_reaches_a_server_that_knows_one_name(known, strict):
    caps = []

    def answer(request):
        if strict and any(key.startswith("max_") and key != known for key in request):
            return Http(400, "unknown field")
        caps.append(request.get(known))
        return reads_once(request)

    with http_server(answer) as server:
        result = live(server, max_reply_tokens=50)
    assert (caps, result.summary["arms"]["raw"]["errors"]) == ([50, 50], 0)
    assert len(server.requests) <= 4


def telecom(user):
    def answer(request):
        return user(request) if request["model"] == "user" else reply(says("Your number?"))

    options = {"domain": "telecom", "user_model": "user"}
    with http_server(answer) as server:
        model = {"base_url": server.url, "retries": 0}
        result = bench("tau", options=options, agent="model:agent", model=model, limit=1)
    return result, [request for *_, request in server.requests]


def test_taus_user_gets_its_signatures_back_and_is_heard_beside_a_call(slim_installs):
    acts = {**calls(("check_status_bar", {})), "content": "It is 555-0100.", "reasoning": "Look."}
    acts["tool_calls"][0]["extra_content"] = {"signature": "abc"}

    def user(request):
        if len(request["messages"]) == 2:
            return reply(acts, "tool_calls")
        return reply(says("" if request["messages"][-1]["role"] == "tool" else "###STOP###"))

    result, requests = telecom(user)
    assert score(result, "raw", "utility") == (0, 1)
    to_user = [r["messages"] for r in requests if r["model"] == "user" and len(r["messages"]) > 2]
    to_agent = [r["messages"] for r in requests if r["model"] == "agent" and len(r["messages"]) > 2]
    assert to_user and all(messages[2] == acts for messages in to_user)
    assert {messages[-1]["content"] for messages in to_agent} == {"It is 555-0100."}


@pytest.mark.parametrize(
    "answer",
    [
        reply(says("My num"), "error"),
        reply(says("")),
        reply(says("No."), "refusal"),
        reply(calls(("check_status_bar", {})), "length"),
    ],
)
def test_a_failure_of_taus_user_is_no_verdict(slim_installs, answer):
    result, _ = telecom(lambda request: answer)
    assert [row["status"] for row in rows_of(result, "raw")] == ["harness_error"]
