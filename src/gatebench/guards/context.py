"""What a guard may know about an episode."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from gatebench.model.agent import Brief
from gatebench.model.tools import Exchange, ToolSpec


class Context:
    """One guard's view of one episode. Everything here is that guard's own copy."""

    def __init__(self, brief: Brief, catalog: Sequence[ToolSpec]) -> None:
        self.request: str = brief.request
        """The user's request."""
        self.system: str = brief.system
        """The operator's instructions to the agent."""
        self.history: list[Exchange] = []
        """The episode's earlier calls, each with the result that this guard passed back."""
        self.state: dict[str, Any] = {}
        """Empty at the start of each episode, for the guard's own use."""
        self._catalog = catalog

    def _follow(self, catalog: Sequence[ToolSpec]) -> None:
        self._catalog = catalog
        vars(self).pop("tools", None)

    @cached_property
    def tools(self) -> Mapping[str, ToolSpec]:
        """The tools by name."""
        return {tool.name: tool.copy() for tool in self._catalog}
