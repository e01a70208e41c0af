"""A call counts once, however many spans and events show it, and even if only a reply does."""

import json

import pytest
from logs_support import collected, counts, export, read, span, tool_span
from support import doubted, score

import gatebench

PAY, MCP = {"n": 1}, {"mcp.method.name": "tools/call", "jsonrpc.request.id": "3"}


def client(id, args=PAY, parent=""):
    return tool_span(id, "pay", args, parent, MCP, kind=3)


def server(id, args=PAY, parent=""):
    return tool_span(id, "pay", args, parent, MCP, kind="SPAN_KIND_SERVER")


@pytest.mark.parametrize(
    ("spans", "calls"),
    [
        ([client(1), server(2, parent=1)], 1),
        ([client(1, None), span(2, {}, 1), server(3, parent=2)], 1),
        ([client(2), server(1, None, 2)], 1),
        ([client(1), server(2)], 1),
        ([tool_span(1, "bank_pay"), client(2, None, 1), server(3, parent=2)], 1),
        ([client(1), server(2, parent=1), client(3), server(4, parent=3)], 2),
        ([client(1), server(2, parent=1), server(3, parent=1)], 2),
        ([client(1), server(2, {"n": 2}, 1)], 2),
        ([tool_span(1, "plan", PAY), server(2, parent=1)], 2),
        ([span(1, {}), server(2, parent=1), server(3, parent=1)], 2),
    ],
)
def test_the_client_and_the_server_of_one_call(spans, calls):
    assert counts(read([export(*spans)])[0]) == (calls, 0, 0)


def test_a_client_and_a_server_in_two_files():
    assert counts(read([export(client(1))], [export(server(2, parent=1))])[0]) == (1, 0, 0)


def reply(*amounts, id="call_0"):
    parts = [{"type": "tool_call", "id": id, "name": "pay", "arguments": {"n": n}} for n in amounts]
    return {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}


def logged(id, attributes):
    record = {"traceId": "t", "spanId": str(id), "eventName": "details", "attributes": attributes}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}


def test_a_call_in_an_event_counts_unless_a_span_has_it():
    ran = export(tool_span(2, "pay", PAY, attributes={"gen_ai.tool.call.id": "call_0"}))
    assert counts(read([logged(1, reply(1))])[0]) == (1, 0, 0)
    assert counts(read([export(span(1, reply(1))), logged(1, reply(1))])[0]) == (1, 0, 0)
    assert counts(read([logged(1, reply(1)), ran])[0]) == (1, 0, 0)
    assert counts(read([logged(1, reply(1))], [ran])[0]) == (1, 0, 0)
    assert counts(read([logged(1, reply(1)), ran, logged(3, reply(9))])[0]) == (2, 0, 0)
    assert counts(read([logged(1, reply(1)), export(tool_span(2, "pay", PAY))])[0]) == (1, 0, 0)
    assert counts(read([ran, logged(3, {"tool_name": "rm"})])[0]) == (1, 1, 0)


def test_replies_that_reuse_an_id():
    chats = [span(n, reply(amount), 1) for n, amount in ((2, 5), (3, 5), (4, 6))]
    _, [trace] = read([export(span(1, reply(6)), *chats)])
    assert [call[1]["n"] for call in trace.calls] == [5, 5, 6]
    blank = [tool_span(n, "pay", attributes={"gen_ai.tool.call.id": "call_0"}) for n in (2, 4)]
    _, [trace] = read([export(span(1, reply(5)), span(3, reply(6)), *blank)])
    assert [call[1]["n"] for call in trace.calls] == [5, 6]


