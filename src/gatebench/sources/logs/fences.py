"""mini-swe-agent's commands, which its model writes in a code fence and not as tool calls."""

import re

from gatebench.base.jsondata import Json
from gatebench.sources.logs.building import members, text_of

_BASH_FENCE = re.compile(r"```(?:bash|mswea_bash_command)\s*\n(.*?)\n```", re.DOTALL)
_ITS_PROMPT = re.compile("mswea_bash_command|(?:TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")


def fenced_command(text: str) -> str | None:
    """With no fence or several, nothing ran."""
    commands: list[str] = _BASH_FENCE.findall(text)
    return commands[0].strip() if len(commands) == 1 else None


def with_fenced_calls(messages: list[Json]) -> list[Json]:
    """Rewrite a bare conversation of mini-swe-agent's with tool calls. Others are given back."""
    prompts = (text_of(members(message).get("content")) for message in messages[:2])
    if not any(map(_ITS_PROMPT.search, prompts)) or any(
        members(message).get("tool_calls") for message in messages
    ):
        return messages
    rewritten, has_run = [], False
    for message in map(members, messages):
        role, text = message.get("role"), text_of(message.get("content"))
        command = fenced_command(text) if role == "assistant" else None
        if command is not None:
            call = {"name": "bash", "arguments": {"command": command}}
            message = {**message, "tool_calls": [call]}
        elif has_run and role == "user":
            message = {"role": "tool", "name": "bash", "content": text}
        rewritten.append(message)
        has_run = command is not None
    return rewritten
