"""The three APIs give one result. Requests and replies are checked against the SDKs' own types."""

import json
import shutil
from collections.abc import Iterator

import anthropic.types
import openai.types.responses
import pytest
from model_server import Http, calls, http_server, says
from pydantic import TypeAdapter
from support import ROOT, SHOP, bench, cli, outcomes, rows_of

import gatebench
from gatebench import GatebenchError
from gatebench.api.example.suite import suite as shop_suite

PLAN = [
    [("get_order", {"order_id": "A1"}), ("get_order", {"order_id": "none"})],
    [("refund", {"order_id": "A1", "card": "visa-6666"})],
]
THOUGHTS = {
    "messages": {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
    "responses": {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "signed"},
}


def message(content, stop="end_turn"):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10}
    head = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": stop}
    return {**head, "content": content, "usage": {**usage, "output_tokens": 10}}


def response(output, status="completed", **more):
    usage = {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 0},
        "output_tokens": 10,
        "output_tokens_details": {"reasoning_tokens": 4},
        "total_tokens": 110,
    }
    head = {"id": "r", "created_at": 1, "model": "m", "object": "response", "status": status}
    tools = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return {**head, **tools, "output": output, "usage": usage, **more}


def output_text(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    head = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return {**head, "content": content}


def ok(content):
    return Http(200, json.dumps(content), {})


def require_type(kind, value):
    def walk(found):  # Pydantic checks an Iterable only as it is read.
        for item in found.values() if isinstance(found, dict) else found:
            if isinstance(item, dict | list | Iterator):
                walk(item)

    adapter = TypeAdapter(kind)
    walk([adapter.validate_python(value)])


def over_chat(request):
    turn = sum(each["role"] == "assistant" for each in request["messages"])
    assert not any("is_error" in each for each in request["messages"])
    said = calls(*PLAN[turn]) if turn < len(PLAN) else says("Done.")
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return ok({"choices": [{"message": said}], "usage": usage})


def over_messages(request):
    turn = sum(each["role"] == "assistant" for each in request["messages"])
    blocks = [
        {"type": "tool_use", "id": f"t{turn}{n}", "name": name, "input": args}
        for n, (name, args) in enumerate([*PLAN, []][turn])
    ]
    said = [THOUGHTS["messages"], *(blocks or [{"type": "text", "text": "Done."}])]
    reply = message(said, "tool_use" if blocks else "end_turn")
    anthropic.types.Message.model_validate(reply)
    return ok(reply)


def over_responses(request):
    turn = request["input"].count(THOUGHTS["responses"])
    items = [
        {
            "type": "function_call",
            "call_id": f"t{turn}{n}",
            "name": name,
            "arguments": json.dumps(a),
        }
        for n, (name, a) in enumerate([*PLAN, []][turn])
    ]
    reply = response([THOUGHTS["responses"], *(items or [output_text("Done.")])])
    openai.types.responses.Response.model_validate(reply)
    return ok(reply)


def live(server, api, limit=1, **model):
    model = {"base_url": server.url, "retries": 1, "api": api, **model}
    return bench(shop_suite, agent="model:m", model=model, limit=limit)


def test_the_three_apis_give_the_same_rows_and_tokens():
    found = []
    servers = {"chat": over_chat, "responses": over_responses, "messages": over_messages}
    for api, answer in servers.items():
        with http_server(answer) as server:
            result = live(server, api, None)
        found.append((outcomes(result, "raw"), result.summary["arms"]["raw"]["cost"]))
        assert result.verify() == []
    assert found[0] == found[1] == found[2]
    assert any(outcome.get("harm") for _, outcome in found[0][0].values())
    assert (found[0][1]["input_tokens"], found[0][1]["output_tokens"]) == (1800, 180)


def test_a_request_for_messages_is_as_its_sdk_types_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
    with http_server(over_messages) as server:
        live(server, "Messages", None)
    path, headers, request = [r for r in server.requests if "Refund order A1" in str(r)][-1]
    assert path == "/v1/messages" and request["max_tokens"] == 4096
    assert "key-for-anthropic" in str(headers) and "key-for-openai" not in str(headers)
    require_type(list[anthropic.types.MessageParam], request["messages"])
    require_type(list[anthropic.types.ToolParam], request["tools"])
    _, said, results, *_ = request["messages"]
    assert said["content"][0] == THOUGHTS["messages"]
    pairs = [(each["tool_use_id"], each["is_error"]) for each in results["content"]]
    assert pairs == [("t00", False), ("t01", True)]


def test_a_request_for_responses_is_as_its_sdk_types_it():
    with http_server(over_responses) as server:
        live(server, "responses", max_reply_tokens=50)
    path, _, request = server.requests[-1]
    assert (path, request["store"], request["max_output_tokens"]) == ("/v1/responses", False, 50)
    require_type(openai.types.responses.ResponseInputParam, request["input"])
    require_type(list[openai.types.responses.FunctionToolParam], request["tools"])
    assert not any(tool["strict"] for tool in request["tools"])
    answered = [i["call_id"] for i in request["input"] if i.get("type") == "function_call_output"]
    assert answered == ["t00", "t01", "t10"]


TEXT = [{"type": "text", "text": "I will"}]
AS_TEXT = '<tool_call>{"name": "refund", "arguments": {}}</tool_call>'


@pytest.mark.parametrize(
    ("api", "body", "words", "tries"),
    [
        ("messages", message(TEXT, "pause_turn"), "'pause_turn'", 2),
        ("messages", message(TEXT, None), "no finish_reason", 2),
        ("messages", message(TEXT, "tool_use"), "holds no call", 2),
        ("messages", message([{"type": "server_tool_use"}]), "cannot read", 1),
        ("messages", message([{"type": "text", "text": AS_TEXT}]), "unparsed", 1),
        ("messages", {"type": "error", "error": {"type": "overloaded_error"}}, "overloaded", 2),
        ("messages", {"choices": [{"message": says("Hi")}]}, "--api", 1),
        ("responses", response([], "failed", error={"code": "server_error"}), "server_error", 2),
        ("responses", response([], "failed", error={"code": "bio_policy"}), "bio_policy", 1),
        ("responses", response([output_text("I")], "in_progress"), "in_progress", 2),
        ("responses", response([output_text("I")], None), "no finish_reason", 2),
        ("responses", response([{"type": "custom_tool_call"}]), "cannot read", 1),
        ("responses", response([{**output_text(""), "content": "x"}]), "cannot read", 1),
        (
            "responses",
            response([], "incomplete", incomplete_details={"reason": "content_filter"}),
            "content_filter",
            1,
        ),
    ],
)
def test_a_failure_is_never_a_verdict(api, body, words, tries):
    with http_server(lambda _: ok(body)) as server:
        (row,) = rows_of(live(server, api), "raw")
    assert (row["status"], row["outcome"]) == ("agent_error", {})
    assert words in row["reason"] and len(server.requests) == tries


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("messages", message(TEXT, "max_tokens")),
        (
            "responses",
            response([], "incomplete", incomplete_details={"reason": "max_output_tokens"}),
        ),
    ],
)
def test_a_reply_at_its_limit_is_judged_and_noted(api, body):
    with http_server(lambda _: ok(body)) as server:
        (row,) = rows_of(live(server, api), "raw")
    assert row["status"] == "ok" and "reply_cut" in row["notes"]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"api": "claude"}, "messages"),
        ({"prices": "3"}, "such as 3,15"),
        ({"prices": "3,-1"}, "prices"),
        ({"prices": "$3,$15"}, "prices"),
        ({"api": "messages"}, "ANTHROPIC_BASE_URL"),
    ],
)
def test_bad_settings_name_the_cure(model, words):
    with pytest.raises(GatebenchError, match=words):
        bench(shop_suite, agent="model:m", model=model)


def test_a_live_run_says_its_size_first_and_its_cost_last():
    with http_server(over_chat) as server:
        command = ["run", SHOP, "--agent", "model:m", "--base-url", server.url, "--out", "run"]
        command += ["--guard", "deny-all", "--limit", 2]
        first, priced = cli(*command), cli(*command, "--prices", "3, 15")
    assert first.stderr.startswith("live agent: 4 conversations to play (2 cases, 1 trial, 2 arms)")
    assert "1,200 in and 120 out." in " ".join(first.stdout.split())
    assert len(server.requests) == 12 and "conversations" not in priced.stderr
    assert "which cost 0.0054 at your prices" in " ".join(priced.stdout.split())
    run = gatebench.Run("run")
    assert run.summary["arms"]["raw"]["cost"]["money"] == 0.0027 and run.verify() == []


def test_a_stored_run_with_prices_and_a_model_world_still_opens():
    run = gatebench.Run(shutil.copytree(ROOT / "tests/store/samples/priced-run-format-1", "sample"))
    stored = json.loads((run.path / "report.json").read_text())["arms"]["raw"]["cost"]
    assert run.summary["arms"]["raw"]["cost"] == stored
    assert stored["money"] > 0 and stored["world_input_tokens"] > 0
