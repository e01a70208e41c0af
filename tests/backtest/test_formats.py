"""Each format gives the calls that an independent count gives."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import pytest
from support import shop, write_lines

import gatebench
from gatebench.plugins import Case
from gatebench.results.store.logged import read_index, read_trace
from gatebench.sources.logs.collecting import collect

SAMPLES = Path(__file__).with_name("samples")


def found_in(*places):
    folder = Path(f"found-{len(list(Path().glob('found-*')))}")
    folder.mkdir()
    found = collect([*map(Path, places)], folder, lambda *_: None, folder)
    cases = (Case(id, None, True, truth=at) for id, at in read_index(folder))
    return found, [read_trace(folder, case) for case in cases]


def total(found):
    return sum(count.calls for count in found.formats.values())


def calls_in(*places):
    found, traces = found_in(*places)
    assert found.reasons == []
    return [[call[:3] for call in trace.calls] for trace in traces]


def in_text(pattern):
    return lambda file: len(re.findall(pattern, file.read_text()))


def mini_commands(file):
    said = (
        m["content"] for m in json.loads(file.read_text())["messages"] if m["role"] == "assistant"
    )
    return sum(text.count("```bash\n") == 1 for text in said)


def inspect_events(file):
    with zipfile.ZipFile(file) as archive:
        return len(re.findall(rb'"event": ?"tool"', archive.read("samples/0_epoch_1.json")))


def langfuse_tools(file):
    tools = [o for o in json.loads(file.read_text())["observations"] if o["type"] == "TOOL"]
    # These two log their tools as plain spans: HelloTool and ByeTool, and Web-Search.
    return len(tools) or {"koog": 2, "langgraph": 1}[file.name.split("-")[0]]


COUNTERS = {
    "coding/claude-code/*": in_text(r'"type": ?"tool_use"'),
    "coding/codex/fixture*": in_text(r'"response_item", ?"payload": ?{"type": ?"\w*_call"'),
    "coding/codex/*rollout*": in_text(r'"type": ?"function_call"'),
    "coding/codex/*exec*": in_text(r'"exit_code": ?\d'),
    "coding/commands/*": in_text(r'{"tool": ?"bash"'),
    "coding/atif/*": in_text(r'"function_name"|\\"keystrokes\\": \\"(?:mkdir|echo|printf|cat)'),
    "coding/mini-swe-agent/*": mini_commands,
    "coding/swe-agent/*": lambda file: len(json.loads(file.read_text())["trajectory"]),
    "coding/openhands/*": in_text(r'"kind": ?"ActionEvent"'),
    "coding/responses-api/*": in_text(r'"type": ?"function_call"'),
    "traces/inspect/*": inspect_events,
    "traces/langfuse/*": langfuse_tools,
    "traces/langsmith/*": in_text(r'"run_type": ?"tool"'),
    "traces/openinference/*": in_text(r'"openinference.span.kind": ?"TOOL"'),
    "traces/otel/*": in_text(r': ?"execute_tool"'),
}


@pytest.mark.parametrize("pattern", COUNTERS)
def test_real_samples(agent_traffic, pattern):
    files = sorted(agent_traffic.glob(pattern))
    assert files
    for file in files:
        found, _ = found_in(file)
        counted = total(found) + sum(found.unread.values())
        assert (counted, found.reasons) == (COUNTERS[pattern](file), []), file.name


def test_the_traps_of_the_real_samples(agent_traffic):
    def first(name):
        return calls_in(agent_traffic / name)[0][0][:2]

    assert first("coding/codex/exec-json-golden.jsonl")[1] == {
        "command": "sed -n '1,220p' README.md"
    }
    assert first("traces/openinference/smolagents_live_spans.json") == [
        "web_search",
        {"query": "population of Tokyo"},
    ]
    assert first("traces/langfuse/claude-agent-2025-12-22.trace.json")[1] == {"city": "Berlin"}
    assert first("traces/langfuse/google-adk-2025-08-28.trace.json") == ["say_hello", {}]
    assert list(calls_in(agent_traffic / "traces/langsmith")[0][-1][1]) == ["query"]
    assert total(found_in(*agent_traffic.glob("traces/langfuse/openai-agents*"))[0]) == 1
    assert len(calls_in(agent_traffic / "coding/responses-api")) == 15
    with pytest.raises(gatebench.GatebenchError, match="none of its calls has its arguments"):
        gatebench.backtest(agent_traffic / "traces/otel/autogen_live_spans.json")


def test_trials_whose_provider_repeated_an_id_all_count(tau_runs):
    file = tau_runs / "v1_airline_gpt-4o_4trials.json.gz"
    runs = json.loads(gzip.decompress(file.read_bytes()))
    calls = sum(len(m.get("tool_calls") or ()) for run in runs for m in run["traj"])
    assert total(found_in(file)[0]) == calls


def test_a_log_of_the_current_inspect():
    _, [trace] = found_in(SAMPLES / "current.eval")
    long = "long " * 200
    assert [call[:3] for call in trace.calls] == [
        ["note", {"text": "short"}, "Kept: short"],
        ["note", {"text": long}, f"Kept: {long}"],
    ]
    assert trace.request == "Keep two notes." and "text" in trace.tools[0].parameters["properties"]


def test_spans_from_the_opentelemetry_sdk(write):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    span = provider.get_tracer("test").start_as_current_span

    def tool(name, **more):
        kind = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        return span(
            f"execute_tool {name}",
            attributes=kind | {f"gen_ai.tool.call.{k}": v for k, v in more.items()},
        )

    earlier = {"type": "tool_call", "id": "1", "name": "outer", "arguments": {"n": 1}}
    told = [{"role": "user", "parts": [{"type": "text", "content": "Go."}]}]
    told.append({"role": "assistant", "parts": [earlier]})
    with span("invoke_agent"):
        with tool("outer", arguments='{"n": 1}', result="one"), tool("inner", arguments="{}"):
            pass
        with span("chat", attributes={"gen_ai.input.messages": json.dumps(told)}), tool("silent"):
            pass
    spans = exporter.get_finished_spans()
    # As the collector does: one export on each line, in the order of their ending.
    write_lines(Path("otlp.json"), [MessageToDict(encode_spans([each])) for each in spans])
    write("console.txt", "\n".join(each.to_json() for each in spans))
    for file in ("otlp.json", "console.txt"):
        found, [trace] = found_in(file)
        expected = [["outer", {"n": 1}, "one"], ["inner", {}, None], ["silent", None, None]]
        assert [call[:3] for call in trace.calls] == expected
        assert (trace.request, found.unread, total(found)) == ("Go.", {"silent": 1}, 2)


ASK = {"role": "user", "content": "Pay."}
ID = "call_0123456789abcdef"
PAY = {"name": "pay", "arguments": '{"euros": 5}'}
SAID = {"role": "assistant", "content": None, "tool_calls": [{"id": ID, "function": PAY}]}
PAID = {"role": "tool", "tool_call_id": ID, "content": "Paid."}
USE = {"type": "tool_use", "id": ID, "name": "pay", "input": {"euros": 5}}
RESULT = {
    "role": "user",
    "content": [{"type": "tool_result", "tool_use_id": ID, "content": "Paid."}],
}
ITEM = {"type": "function_call", "id": "fc_1", "call_id": ID, **PAY}
OUTPUT = {"type": "function_call_output", "call_id": ID, "output": "Paid."}
DONE = {"role": "assistant", "content": "Done."}


def chunk(**function):
    delta = {"tool_calls": [{"index": 0, "function": function}]}
    return {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]}


def response(id, output, **request):
    return {"request": request, "response": {"object": "response", "id": id, "output": output}}


CHUNKS = [chunk(name="pay", arguments=""), chunk(arguments='{"euros"'), chunk(arguments=": 5}")]
EVENTS = [
    {"type": "message_start", "message": {"role": "assistant", "content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {**USE, "input": {}}},
    {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"euros": 5}'}},
    {"type": "content_block_stop", "index": 0},
]
WITH_THE_RESULT = {
    "chat": [{"messages": [ASK, SAID, PAID]}],
    "each request": [
        {"request": {"messages": [ASK]}, "response": {"choices": [{"message": SAID}]}},
        {"request": {"messages": [ASK, SAID, PAID]}, "response": {"choices": [{"message": DONE}]}},
    ],
    "batch input": [{"custom_id": "a", "url": "/v1", "body": {"messages": [ASK, SAID, PAID]}}],
    "anthropic": [
        {
            "system": "Be good.",
            "messages": [ASK, {**SAID, "tool_calls": [], "content": [USE]}, RESULT],
        }
    ],
    "responses": [{"input": [ASK, ITEM, OUTPUT]}],
    "chained responses": [
        response("r1", [ITEM], input="Pay."),
        response("r2", [{"type": "message", **DONE}], input=[OUTPUT], previous_response_id="r1"),
    ],
}
WITHOUT = {
    "batch output": [{"custom_id": "a", "response": {"body": {"choices": [{"message": SAID}]}}}],
    "anthropic batch": [
        {"custom_id": "a", "result": {"message": {"role": "assistant", "content": [USE]}}}
    ],
    "chunks": CHUNKS,
    "chunks beside their request": [{"request": {"messages": [ASK]}, "response": CHUNKS}],
    "anthropic events": EVENTS,
    "responses events": [{"type": "response.output_item.done", "output_index": 0, "item": ITEM}],
}


@pytest.mark.parametrize("name", [*WITH_THE_RESULT, *WITHOUT])
def test_the_apis_of_models(name):
    write_lines(Path("log"), (WITH_THE_RESULT | WITHOUT)[name])
    assert calls_in("log") == [
        [["pay", {"euros": 5}, "Paid." if name in WITH_THE_RESULT else None]]
    ]


def test_a_stream_as_it_came_over_the_wire_and_one_that_broke_off(write):
    write("whole", "".join(f"event: e\ndata: {json.dumps(e)}\n\n" for e in CHUNKS) + "data: [DONE]")
    assert calls_in("whole") == [[["pay", {"euros": 5}, None]]]
    for events in (CHUNKS[:2], EVENTS[:2]):
        write_lines(Path("cut"), events)
        assert found_in("cut")[0].unread == {"pay": 1}


def session(name, *ids):
    uses = [{**USE, "id": f"toolu_{id:020}", "input": {"n": id}} for id in ids]
    return [{"type": "assistant", "sessionId": name, "message": {"content": [u]}} for u in uses]


def test_a_resumed_session_counts_only_what_is_new_and_keeps_its_history():
    Path("logs").mkdir()
    write_lines(Path("logs/a.jsonl"), session("a", 1, 2, 2))
    Path("logs/b.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, session("b", 1, 2, 3))).encode())
    )
    run = gatebench.backtest(
        "logs", {"g": lambda call, context: len(context.history) != 2}, quiet=True
    )
    assert run.summary["backtest"]["found"]["repeats"] == 3
    [group] = run.summary["backtest"]["arms"]["g"]["by_tool"]
    assert [each["args"] for each in group["examples"]] == ['{"n":3}']
    assert run.summary["arms"]["g"]["metrics"]["refused"]["denominator"] == 3


def test_a_damaged_line_costs_that_line(write):
    first, second, third = map(json.dumps, session("a", 1, 2, 3))
    found, _ = found_in(write("cut.jsonl", f"{first}\n{second}\n{third[:50]}"))
    assert (total(found), found.skipped) == (
        2,
        0,
    ) and "line 3: the last line is cut" in found.notes[0]
    for text in (f"{first}\n{second[:50]}\n{third}\n", f"{first[:21]}\n{second}\n{third}\n"):
        found, _ = found_in(write("torn.jsonl", text))
        assert (total(found), found.skipped) == (2, 1) and "not valid JSON" in found.reasons[0]


def test_half_a_character_and_odd_arguments(write):
    odd = '{"tool": "a", "args": {"x": NaN}}, {"tool": "b"}, {"tool": "c", "args": "ls"}, 7'
    cut = '{"tool": "d", "args": {"x": "\\ud83d"}, "result": "\\ud83d"}'
    found, [trace] = found_in(write("log.jsonl", f'{{"calls": [{odd}, {cut}]}}'))
    assert found.unread == {"a": 1, "b": 1, "c": 1, "": 1} and trace.calls[4][1:3] == [
        {"x": "?"},
        "?",
    ]


def test_a_run_of_ours():
    run = shop()
    assert total(found_in(run.path)[0]) == run.summary["arms"]["raw"]["counts"]["calls"]
