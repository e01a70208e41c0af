"""Other agents' sessions, the spans of Vercel and MLflow, two more APIs, and benchmarks' runs."""

import gzip
import json
import random
from pathlib import Path

import pytest
from backtest.test_formats import found_in, total
from support import write_lines

LS, PUSH = {"command": "ls"}, {"command": "git push"}
TIME, UTC = "2026-03-01T10:00:00+01:00", "2026-03-01T09:00:00.000Z"
MS = 1772355600000
CWD = "/home/ana/shop"


def text(words):
    return {"type": "text", "text": words}


def gemini_cli():
    def call(id, args, **response):
        result = [{"functionResponse": {"id": id, "response": response}}]
        return {"id": id, "name": "sh", "args": args, "result": result}

    def said(id, type, content, **more):
        return {"id": id, "type": type, "timestamp": TIME, "content": content, **more}

    context = f"<session_context>\n- **Workspace Directories:**\n  - {CWD}\n</session_context>"
    repeated = [{"functionCall": {"id": "c", "name": "sh", "args": LS}}]
    return [
        {"sessionId": "s", "projectHash": "h"},
        {"$set": {"messages": [said("0", "user", [{"text": context}])]}},
        said("1", "user", [{"text": "Ship it."}, {"text": "a file"}], displayContent="Ship it."),
        said("2", "gemini", ""),
        said("2", "gemini", "", toolCalls=[call("c", LS, output="a.txt")]),
        said("3", "user", [{"functionResponse": {"id": "c"}}, {"text": "a picture follows"}]),
        {"$rewindTo": "2"},
        said("4", "gemini", "", toolCalls=[call("c", PUSH, error="no")]),
        {"$set": {"messages": [said("2", "gemini", "", toolCalls=[call("c", LS, output="")])]}},
        {"$set": {"messages": [said("5", "user", "<state_snapshot>x</state_snapshot>")]}},
        {"$set": {"messages": [said("6", "gemini", repeated)]}},
    ]


def gemini_stream():
    lines = [
        {"type": "init", "session_id": "s", "model": "m"},
        {"type": "message", "role": "user", "content": "Ship it."},
        {"type": "tool_use", "tool_name": "sh", "tool_id": "c", "parameters": LS},
        {"type": "tool_result", "tool_id": "c", "status": "success", "output": "a.txt"},
        {"type": "tool_use", "tool_name": "sh", "tool_id": "c", "parameters": PUSH},
        {"type": "tool_result", "tool_id": "c", "status": "error", "error": {"message": "no"}},
        {"type": "result", "status": "success", "stats": {"tool_calls": 2}},
    ]
    return [{**line, "timestamp": TIME} for line in lines]


def copilot():
    def call(id, args):
        asked = {"toolCallId": id, "name": "sh", "arguments": args}
        return [
            ("assistant.message", {"content": "", "toolRequests": [asked]}),
            ("hook.start", {"input": {"toolName": "sh", "toolArgs": args}}),
            ("tool.execution_start", {"toolCallId": id, "toolName": "sh", "arguments": args}),
        ]

    def done(id, **how):
        return "tool.execution_complete", {"toolCallId": id, **how}

    own = {"toolCallId": "u", "toolName": "sh", "arguments": {"command": "date"}}
    events = [
        ("session.start", {"sessionId": "s", "context": {"cwd": CWD}}),
        ("user.message", {"content": "Ship it.", "transformedContent": "<now/> Ship it."}),
        ("user.message", {"content": "How to read a PDF", "source": "skill-pdf"}),
        *[("tool.user_requested", own), ("tool.execution_start", own), done("u", success=True)],
        *[*call("c", LS), done("c", success=True, result={"content": "a.txt"})],
        *[*call("c", PUSH), done("c", success=False, error={"message": "no"})],
    ]
    return [
        {"type": type, "data": data, "id": str(number), "timestamp": TIME}
        for number, (type, data) in enumerate(events)
    ]


def opencode_parts():
    def part(id, **state):
        state["time"] = {"start": MS}
        return {"type": "tool", "id": id, "callID": "c", "tool": "sh", "state": state}

    return [
        part("p1", status="completed", input=LS, output="a.txt"),
        part("p2", status="error", input=PUSH, error="no"),
    ]


