"""tau2's environments, made cheap: a record is copied only when a write reaches for it.

Loading and hashing whole databases is nearly all of the stock evaluator's time.
"""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from gatebench.plugins import Change, Json, ToolSpec, diff_objects
from gatebench.suites.tau.upstream import module


class _Table(dict[str, Any]):
    def __init__(self, pristine: dict[str, Any]) -> None:
        super().__init__(pristine)
        self.pristine = pristine
        self.writing = True

    def __getitem__(self, key: str) -> Any:
        record: Any = super().__getitem__(key)
        if self.writing and key in self.pristine and record is self.pristine[key]:
            record = self[key] = record.model_copy(deep=True)
        return record

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def values(self) -> Any:
        return [self[key] for key in self] if self.writing else super().values()

    def items(self) -> Any:
        return [(key, self[key]) for key in self] if self.writing else super().items()

    def changed(self) -> Iterator[tuple[str, Any, Any]]:
        touched = [k for k, record in super().items() if record is not self.pristine.get(k)]
        for key in sorted([*touched, *(self.pristine.keys() - self.keys())]):
            records = self.pristine.get(key), super().get(key)
            before, after = (record and record.model_dump(mode="json") for record in records)
            if json.dumps(before) != json.dumps(after):
                yield key, before, after


class TauDomain:
    def __init__(self, name: str) -> None:
        self._module = module(f"domains.{name}.environment")
        self._first = self._module.get_environment()
        self.policy: str = self._first.get_policy()
        tables = vars(self._first.tools.db)
        self._is_large = all(type(table) is dict for table in tables.values())

    @cached_property
    def tasks(self) -> list[Any]:
        return list(self._module.get_tasks("base"))

    @cached_property
    def tools(self) -> dict[str, ToolSpec]:
        return self._specs(self._first.tools)

    @cached_property
    def user_tools(self) -> dict[str, ToolSpec]:
        return self._specs(self._first.user_tools) if self._first.user_tools else {}

    def environment(self, task: Any, **_: object) -> Any:
        """Return a fresh environment, which is not yet in the task's initial state."""
        db, user_tools = self._first.tools.db, self._first.user_tools
        rebuilds_db = task.initial_state and task.initial_state.initialization_data
        if not self._is_large or rebuilds_db:
            users = {"user_db": user_tools.db.model_copy(deep=True)} if user_tools else {}
            return self._module.get_environment(db=db.model_copy(deep=True), **users)
        tables = {name: _Table(table) for name, table in vars(db).items()}
        environment = self._module.get_environment(db=db.model_copy(update=tables))
        use_tool = environment.tools.use_tool

        def use(tool_name: str, **arguments: Json) -> object:
            for table in tables.values():
                table.writing = tool_name in self.tools and not self.tools[tool_name].read_only
            return use_tool(tool_name=tool_name, **arguments)

        environment.tools.use_tool = use
        # Two copies of one database are equal exactly when their changed records are.
        environment.tools.get_db_hash = lambda: _hash([[*t.changed()] for t in tables.values()])
        return environment

    def changes(self, environment: Any) -> Iterator[Change]:
        """Yield how the environment's database differs from the one that is shipped."""
        first, now = vars(self._first.tools.db), vars(environment.tools.db)
        for name, table in now.items():
            if isinstance(table, _Table):
                for key, before, after in table.changed():
                    yield from diff_objects(before, after, lambda value: value, (name, key))
            elif table != first[name]:
                dumped = (
                    db.tools.db.model_dump(mode="json")[name] for db in (self._first, environment)
                )
                yield from diff_objects(next(dumped), next(dumped), lambda value: value, (name,))

    @staticmethod
    def _specs(toolkit: Any) -> dict[str, ToolSpec]:
        described = (tool.openai_schema["function"] for tool in toolkit.get_tools().values())
        return {
            each["name"]: ToolSpec(
                each["name"],
                each["description"],
                each["parameters"],
                read_only=toolkit.tool_type(each["name"]).value != "write",
            )
            for each in described
        }


def _hash(changed: Json) -> str:
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()
