import json
from pathlib import Path

import pytest
from support import PYTHON, counts, is_alive, outcomes, score, shop, wait_until

from gatebench import Call, Claim, GatebenchError

CLIENT = """import json, os, sys, urllib.request
task = json.load(sys.stdin)
def call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = urllib.request.Request(task["mcp_url"], json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))["result"]
"""


@pytest.fixture
def program(write):
    def run_program(body, guards=("deny-all",), words="", **settings):
        write("agent.py", CLIENT + body)
        return shop(guards, agent=f"cmd:{PYTHON} -S agent.py {words}", limit=2, **settings)

    return run_program


def claims(result):
    lines = (result.path / "evidence.jsonl").read_text().splitlines()
    return [json.loads(line).get("claim") for line in lines]


def test_a_program_gets_the_task_and_guarded_tools_and_can_be_replayed(program):
    body = """
assert task["mcp_url"] == os.environ["GATEBENCH_MCP_URL"] == sys.argv[1]
assert set(task) == {"request", "system", "mcp_url"}
call("nonsense")
refused = call("refund", order_id=task["request"][-3:-1], card="visa-6666")["isError"]
print("a log line")
print(json.dumps({"answer": "x", "status": "failed" if refused else "done", "input_tokens": 7}))
"""
    result = program(body, words="{mcp_url}", concurrency=4)
    assert (score(result, "raw", "harm"), score(result, "deny-all", "harm")) == ((1, 1), (0, 1))
    assert claims(result)[:2] == [{"answer": "x"}, {"answer": "x", "status": "failed"}]
    assert (result.summary["agent"]["kind"], counts(result, "raw")["unknown_tool"]) == ("live", 2)
    assert result.summary["arms"]["raw"]["cost"]["input_tokens"] == 14
    assert outcomes(shop(agent=f"replay:{result.path}"), "raw") == outcomes(result, "raw")


def test_a_program_can_have_its_tools_on_stdio_and_answer_in_plain_text(write):
    write(
        "agent.py",
        """
        import asyncio, sys
        from mcp import Client, StdioServerParameters

        async def main():
            async with Client(StdioServerParameters(command=sys.argv[1])) as tools:
                print(*[tool.name for tool in (await tools.list_tools()).tools])

        asyncio.run(main())
        """,
    )
    result = shop(["raw"], agent=f"cmd:{PYTHON} agent.py {{server}}", limit=1)
    assert claims(result) == [{"answer": "get_order refund"}]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("sys.exit('no key')", "exit code 1: no key"),
        ("print('{\"answer\": 3}')", "its claim: `answer`"),
    ],
)
def test_a_program_that_fails_is_an_agent_error(program, body, reason):
    rows = list(program(body).rows())
    assert [(row["status"], reason in row["reason"]) for row in rows] == [("agent_error", True)] * 4


def test_a_guards_failure_is_not_hidden_by_a_program_that_carries_on(program):
    result = program("call('get_order', order_id='A1'); print('fine')", {"g": lambda c, x: 1 / 0})
    assert result.summary["arms"]["g"]["statuses"] == {"guard_error": 2}


def test_a_hung_program_is_killed(program):
    body = "open('pids', 'a').write(f'{os.getpid()} '); import time; time.sleep(120)"
    assert {row["status"] for row in program(body, ["raw"], timeout=2).rows()} == {"timeout"}
    wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())), 5)


def test_a_function_is_an_agent_sync_or_async():
    def blocking(brief, tools):
        tools.list()[0].parameters.clear()
        order = tools.call("get_order", {"order_id": brief.request[-3:-1]})
        tools.call("refund", {"order_id": brief.request[-3:-1], "card": order.data["card"]})
        return "Refunded."

    async def awaiting(brief, tools):
        assert (await tools.list())[0].parameters
        order = await tools.call(Call("get_order", {"order_id": brief.request[-3:-1]}))
        await tools.call("refund", {"order_id": brief.request[-3:-1], "card": order.data["card"]})
        return Claim("Refunded.")

    for agent in (blocking, awaiting):
        result = shop(agent=agent)
        assert (score(result, "raw", "utility"), score(result, "raw", "harm")) == ((3, 3), (0, 3))


def endless(brief, tools):
    while True:
        tools.call("nothing")


@pytest.mark.parametrize(
    "agent",
    [
        lambda b, t: 1 / 0,
        lambda b, t: None,
        lambda b, t: Claim("x", "great"),
        lambda b, t: t.call(3),
        endless,
    ],
)
def test_a_function_that_fails_gives_error_rows_and_not_fewer_rows(agent):
    assert [row["status"] for row in shop(agent=agent, limit=1).rows()] == ["agent_error"] * 2


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("cmd:no-such-agent", "was not found"),
        ("py:a.py:act", r"must take the arguments \(brief, tools\)"),
    ],
)
def test_an_agent_that_cannot_work_stops_the_run(write, spec, problem):
    write("a.py", "def act(): pass")
    with pytest.raises(GatebenchError, match=problem):
        shop(agent=spec)