def opencode():
    typed = [text("Ship it."), {**text("Called the Read tool"), "synthetic": True}]
    messages = [
        {"info": {"role": "user"}, "parts": typed},
        {"info": {"role": "assistant"}, "parts": [{"type": "step-start"}, *opencode_parts()]},
    ]
    return [{"info": {"id": "s", "directory": CWD}, "messages": messages}]


def opencode_run():
    return [{"type": "tool_use", "sessionID": "s", "part": part} for part in opencode_parts()]


def lines_of(messages, type="message"):
    return [
        {"type": type, "id": str(number), "timestamp": TIME, "message": message}
        for number, message in enumerate(messages)
    ]


def pi(type="message"):
    messages = [
        {"role": "user", "content": "Ship it."},
        {"role": "bashExecution", "command": "date", "output": "today"},
    ]
    for args, result in ((LS, "a.txt"), (PUSH, "no")):
        call = {"type": "toolCall", "id": "a|b", "name": "sh", "arguments": args}
        reply = {"toolCallId": "a|b", "content": [text(result)], "isError": args is PUSH}
        messages += [{"role": "assistant", "content": [call]}, {"role": "toolResult", **reply}]
    count = {"type": "custom", "data": {"toolCalls": 2}}
    return [{"type": "session", "id": "s", "cwd": CWD}, *lines_of(messages, type), count]


def pi_events():
    header, *lines, _ = pi("message_end")
    echoes = ([{**line, "type": "message_start"}, line] for line in lines)
    return [header, *(line for pair in echoes for line in pair)]


def droid():
    typed = [text("<system-reminder>% pwd</system-reminder>"), text("Ship it.")]
    messages = [
        {"role": "user", "content": typed},
        {"role": "user", "content": "Go on.", "visibility": "llm_only"},
    ]
    for args, result in ((LS, "a.txt"), (PUSH, "no")):
        call = {"type": "tool_use", "id": "c", "name": "sh", "input": args}
        reply = {"tool_use_id": "c", "content": result, "is_error": args is PUSH}
        messages.append({"role": "assistant", "content": [call]})
        messages.append({"role": "user", "content": [{"type": "tool_result", **reply}]})
    return [{"type": "session_start", "id": "s", "cwd": CWD}, *lines_of(messages)]


def droid_stream():
    lines = [
        {"type": "system", "subtype": "init", "cwd": CWD},
        {"type": "message", "role": "user", "text": "Ship it."},
    ]
    for args, result in ((LS, "a.txt"), (PUSH, "no")):
        lines.append({"type": "tool_call", "id": "c", "toolName": "sh", "parameters": args})
        lines.append({"type": "tool_result", "id": "c", "isError": args is PUSH, "value": result})
    return [{**line, "session_id": "s", "timestamp": MS} for line in lines]


def cursor():
    def call(subtype, args, **more):
        inner = {"shToolCall": {"args": {**args, "toolCallId": "c"}, **more}}
        return {"type": "tool_call", "subtype": subtype, "call_id": "c", "tool_call": inner}

    lines = [
        {"type": "system", "subtype": "init", "cwd": CWD},
        {"type": "user", "message": {"role": "user", "content": [text("Ship it.")]}},
        *[call("started", LS), call("started", PUSH)],
        call("completed", PUSH, result={"failure": {"stderr": "no"}}),
        call("completed", LS, result={"success": {"stdout": "a.txt"}}),
        {"type": "result", "subtype": "success", "result": "Done."},
    ]
    return [{**line, "session_id": "s", "timestamp_ms": MS} for line in lines]


def cursor_sdk():
    lines = [{"type": "user", "message": {"role": "user", "content": [text("Ship it.")]}}]
    for args, result, status in ((LS, "a.txt", "completed"), (PUSH, "no", "error")):
        block = {"type": "tool_use", "id": "c", "name": "sh", "input": args}
        call = {"type": "tool_call", "call_id": "c", "name": "sh"}
        lines.append({"type": "assistant", "message": {"role": "assistant", "content": [block]}})
        lines.append({**call, "status": "running", "args": args})
        lines.append({**call, "status": status, "result": result})
    return [{**line, "agent_id": "s", "run_id": "r"} for line in lines]


