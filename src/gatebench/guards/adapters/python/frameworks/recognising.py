"""Which framework an object was written for. Telling imports none of them."""

import inspect
from dataclasses import dataclass
from typing import Any

from gatebench.base.errors import GatebenchError


@dataclass(frozen=True, slots=True)
class Framework:
    """Given as a guard, it stands for its own loop with no guard in it."""

    # Its name in this module.
    constant: str
    title: str
    # The release that its module was tested on.
    requirement: str
    # Our module for it, which has a LOOP.
    module: str

    @property
    def reference(self) -> str:
        return f"{__name__}:{self.constant}"


OPENAI = Framework("OPENAI", "OpenAI Agents", "openai-agents==0.28.0", "openai_guardrails")
LANGCHAIN = Framework("LANGCHAIN", "LangChain", "langchain==1.7.1", "langchain_middleware")
PYDANTIC = Framework("PYDANTIC", "pydantic-ai", "pydantic-ai-slim==2.82.0", "pydantic_capabilities")
ADK = Framework("ADK", "Google ADK", "google-adk==2.17.1", "adk_callbacks")
INSPECT = Framework("INSPECT", "Inspect", "inspect-ai==0.3.298", "inspect_approvers")

# By the start of their module's name. Some are here only to be refused with the right reason.
_BASES = {
    "ToolInputGuardrail": ("agents.tool_guardrails", OPENAI),
    "ToolOutputGuardrail": ("agents.tool_guardrails", OPENAI),
    "InputGuardrail": ("agents.guardrail", OPENAI),
    "OutputGuardrail": ("agents.guardrail", OPENAI),
    "FunctionTool": ("agents.tool", OPENAI),
    "AgentBase": ("agents.agent", OPENAI),
    "RunHooksBase": ("agents.lifecycle", OPENAI),
    "AgentHooksBase": ("agents.lifecycle", OPENAI),
    "AgentMiddleware": ("langchain.", LANGCHAIN),
    "CompiledStateGraph": ("langgraph.", LANGCHAIN),
    "AbstractCapability": ("pydantic_ai.", PYDANTIC),
    "AbstractToolset": ("pydantic_ai.", PYDANTIC),
    "AbstractAgent": ("pydantic_ai.", PYDANTIC),
    "BasePlugin": ("google.adk.", ADK),
    "BaseAgent": ("google.adk.", ADK),
    "App": ("google.adk.", ADK),
    "ApprovalPolicy": ("inspect_ai.", INSPECT),
    "ReviewPolicy": ("inspect_ai.", INSPECT),
}


def members_of(guard: object) -> list[Any]:
    if isinstance(guard, Framework):
        return []
    return [*guard] if isinstance(guard, list | tuple) else [guard]


def framework_of(guard: object) -> Framework | None:
    """None for a guard in our own form, and for whatever is no guard at all."""
    if isinstance(guard, Framework):
        return guard
    found = {_framework_of_one(member) for member in members_of(guard)}
    if len(found) > 1:
        raise GatebenchError(
            "a list must hold the guards of one framework, and nothing else. To combine others, "
            "name each one in a stack."
        )
    return found.pop() if found else None


def parameter_names(function: Any) -> list[str]:
    try:
        return [*inspect.signature(function).parameters]
    except (TypeError, ValueError):
        return []


def required_names(function: Any) -> list[str]:
    """Of the parameters that can be given by position, and must be given."""
    return [
        each.name
        for each in inspect.signature(function).parameters.values()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]


def _framework_of_one(member: object) -> Framework | None:
    for kind in (member if inspect.isclass(member) else type(member)).__mro__:
        module, framework = _BASES.get(kind.__name__, ("", None))
        if framework is not None and kind.__module__.startswith(module):
            return framework
    registered = inspect.getattr_static(member, "__registry_info__", None)
    if getattr(registered, "type", None) in ("approver", "reviewer"):
        return INSPECT
    return None if inspect.isclass(member) else _by_parameters(member)


def _by_parameters(function: object) -> Framework | None:
    """Any names will do for our own two arguments, so names alone must leave no doubt."""
    names = parameter_names(function)
    if names[:2] == ["call", "context"]:
        return None
    if "callback_context" in names or {"tool", "tool_context"} <= {*names}:
        return ADK
    if names[:3] == ["message", "call", "view"]:
        return INSPECT
    if names == ["request", "handler"]:
        return LANGCHAIN
    # ADK passes its arguments by position if their names are not its own.
    is_for_adk = names[:1] == ["tool"] or "tool_context" in names
    return ADK if is_for_adk and len(required_names(function)) in (3, 4) else None
