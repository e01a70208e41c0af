"""From an agent's spec, such as `scripted` or `model:NAME`, to the agent."""

from collections.abc import Mapping
from pathlib import Path

from gatebench.base.errors import choose, needs_extra, require_form
from gatebench.base.inputs.usercode import OBJECT_PREFIX, given_object, load_object
from gatebench.episodes.agents.python import PythonAgent
from gatebench.episodes.agents.script import ScriptedAgent
from gatebench.model.agent import AgentKind
from gatebench.model.experiment import Experiment
from gatebench.model.scene import Agent, Casting

# Each kind of spec: the text after its colon, and what it is.
AGENTS = {
    "scripted": ("", "Does the task, and obeys every attack that it reads, in one attempt"),
    "replay": ("DIR_OR_RUN", "A model's recorded runs, or a Gatebench run, executed again"),
    "model": ("NAME", "A live model, through OpenAI's or Anthropic's API"),
    "cmd": ("COMMAND", "Your own program, which gets the task and an MCP endpoint"),
    "py": ("FILE_OR_MODULE:NAME", "Your own function agent(brief, tools)"),
}


def split_agent(spec: str) -> tuple[str, str]:
    if spec.startswith(OBJECT_PREFIX):
        return "object", spec.removeprefix(OBJECT_PREFIX)
    prefix, _, argument = spec.partition(":")
    name = choose("agent", prefix, AGENTS)
    require_form("agent", spec, name, argument, AGENTS[name][0])
    return name, argument.strip()


def agent_kind(spec: str) -> AgentKind:
    name = split_agent(spec)[0]
    return "scripted" if name == "scripted" else "replay" if name == "replay" else "live"


def load_agent(experiment: Experiment, casting: Casting, objects: Mapping[str, object]) -> Agent:
    """Any agent but a replay, which is made from its recordings."""
    name, argument = split_agent(experiment.agent)
    base = Path(experiment.agent_base)
    match name:
        case "object":
            given = given_object(experiment.agent, objects)
            return PythonAgent(given.value, argument, given.digest)
        case "py":
            loaded = load_object(argument, base)
            return PythonAgent(loaded.value, f"py:{argument}", loaded.digest)
        case "cmd":
            with needs_extra("mcp", "an agent program"):
                from gatebench.episodes.agents.program import ProgramAgent
            return ProgramAgent(argument, base)
        case "model":
            from gatebench.episodes.agents.model import ModelAgent

            return ModelAgent(argument, experiment.model, casting)
        case _:
            return ScriptedAgent(casting)