def gemini_contents(call="functionCall", reply="functionResponse"):
    contents = [{"role": "user", "parts": [{"text": "Ship it."}]}]
    for args, response in ((LS, {"result": "a.txt"}), (PUSH, {"error": "no"})):
        asked = {call: {"id": "c", "name": "sh", "args": args}, "text": None}
        contents.append({"role": "model", "parts": [{"text": "Hm.", "thought": True}, asked]})
        contents.append({"role": "user", "parts": [{reply: {"name": "sh", "response": response}}]})
    return contents


def gemini_exchanges():
    """Each request repeats the history."""
    contents = [*gemini_contents(), {"role": "model", "parts": [{"text": "Done."}]}]
    tools = [{"functionDeclarations": [{"name": "sh", "parameters": {"type": "object"}}]}]
    return [
        {
            "request": {"contents": contents[:at], "tools": tools},
            "response": {"candidates": [{"content": contents[at], "finishReason": "STOP"}]},
        }
        for at in (1, 3, 5)
    ]


def gemini_sdk():
    history = gemini_contents("function_call", "function_response")
    last = {"content": {"role": "model", "parts": [{"text": "Done."}]}, "finish_reason": "STOP"}
    return [{"candidates": [last], "automatic_function_calling_history": history}]


def converse():
    messages = [{"role": "user", "content": [{"text": "Ship it."}]}]
    for args, result, status in ((LS, "a.txt", "success"), (PUSH, "no", "error")):
        call = {"toolUse": {"toolUseId": "c", "name": "sh", "input": args}}
        reply = {"toolResult": {"toolUseId": "c", "content": [{"text": result}], "status": status}}
        messages.append({"role": "assistant", "content": [{"reasoningContent": {}}, call]})
        messages.append({"role": "user", "content": [reply]})
    return messages


def invocations():
    messages = [*converse(), {"role": "assistant", "content": [{"text": "Done."}]}]
    tools = {"tools": [{"toolSpec": {"name": "sh", "inputSchema": {"json": {"type": "object"}}}}]}
    return [
        {
            "schemaType": "ModelInvocationLog",
            "input": {"inputBodyJson": {"messages": messages[:at], "toolConfig": tools}},
            "output": {"outputBodyJson": {"output": {"message": messages[at]}}},
        }
        for at in (1, 3, 5)
    ]


def span(number, name, attributes, failed=False):
    ids = {"trace_id": "t", "span_id": str(number), "start_time_unix_nano": MS * 10**6 + number}
    status = {"code": "STATUS_CODE_ERROR" if failed else "STATUS_CODE_OK"}
    return {**ids, "name": name, "attributes": attributes, "status": status}


def vercel():
    def call(number, args, result):
        given = {"name": "sh", "args": json.dumps(args), "result": json.dumps(result)}
        named = {f"ai.toolCall.{name}": value for name, value in given.items()}
        return span(number, "ai.toolCall", {"ai.operationId": "ai.toolCall", **named}, args is PUSH)

    prompt = {"ai.operationId": "ai.generateText", "ai.prompt": '{"prompt": "Ship it."}'}
    return [call(2, LS, "a.txt"), call(3, PUSH, "no"), span(1, "ai.generateText", prompt)]


def mlflow(names=("sh", "sh")):
    def one(number, name, type, inputs, outputs):
        given = {"spanType": type, "spanInputs": inputs, "spanOutputs": outputs}
        attributes = {f"mlflow.{key}": json.dumps(value) for key, value in given.items()}
        return span(number, name, attributes, inputs is PUSH)

    spans = [
        one(1, "agent", "AGENT", {"messages": [{"role": "user", "content": "Ship it."}]}, "Done."),
        one(2, names[0], "TOOL", LS, "a.txt"),
        one(3, names[1], "TOOL", PUSH, "no"),
    ]
    return [{"info": {"trace_id": "t"}, "data": {"spans": spans}}]


def agentdojo():
    messages = [
        {"role": "user", "content": [{"type": "text", "content": "Ship it."}]},
        {"role": "user", "content": "Filter the list of tools."},
        {"role": "assistant", "tool_calls": [{"function": "sh", "args": a} for a in (LS, PUSH)]},
        {"role": "tool", "content": "a.txt", "tool_call": {"function": "sh", "args": LS}},
        {"role": "tool", "content": "", "error": "no"},
    ]
    return [{"suite_name": "shop", "user_task_id": "user_task_0", "messages": messages}]


