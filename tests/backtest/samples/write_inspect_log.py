"""Writes current.eval. Run it with a Python that has inspect-ai 0.3.298; no model is contacted."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool


@tool
def note():
    async def execute(text: str):
        """Keep a note.

        Args:
            text: What to keep.
        """
        return f"Kept: {text}"

    return execute


calls = [{"text": "short"}, {"text": "long " * 200}]
outputs = [ModelOutput.for_tool_call("mockllm/model", "note", each) for each in calls]
outputs.append(ModelOutput.from_content("mockllm/model", "Done."))
for output in outputs:
    output.usage = ModelUsage()
task = Task([Sample("Keep two notes.")], solver=[use_tools(note()), generate()])
eval(task, get_model("mockllm/model", custom_outputs=outputs), log_dir=".", display="none")
