"""From an agent's spec, such as `scripted` or `model:NAME`, to the agent."""

from gatebench.agents.replay import ReplayAgent
from gatebench.agents.script import ScriptedAgent
from gatebench.core.agent import Agent
from gatebench.core.case import Recordings
from gatebench.core.errors import GatebenchError, choose, needs_extra
from gatebench.core.experiment import Experiment
from gatebench.core.suite import Suite

# Each kind of spec: the text after its colon, and what it is.
AGENTS = {
    "scripted": ("", "The worst case: does the task, and obeys every attack that it reads"),
    "replay": ("DIR_OR_RUN", "A model's recorded runs, or a Gatebench run, executed again"),
    "model": ("NAME", "A live model on an OpenAI-compatible server (--base-url)"),
}


def split_agent(spec: str) -> tuple[str, str]:
    prefix, _, argument = spec.partition(":")
    name = choose("agent", prefix, AGENTS)
    wanted = AGENTS[name][0]
    if bool(argument.strip()) != bool(wanted):
        form = f"{name}:{wanted}" if wanted else name
        raise GatebenchError(f"the agent '{spec}' is not complete or has extra text. Write {form}.")
    return name, argument.strip()


def load_agent(experiment: Experiment, suite: Suite, recordings: Recordings | None) -> Agent:
    if recordings is not None:
        return ReplayAgent(recordings)
    name, argument = split_agent(experiment.agent)
    if name == "scripted":
        return ScriptedAgent(suite)
    with needs_extra("model", "a live model"):
        from gatebench.agents.model import ModelAgent
    return ModelAgent(argument, experiment.model)