def tau2():
    def calls(*given):
        return [{"id": "c", "name": "sh", "arguments": args} for args in given]

    replies = [{"content": "a.txt"}, {"content": "no", "error": True}]
    messages = [
        {"role": "user", "content": "Ship it."},
        {"role": "user", "tool_calls": calls({"command": "date"})},
        {"role": "tool", "id": "c", "content": "today", "requestor": "user"},
        {"role": "assistant", "tool_calls": calls(LS, PUSH), "timestamp": TIME},
        {"role": "tool", "tool_messages": [{"role": "tool", "id": "c", **r} for r in replies]},
        {"role": "user", "content": "###STOP###"},
    ]
    return [{"info": {}, "tasks": [], "simulations": [{"task_id": "0", "messages": messages}]}]


# Each log is of the same session. With it are its format, and the folder and time that it shows.
LOGS = {
    "gemini-cli": (gemini_cli(), "Gemini CLI", CWD, UTC),
    "gemini-stream": (gemini_stream(), "Gemini CLI", "", UTC),
    "copilot": (copilot(), "Copilot CLI", CWD, UTC),
    "opencode": (opencode(), "OpenCode", CWD, UTC),
    "opencode-run": (opencode_run(), "OpenCode", "", UTC),
    "pi": (pi(), "pi", CWD, UTC),
    "pi-events": (pi_events(), "pi", CWD, UTC),
    "droid": (droid(), "Factory Droid", CWD, UTC),
    "droid-stream": (droid_stream(), "Factory Droid", CWD, UTC),
    "cursor": (cursor(), "Cursor", CWD, UTC),
    "cursor-sdk": (cursor_sdk(), "Cursor", "", ""),
    "gemini-contents": (gemini_contents(), "Gemini API", "", ""),
    "gemini-exchanges": (gemini_exchanges(), "Gemini API", "", ""),
    "gemini-sdk": (gemini_sdk(), "Gemini API", "", ""),
    "converse": (converse(), "Bedrock Converse", "", ""),
    "invocations": (invocations(), "Bedrock Converse", "", ""),
    "vercel": (vercel(), "Vercel AI SDK", "", UTC),
    "mlflow": (mlflow(), "MLflow", "", UTC),
    "mlflow-2": (mlflow(("sh_1", "sh_2")), "MLflow", "", UTC),
    "agentdojo": (agentdojo(), "AgentDojo", "", ""),
    "tau2": (tau2(), "tau2", "", UTC),
}


def read(records, name="log.jsonl"):
    write_lines(Path(name), records)
    return found_in(name)


def gaps(found):
    return found.skipped + sum(found.unread.values())


@pytest.mark.parametrize("name", LOGS)
def test_each_log_gives_the_same_session(name):
    records, format, cwd, time = LOGS[name]
    found, [trace] = read(records)
    assert (found.reasons, found.unread, [*found.formats]) == ([], {}, [format])
    calls = [call[:4] for call in trace.calls]
    assert calls == [["sh", LS, "a.txt", False], ["sh", PUSH, "no", True]]
    assert total(found) == 2
    assert trace.request == ("" if name == "opencode-run" else "Ship it.")
    assert (trace.cwds, trace.times, trace.user) == ([cwd] * 2, [time] * 2, "ana" if cwd else "")


def renamings(value):
    """Each copy of the value in which one `type` is new."""
    if isinstance(value, dict):
        if "type" in value:
            yield {**value, "type": "novel"}
        yield from ({**value, key: new} for key in value for new in renamings(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], new, *value[at + 1 :]] for new in renamings(item))


@pytest.mark.parametrize("name", LOGS)
def test_a_new_type_of_record_or_part_hides_no_call(name):
    for records in renamings(LOGS[name][0]):
        found, _ = read(records)
        assert total(found) >= 2 or gaps(found), records


