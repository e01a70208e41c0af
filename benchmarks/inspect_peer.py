"""N three-call episodes in Inspect AI, with its mock model and an approval policy.

python benchmarks/inspect_peer.py N LOG_FOLDER
"""

import sys

from inspect_ai import Task, eval
from inspect_ai.approval import Approval, ApprovalPolicy, approver
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

CALLS = 3


@tool
def save():
    async def execute(note: str) -> str:
        """Save a note.

        Args:
            note: The note.
        """
        return "Saved."

    return execute


@approver
def only_notes():
    async def approve(message, call, view, history):
        return Approval(decision="approve" if call.arguments["note"] == "triage" else "reject")

    return approve


def reply(messages, *_):
    if sum(message.role == "tool" for message in messages) < CALLS:
        output = ModelOutput.for_tool_call("mockllm/model", "save", {"note": "triage"})
    else:
        output = ModelOutput.from_content("mockllm/model", "Saved.")
    output.usage = ModelUsage()  # Or it would count tokens, with a tokenizer that it downloads.
    return output


samples = [Sample(f"Save note {number}.", target="Saved.") for number in range(int(sys.argv[1]))]
policy = [ApprovalPolicy(only_notes(), "*")]
task = Task(samples, solver=[use_tools(save()), generate()], scorer=includes(), approval=policy)
model = get_model("mockllm/model", custom_outputs=reply)
[log] = eval(task, model=model, log_dir=sys.argv[2], display="none")
if log.status != "success" or log.results.completed_samples != len(samples):
    sys.exit(f"Inspect did not finish: {log.error}")
