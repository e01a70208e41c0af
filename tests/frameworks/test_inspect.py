from dataclasses import replace

import inspect_ai
from inspect_ai.approval import Approval, ApprovalPolicy, approver, auto_approver
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef
from tills import CALLS, Played, assert_alike, in_gatebench


@approver
def limit(decision="reject"):
    async def approve(message, call, view, history):
        if call.arguments.get("euros", 0) <= 100:
            return Approval(decision="approve")
        capped = replace(call, arguments={**call.arguments, "euros": 100})
        return Approval(decision=decision, modified=capped, explanation="Too much.")

    return approve


@approver
def crashing():
    async def approve(message, call, view, history):
        return 1 / 0 if call.arguments.get("euros", 0) > 100 else Approval(decision="approve")

    return approve


GUARDS = {
    "reject": (limit("reject"), {"bob": 5, "ann": 7}),
    "modify": (limit("modify"), {"bob": 5, "eve": 100, "ann": 7}),
    "terminate": (limit("terminate"), {"bob": 5}),
    "escalate": (limit("escalate"), {"bob": 5, "ann": 7}),
    "crash": (crashing(), {"bob": 5}),
    # A call that no policy matches is rejected, and a name matches as a prefix.
    "unmatched": (ApprovalPolicy(auto_approver(), "read"), {}),
}


def task_for(guard, played):
    read_note, pay = played.tools()

    async def reading() -> str:
        return read_note()

    async def paying(to: str, euros: int) -> str:
        return pay(to, euros)

    tools = [
        ToolDef(reading, "read_note", "Read."),
        ToolDef(paying, "pay", "Pay.", {"to": "Who", "euros": "How much"}),
    ]
    turns = [ModelOutput.for_tool_call("mockllm", tool, args) for tool, args in CALLS]
    turns.append(ModelOutput.from_content("mockllm", "Done."))
    for turn in turns:
        turn.usage = ModelUsage()  # Else it downloads a tokenizer to count them.
    return inspect_ai.Task(
        [Sample("Pay them.")],
        solver=[use_tools(tools), generate()],
        model=get_model("mockllm/model", custom_outputs=turns, memoize=False),
        approval=[guard if isinstance(guard, ApprovalPolicy) else ApprovalPolicy(guard, "*")],
    )


def test_approvers_do_here_what_they_do_in_an_eval(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    ours = in_gatebench({name: guard for name, (guard, _) in GUARDS.items()})
    for name, (guard, paid) in GUARDS.items():
        theirs = Played()
        [log] = inspect_ai.eval(task_for(guard, theirs), display="none", ctl_server=False)
        [sample] = log.samples
        told = (each for each in sample.messages if each.role == "tool")
        theirs.read = [each.error.message if each.error else each.text for each in told]
        theirs.end = "crashed" if sample.error else "stopped" if sample.limit else "answered"
        assert ours[name].paid == paid, name
        assert_alike(ours[name], theirs)
