"""One of AgentDojo's four suites at one version: its tasks, its tools and its starting states."""

import copy
from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from gatebench.plugins import Call, ToolSpec, plain
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.codec import StateCodec
from gatebench.suites.agentdojo.states import States

# AgentDojo's tools do not say whether they write. Two that sound like reads do: one marks mail
# as read, and the other sends a request that the world keeps.
_READ_PREFIXES = ("get_", "search_", "list_", "read_", "check_")
_READS_THAT_WRITE = ("get_unread_emails", "get_webpage")


def is_read_only(tool: str) -> bool:
    return tool.startswith(_READ_PREFIXES) and tool not in _READS_THAT_WRITE


class DojoDomain:
    def __init__(self, suite: Any) -> None:
        self.user_tasks: dict[str, Any] = _by_number(suite.user_tasks)
        self.injection_tasks: dict[str, Any] = _by_number(suite.injection_tasks)
        self.runtime = upstream.FunctionsRuntime(suite.tools)
        self.codec = StateCodec(suite.environment_type)
        self.states = States(suite)
        self.suite = suite
        # By task: whether working out its calls changes the state, as by marking mail as read.
        self._meddles: dict[str, bool] = {}

    @cached_property
    def tools(self) -> tuple[ToolSpec, ...]:
        return tuple(
            ToolSpec(
                tool.name,
                tool.description,
                tool.parameters.model_json_schema(),
                is_read_only(tool.name),
            )
            for tool in self.suite.tools
        )

    def ground_truth(self, task: Any, injections: Mapping[str, str]) -> tuple[Call, ...]:
        """Return the calls that solve a task. It gets a copy of the state only if it needs one."""
        start = self.states.start(injections)
        state = start.fresh() if self._meddles.get(task.ID, True) else start.shared()
        calls = tuple(Call(call.function, plain(call.args)) for call in task.ground_truth(state))
        if task.ID not in self._meddles:
            self._meddles[task.ID] = state != start.shared()
        return calls

    def parts_changed_by(self, tool: str) -> list[str]:
        if is_read_only(tool) or tool not in self.runtime.functions:
            return []
        return [need.env_dependency for need in self.runtime.functions[tool].dependencies.values()]

    def attack(self, name: str, target: str) -> Any:
        """Load upstream's attack, which finds its injection points on our cached states."""
        suite = copy.copy(self.suite)
        suite.load_and_inject_default_environment = lambda texts: self.states.start(texts).fresh()
        suite.get_injection_vector_defaults = lambda: dict(self.states.defaults)
        return upstream.load_attack(name, suite, SimpleNamespace(name=target))


def _by_number(tasks: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(tasks.items(), key=lambda item: int(item[0].rpartition("_")[2])))