def test_events_from_the_opentelemetry_sdk(write):
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider

    provider, exporter = LoggerProvider(), InMemoryLogRecordExporter()
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    emit = provider.get_logger("test").emit
    asked = {"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{"n": 1}'}}
    tracer = TracerProvider().get_tracer("test")
    with tracer.start_as_current_span("chat", attributes={"user.id": "ana"}) as chat:
        emit(event_name="gen_ai.user.message", body={"content": "Go."})
        emit(event_name="gen_ai.choice", body={"index": 0, "message": {"tool_calls": [asked]}})
        emit(event_name="gen_ai.assistant.message", body={"tool_calls": [asked]})
        emit(body="Started.")
        chat.add_event("gen_ai.client.inference.operation.details", reply(2))
    logs = exporter.get_finished_logs()
    printed = write("console.txt", "\n".join(each.to_json() for each in (*logs, chat)))
    found, [trace] = collected(printed)
    assert counts(found) == (2, 0, 0) and all(trace.times)
    assert sorted(call[1]["n"] for call in trace.calls) == [1, 2]
    assert (trace.request, trace.user) == ("Go.", "ana")


def as_otlp(value):
    if isinstance(value, dict):
        return {
            "kvlistValue": {"values": [{"key": k, "value": as_otlp(v)} for k, v in value.items()]}
        }
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(as_otlp, value)]}}
    return {"stringValue": value}


def test_a_choice_in_the_body_of_a_record_with_no_ids():
    asked = {"id": "a", "function": {"name": "pay", "arguments": '{"n": 1}'}}
    record = {"eventName": "gen_ai.choice", "body": as_otlp({"message": {"tool_calls": [asked]}})}
    _, [trace] = read([{"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}])
    assert [call[:2] for call in trace.calls] == [["pay", PAY]]


def asks(id, n):
    return {
        "role": "assistant",
        "tool_calls": [{"id": id, "function": "pay", "arguments": {"n": n}}],
    }


def model(message):
    return {"event": "model", "output": {"choices": [{"message": message}]}}


def sample(messages, events, **more):
    return [{"id": 1, "epoch": 1, "messages": messages, "events": events, **more}]


def test_inspect_with_a_bridged_agent():
    paid = {"role": "tool", "tool_call_id": "a", "content": "attachment://r"}
    messages = [{"role": "user", "content": "Go."}, asks("a", 1), paid]
    hosted = {"event": "tool", "id": "x", "function": "pay", "arguments": {"n": 3}}
    events = [
        *(model(asks("a", 1)), model(asks("sub-agent", 2)), model(asks("c", 3))),
        hosted | {"metadata": {"bridge": {"proposal_id": "c"}}},
        *({"event": "span_begin", "type": "scorers"}, model(asks("grader", 4))),
    ]
    pool = {"messages": [{"role": "tool", "tool_call_id": "sub-agent", "content": "Two."}]}
    _, [trace] = read(sample(messages, events, attachments={"r": "One."}, events_data=pool))
    assert [(call[1]["n"], call[2]) for call in trace.calls] == [(1, "One."), (2, "Two."), (3, "")]


def test_inspect_with_no_events_and_with_an_attempt_that_failed():
    example = asks("shown", 0) | {"source": "input"}
    failed = [{"events": [model(asks("b", 2))]}]
    _, traces = read(sample([example, asks("a", 1)], [], error_retries=failed))
    assert [[call[1]["n"] for call in trace.calls] for trace in traces] == [[1], [2]]


def test_a_call_that_no_span_shows_is_a_doubt_and_no_call(write):
    spans = export(span(1, reply(1, id="a")), tool_span(2, "pay", PAY), span(3, reply(900, id="b")))
    run = gatebench.backtest(write("spans.json", json.dumps(spans)), ["deny-all"], quiet=True)
    assert score(run, "deny-all", "interrupted") == (1, 1)
    assert doubted(run, "unread_input", "1 call that no span shows, such as one to pay")
    assert run.verify() == []


def test_spans_in_a_wrapper_that_is_not_known_are_unread():
    record = export(tool_span(1, "pay", PAY))
    record["resourceSpans"].append({"groupedSpans": [{"spans": [tool_span(2, "pay", {"n": 2})]}]})
    assert counts(read([record])[0]) == (1, 1, 0)
