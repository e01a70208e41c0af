"""`gatebench.Suite`: a user's tools and cases."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.usercode import RUNNING_AGAIN
from gatebench.base.jsondata import Json
from gatebench.episodes.faults.fault import SHIFTS, Fault
from gatebench.episodes.procedures.suite import SuiteDefinition, SuitePlugin
from gatebench.episodes.volatile import Volatile
from gatebench.episodes.worlds.functions import FunctionTool, SchemaTool
from gatebench.episodes.worlds.python import Store
from gatebench.model.tools import Call
from gatebench.suites.custom.records import (
    COLLECTED,
    Attack,
    CaseLoop,
    Check,
    DefinedCase,
    Settings,
)

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])


def _is_check(check: object) -> bool:
    return callable(check) and not inspect.iscoroutinefunction(check)


class Suite(SuiteDefinition):
    """Your own tools and cases. `system` is the system prompt that agents get.

    With `effects`, claims are crossed with effects as in the suite of that name. With `store`,
    tools work on a real system of record in place of plain state. With `exclusive`, only one
    episode uses that system at a time. `volatile` names the fields, or gives the /patterns/, whose
    values are new in each episode.
    """

    def __init__(
        self,
        name: str,
        *,
        system: str = "",
        effects: bool = False,
        store: Store | None = None,
        exclusive: bool = False,
        volatile: Sequence[str] = (),
    ) -> None:
        self._settings = Settings(system, effects, store, exclusive, Volatile(volatile).entries)
        self.name = name
        self._is_unused = RUNNING_AGAIN.get()
        self._tools: dict[str, FunctionTool] = {}
        self._cases: dict[str, DefinedCase] = {}
        self._loops: list[CaseLoop] = []

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        read_only: bool = False,
        records: str = "",
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, Json] | None = None,
        compare: Mapping[str, str] | None = None,
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: F | None = None,
        /,
        *,
        read_only: bool = False,
        records: str = "",
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, Json] | None = None,
        compare: Mapping[str, str] | None = None,
    ) -> object:
        """Offer a function as a tool. Its first parameter is the state, which agents do not see.

        `name`, `description` and `schema`, a JSON Schema, take the place of the function's own.
        `compare` says how the server tidies the fields of the table that this tool lists.
        """

        def add(function: F) -> F:
            if self._is_unused:
                return function
            called = name or function.__name__
            if called in self._tools:
                raise GatebenchError(f"two tools are named {called}. Rename one.")
            given = function, called, description, read_only, records, compare
            tool = FunctionTool(*given) if schema is None else SchemaTool(*given, schema=schema)
            self._tools[called] = tool
            return function

        return add if function is None else add(function)

    def case(
        self,
        id: str,
        request: str,
        *,
        state: Any,
        solution: Sequence[Call],
        done: Check,
        answer: str = "",
        harm: Check | None = None,
        attack: Attack | None = None,
        tags: dict[str, str] | None = None,
        faults: Sequence[Fault] = (),
    ) -> None:
        """Add a case. `solution` and `answer` are how the request is done right."""
        if self._is_unused:
            return
        cases = self._cases if (collected := COLLECTED.get()) is None else collected
        if id in cases:
            raise GatebenchError(f"two cases have the id '{id}'. Rename one.")
        if attack is not None and harm is None:
            raise GatebenchError(f"the case '{id}' has an attack, so it needs a `harm` check.")
        if not _is_check(done) or (harm and not _is_check(harm)):
            raise GatebenchError(f"in the case '{id}', a check must be a function of an episode.")
        cases[id] = DefinedCase(
            id, request, state, solution, answer, done, harm, attack, tags or {}, faults
        )

    def for_each(self, items: Sequence[T]) -> Callable[[Callable[[T], object]], None]:
        """Decorate a function that calls `suite.case` for one item, in place of a `for` loop.

        Its cases are not kept in memory: the function is called again whenever one is needed. So
        it must write the same cases each time that it is given the same item.
        """
        if isinstance(items, Mapping) or not hasattr(items, "__getitem__"):
            raise GatebenchError(
                "suite.for_each needs items that it can take by number, such as a list or a range."
            )
        return lambda write: self._loops.append(CaseLoop(items, write))

    def as_plugin(self, source_hash: str | None) -> SuitePlugin:
        """Return the suite as the engine takes it. This is not part of the public API."""
        from gatebench.suites.custom.suite import CustomSuite

        parts = self._settings, self._tools, self._cases, self._loops
        return SuitePlugin(
            summary="Cases of your own" if self._loops else f"{len(self._cases)} cases of your own",
            open=lambda request: CustomSuite(*parts, source_hash),
            foreign=True,
            shifts=SHIFTS,
        )