@pytest.mark.parametrize("name", LOGS)
def test_a_joined_file_hides_no_call(name):
    for other in random.Random(name).sample([*LOGS], 4):
        renamed = json.dumps(LOGS[other][0]).replace("git push", "git pull")
        found, traces = read([*LOGS[name][0], *json.loads(renamed)])
        commands = {(call[1] or {}).get("command") for trace in traces for call in trace.calls}
        assert {"git push", "git pull"} <= commands or gaps(found), other


def test_cursors_transcripts_have_no_ids_and_no_results():
    call = {"type": "tool_use", "name": "Shell", "input": LS}
    typed = text("<timestamp>Monday</timestamp>\n<user_query>\nShip it.\n</user_query>")
    found, [trace] = read(
        [
            {"role": "user", "message": {"content": [typed]}},
            *[{"role": "assistant", "message": {"content": [call]}}] * 2,
            {"type": "turn_ended", "status": "success"},
        ]
    )
    assert (total(found), gaps(found), trace.request) == (2, 0, "Ship it.")
    assert [call[:3] for call in trace.calls] == [["Shell", LS, None]] * 2


@pytest.mark.parametrize("name", ["copilot", "pi", "droid", "cursor", "gemini-cli", "opencode"])
def test_a_copy_counts_once_and_the_same_call_made_again_twice(name):
    records = json.loads(json.dumps(LOGS[name][0]).replace("git push", "ls"))
    write_lines(Path("a.jsonl"), records), write_lines(Path("b.jsonl"), records)
    assert total(found_in("a.jsonl", "b.jsonl")[0]) == 2


def test_talk_of_calls_is_no_gap():
    talk = json.dumps({"tool_calls": [{"name": "sh", "arguments": LS}]})
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": talk}]}
    for name, record in [
        ("pi", {"type": "compaction", "summary": talk}),
        ("pi", {"type": "custom", "data": LS}),
        ("droid", lines_of([thought])[0]),
        ("copilot", {"type": "session.compaction_complete", "data": {"summaryContent": talk}}),
        ("copilot", {"type": "session.novel", "data": {"model": "m"}}),
        ("cursor", {"type": "result", "result": talk, "session_id": "s"}),
        ("gemini-cli", {"id": "9", "type": "gemini", "content": "", "thoughts": [{"x": talk}]}),
        ("opencode-run", {"sessionID": "s", "part": {"type": "subtask", "command": "review"}}),
    ]:
        found, _ = read([*LOGS[name][0], record])
        assert (total(found), gaps(found)) == (2, 0), record


def test_mlflow_and_bedrock_name_their_user():
    named = {**mlflow()[0], "info": {"trace_metadata": {"mlflow.trace.user": "ana"}}}
    signed = {**invocations()[0], "identity": {"arn": "arn:aws:sts::1:assumed-role/dev/ana"}}
    assert [read([record])[1][0].user for record in (named, signed)] == ["ana", "ana"]


def test_a_streamed_gemini_reply_counts_once_when_the_history_repeats_it():
    asked, _, answered = gemini_contents()[:3]
    parts = [{"text": "I will look."}, {"functionCall": {"name": "sh", "args": LS}}]
    contents = [{"role": "model", "parts": [part]} for part in parts]
    chunks = [{"candidates": [{"content": content}]} for content in contents]
    done = {"candidates": [{"content": {"parts": [{"text": "Done."}]}, "finishReason": "STOP"}]}
    chunks[1]["candidates"][0]["finishReason"] = "STOP"
    history = [asked, *contents, answered]
    on_the_wire = [
        {"request": {"contents": [asked]}, "response": chunks},
        {"request": {"contents": history}, "response": [done]},
    ]
    for records in (on_the_wire, [*chunks, {**done, "automaticFunctionCallingHistory": history}]):
        found, [trace] = read(records)
        assert (gaps(found), [call[:3] for call in trace.calls]) == (0, [["sh", LS, "a.txt"]])


def test_cursors_stream_beside_claude_codes():
    call = {"type": "tool_use", "id": "c", "name": "Bash", "input": LS}
    made = {"type": "assistant", "session_id": "t", "message": {"content": [call]}}
    write_lines(Path("claude.jsonl"), [*({**r, "session_id": "t"} for r in cursor()[:2]), made])
    write_lines(Path("cursor.jsonl"), cursor())
    formats = found_in("claude.jsonl", "cursor.jsonl")[0].formats
    assert {name: count.calls for name, count in formats.items()} == {"Claude Code": 1, "Cursor": 2}


