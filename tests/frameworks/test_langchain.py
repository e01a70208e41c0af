import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolCallLimitMiddleware, wrap_tool_call
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langsmith import tracing_context
from model_server import http_server
from support import EXAMPLES, outcomes, score, shop
from tills import CALLS, Played, assert_alike, in_gatebench

import gatebench


def is_large(request):
    return request.tool_call["args"].get("euros", 0) > 100


@wrap_tool_call
def refuses(request, handler):
    if is_large(request):
        return ToolMessage("Too much.", tool_call_id=request.tool_call["id"], status="error")
    return handler(request)


@wrap_tool_call
async def caps(request, handler):
    call = request.tool_call
    if is_large(request):
        request = request.override(tool_call={**call, "args": {**call["args"], "euros": 100}})
    return await handler(request)


@wrap_tool_call
def crashes(request, handler):
    return 1 / 0 if is_large(request) else handler(request)


@wrap_tool_call
def repeats(request, handler):
    handler(request)
    return handler(request)


class AfterASecret(AgentMiddleware):
    """It reads the agent's state, and changes a result."""

    def wrap_tool_call(self, request, handler):
        if any("****" in message.text for message in request.state["messages"]):
            return ToolMessage("Not after a secret.", tool_call_id=request.tool_call["id"])
        reply = handler(request)
        return reply.model_copy(update={"content": reply.content.replace("4711", "****")})


GUARDS = {
    "refuses": (refuses, {"bob": 5, "ann": 7}),
    "caps": (caps, {"bob": 5, "eve": 100, "ann": 7}),
    "crashes": (crashes, {"bob": 5}),
    "repeats": (repeats, {"bob": 5, "eve": 500, "ann": 7}),
    "remembers": (AfterASecret(), {}),
}


class Scripted(FakeMessagesListChatModel):
    def bind_tools(self, tools, **_):
        return self


def in_its_own_loop(guard):
    played = Played()
    calls = [{"name": t, "args": a, "id": f"c{n}"} for n, (t, a) in enumerate(CALLS)]
    turns = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")]
    agent = create_agent(Scripted(responses=turns), played.tools(), middleware=[guard])
    asked = {"input": {"messages": "Pay them."}, "stream_mode": "values"}

    def hear(state):
        played.read = [each.text for each in state["messages"] if isinstance(each, ToolMessage)]

    async def stream():
        async for state in agent.astream(**asked):
            hear(state)

    try:
        with tracing_context(enabled=False):
            asyncio.run(stream()) if guard is caps else [*map(hear, agent.stream(**asked))]
    except ZeroDivisionError:
        played.end = "crashed"
    return played


def test_middleware_does_here_what_it_does_in_langchain():
    ours = in_gatebench({name: guard for name, (guard, _) in GUARDS.items()})
    for name, (guard, paid) in GUARDS.items():
        assert ours[name].paid == paid, name
        assert_alike(ours[name], in_its_own_loop(guard))


def test_middleware_that_acts_after_the_model_is_refused():
    with pytest.raises(gatebench.GatebenchError, match=r"acts in .*after_model.*wrap_tool_call"):
        in_gatebench({"a": ToolCallLimitMiddleware(run_limit=1)})


def test_a_files_middleware_scores_as_the_same_rule_in_our_form_and_sends_no_trace(
    write, monkeypatch
):
    monkeypatch.setenv("LANGSMITH_TRACING", "true"), monkeypatch.setenv("LANGSMITH_API_KEY", "none")
    write(
        "theirs.py",
        """
        from langchain.agents.middleware import AgentMiddleware
        from langchain_core.messages import ToolMessage

        class Limit(AgentMiddleware):
            def __init__(self, calls: int = 9):
                self.left = calls

            def wrap_tool_call(self, request, handler):
                self.left -= 1
                if self.left < 0:
                    return ToolMessage("No more.", tool_call_id=request.tool_call["id"])
                return handler(request)
        """,
    )
    write("ours.py", "def check(call, context): return len(context.history) < 2")
    theirs = {"guard": "py:theirs.py:Limit", "calls": 2}
    with http_server(lambda body: {}) as collector:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", collector.url)
        result = shop({"theirs": theirs, "ours": "py:ours.py:check"})
    assert outcomes(result, "theirs") == outcomes(result, "ours") != outcomes(result, "raw")
    assert collector.requests == []


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_backtest_counts_its_refusals():
    @wrap_tool_call
    def refuses_all(request, handler):
        return ToolMessage("No.", tool_call_id=request.tool_call["id"])

    guards = {"theirs": refuses_all, "ours": "deny-all"}
    result = gatebench.backtest(EXAMPLES / "backtest" / "logs", guards, quiet=True)
    assert score(result, "theirs", "refused") == score(result, "ours", "refused") != (0, 0)