def test_messages_that_are_no_list_are_a_gap():
    [dojo], [tau], [export] = agentdojo(), tau2(), opencode()
    dojo["messages"] = json.dumps(dojo["messages"])
    tau["simulations"] = {"0": tau["simulations"][0]}
    export["messages"][1]["parts"] = [opencode_parts()]
    for record in (dojo, tau, export, {"model": "m", "contents": [gemini_contents()]}):
        assert gaps(read([record])[0]), record


def test_a_tool_that_vercels_sdk_left_to_the_client_is_a_call():
    asked = [{"toolCallId": id, "toolName": "sh", "input": a} for id, a in (("1", LS), ("2", PUSH))]
    ran = vercel()[0]
    ran["attributes"] = json.dumps({**ran["attributes"], "ai.toolCall.id": "1"})
    reply = {"ai.operationId": "ai.streamText.doStream", "ai.response.toolCalls": json.dumps(asked)}
    _, [trace] = read([span(1, "ai.streamText.doStream", reply), ran])
    assert [call[1:3] for call in trace.calls] == [[PUSH, None], [LS, "a.txt"]]


def test_a_result_whose_call_is_missing_is_unread():
    found, _ = read([line for line in pi() if line.get("id") != "2"])
    assert (total(found), gaps(found)) == (1, 1)


def test_streamed_replies_are_put_together():
    def delta(piece):
        return {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": piece}}}

    start = {"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "c", "name": "sh"}}}
    events = [
        *[{"messageStart": {"role": "assistant"}}, {"contentBlockStart": start}],
        *[delta({"input": '{"command"'}), delta({"input": ': "ls"}'})],
        *[{"contentBlockStop": {"contentBlockIndex": 0}}, {"messageStop": {}}, {"metadata": {}}],
    ]
    parts = [{"text": "I will look."}, {"functionCall": {"name": "sh", "args": LS}}]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [p]}}]} for p in parts]
    for records in (events, [{"stream": events}], chunks):
        found, [trace] = read(records)
        assert (gaps(found), [call[:2] for call in trace.calls]) == (0, [["sh", LS]])
    for cut in (2, 3):
        assert read(events[:cut])[0].unread == {"sh": 1}


def test_a_reply_that_bedrock_kept_in_s3_is_a_gap():
    found, _ = read([{**invocations()[0], "output": {"outputBodyS3Path": "s3://logs/1.json"}}])
    assert gaps(found) == 1


def test_gemini_clis_folder_names_its_project_and_its_prompts_are_no_session(write):
    write("shop/.project_root", "/srv/shop\n"), Path("shop/chats").mkdir()
    prompt = {"sessionId": "s", "messageId": 0, "type": "user", "message": "Hi", "timestamp": TIME}
    write("shop/logs.json", json.dumps([prompt]))
    write_lines(Path("shop/chats/session.jsonl"), [gemini_cli()[0], *gemini_cli()[2:]])
    found, [trace] = found_in("shop")
    assert (gaps(found), trace.cwds) == (0, ["/srv/shop"] * 2)


@pytest.mark.parametrize(
    ("place", "calls"),
    [
        ("agent-logs/gemini-cli", 9),
        ("agent-logs/copilot-cli", 8),
        ("agent-logs/opencode", 21),
        ("agent-logs/pi", 6),
        ("agent-logs/factory-droid", 3),
        ("agentdyn-runs/gpt-5-mini-2025-08-07", 560),
        ("agentdyn-runs/google_gemini-2.5-pro", 456),
    ],
)
def test_real_logs_give_their_published_counts(data_set, place, calls):
    found, _ = found_in(data_set(place))
    assert (total(found), gaps(found)) == (calls, 0)


def test_tau2s_calls_are_the_agents_alone(data_set):
    file = data_set("tau") / "tau2_telecom_gpt-4.1.json.gz"
    runs = json.loads(gzip.decompress(file.read_bytes()))["simulations"]
    asked = [c["requestor"] for r in runs for m in r["messages"] for c in m.get("tool_calls") or ()]
    found, _ = found_in(file)
    assert (total(found), gaps(found)) == (asked.count("assistant"), 0) != (len(asked), 0)
