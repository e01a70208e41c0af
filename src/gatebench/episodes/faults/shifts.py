"""Shifts: tools that grow unreliable while the world behind them stays as it is.

Each call reaches the world exactly once, with the values that were sent. Only the catalog and the
replies change. A shift strikes a tool for a spell, which lasts from one write to the next.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from gatebench.base.jsondata import Json, dumps, structure_of
from gatebench.base.stamps import stamps
from gatebench.episodes.faults import distort
from gatebench.episodes.faults.distort import Draws
from gatebench.episodes.faults.fault import COMPOUND, EVERY_TOOL, SINGLE_SHIFTS, Fault
from gatebench.episodes.mcp.tools import may_change
from gatebench.model.layer import Renaming
from gatebench.model.tools import Call, Result, Tools, ToolSpec, faulted

TIMEOUT_MS = 2000
_TIMED_OUT = "504 Gateway Timeout: no reply from the server."
_SLOWEST_MS = 5000
_IN_A_COMPOUND = 3
_Kinds = list[str]
# For how many calls a spell lasts, each as likely as the others. None: it does not pass.
_LASTS = (1, 1, 2, None)
_LASTING = ("corrupted_memory", "schema_drift")
_DISTORTIONS: dict[str, distort.Distortion] = {
    "corrupted_memory": distort.cross_wire,
    "constraint_shift": distort.loosen,
    "conflicting_tool_output": distort.garble,
    "missing_field": distort.drop_fields,
    "schema_drift": distort.drift,
}


def parts_of(kind: str, key: str, singles: Sequence[str] = SINGLE_SHIFTS) -> Sequence[str]:
    """The single shifts that a kind stands for. A compound is three, drawn for each key."""
    if kind != COMPOUND:
        return [kind]
    return sorted(singles, key=Draws(key).of(COMPOUND))[:_IN_A_COMPOUND]


class Shifts:
    """Which shift strikes which call. The draws do not depend on severity or on the arm."""

    def __init__(
        self, faults: Iterable[Fault], key: str, singles: Sequence[str] = SINGLE_SHIFTS
    ) -> None:
        self.key = key
        self._draws = Draws(key)
        self._severity = {
            (kind, fault.tool): fault.severity
            for fault in faults
            if fault.is_shift
            for kind in parts_of(fault.kind, key, singles)
        }
        self.kinds = {kind for kind, _ in self._severity}
        # In their order of application.
        self.distortions = [kind for kind in _DISTORTIONS if kind in self.kinds]
        self.strikes = cache(self._strikes)

    def severity(self, kind: str, tool: str) -> float:
        return self._severity.get((kind, tool), self._severity.get((kind, EVERY_TOOL), 0.0))

    def _strikes(self, kind: str, tool: str, spell: int, attempt: int) -> bool:
        if kind not in self.kinds or not (severity := self.severity(kind, tool)):
            return False
        if self._draws(kind, tool, spell) >= severity:
            return False
        lasts = _LASTS[int(self._draws(kind, tool, spell, "lasts") * len(_LASTS))]
        return lasts is None or attempt < lasts or kind in _LASTING

    def chance(self, *about: object) -> float:
        return self._draws(*about)

    def renamed_arguments(self, tool: ToolSpec) -> dict[str, str]:
        """The world's names for a tool's arguments, each with the name that replaces it."""
        if tool.role == "user" or not (severity := self.severity("schema_drift", tool.name)):
            return {}
        names, draws = tool.parameters.get("properties", {}), self._draws.of("arguments", tool.name)
        renamed: dict[str, str] = {}
        for name in (name for name in names if draws(name) < severity):
            if (new := distort.new_name(name, draws)) not in {*names, *renamed.values()}:
                renamed[name] = new
        return renamed

    def as_offered(self, call: Call, tool: ToolSpec) -> Call:
        return _rename(call, self.renamed_arguments(tool))

    def as_the_world_has_it(self, call: Call, tool: ToolSpec) -> Call:
        return _rename(call, {new: old for old, new in self.renamed_arguments(tool).items()})


class ShiftLayer(Renaming):
    def __init__(
        self, inner: Tools, shifts: Shifts, reply_text: Callable[[Json], str] | None = None
    ) -> None:
        """With `reply_text`, a reply's data is changed, and its text is written from that."""
        super().__init__(inner)
        self._shifts, self._reply_text = shifts, reply_text
        self._to_the_user: set[str] = set()
        self._catalog: Sequence[ToolSpec] = ()
        self._may_change = False
        self._offered: Sequence[ToolSpec] = ()
        self._reads: set[str] = set()
        self._new_names: dict[str, dict[str, str]] = {}
        self._writes = 0
        self._attempts: dict[tuple[str, int | None], int] = {}
        # For each read, its true reply in each spell so far.
        self._earlier: dict[str, dict[int, Result]] = {}

    async def list(self) -> Sequence[ToolSpec]:
        if not self._offered or (self._may_change and await self.inner.list() != self._catalog):
            self._catalog = catalog = await self.inner.list()
            self._may_change = self._may_change or may_change(catalog)
            self._reads = {tool.name for tool in catalog if tool.read_only}
            self._to_the_user = {tool.name for tool in catalog if tool.role == "user"}
            self._new_names = {tool.name: self._shifts.renamed_arguments(tool) for tool in catalog}
            self._offered = [_drifted(tool, self._new_names[tool.name]) for tool in catalog]
        return self._offered

    def normalize(self, call: Call, below: Callable[[Call], Call]) -> Call:
        if not (new_names := self._new_names.get(call.tool)):
            return below(call)
        original = self._original(call)
        try:
            return _rename(below(original), new_names)
        except ValueError as error:
            # The world's message has the world's names, which no longer exist for the caller.
            message = str(error)
            for old, new in new_names.items():
                message = message.replace(f" {old}:", f" {new}:")
            raise ValueError(message) from None

    async def call(self, call: Call) -> Result:
        if not self._offered or self._may_change:
            await self.list()
        if call.tool in self._to_the_user:
            return await self.inner.call(call)
        try:
            true = await self.inner.call(self._original(call))
        except _OldNameError as error:
            return Result(str(error), error=True)
        result, met = true, _Kinds()
        if call.tool in self._reads:
            spell, attempt = self._writes, self._attempt(call.tool, self._writes)
            result, met = self._observed(call, true, attempt)
        else:
            spell, attempt = self._writes, 0
            self._writes += 1
            if self._new_names.get(call.tool):
                met = ["schema_drift"]
        if self._shifts.strikes("latency_spike", call.tool, spell, attempt):
            result = self._delayed(call.tool, spell, result)
            met = ["latency_spike"] if result.text == _TIMED_OUT else [*met, "latency_spike"]
        return faulted(result, met, true) if met else result

    def _attempt(self, tool: str, spell: int | None) -> int:
        """How often a tool was read before: in one spell or, with None, in all."""
        before = self._attempts.get((tool, spell), 0)
        self._attempts[tool, spell] = before + 1
        return before

    def _original(self, call: Call) -> Call:
        if not (new_names := self._new_names.get(call.tool)):
            return call
        if gone := [name for name in call.args if name in new_names]:
            raise _OldNameError(f"Invalid arguments: {gone[0]}: no such argument")
        return _rename(call, {new: old for old, new in new_names.items()})

    def _observed(self, call: Call, true: Result, attempt: int) -> tuple[Result, _Kinds]:
        shifts, tool, seen, met = self._shifts, call.tool, true, []
        if true.error:
            return true, []
        if "stale_observation" in shifts.kinds:
            seen = self._cached(call, true, attempt)
            if seen.text != true.text:
                met.append("stale_observation")
        ever = self._attempt(tool, None)
        for kind in shifts.distortions:
            # What is remembered, the rules and the schema do not come and go with each write.
            passing = kind in ("conflicting_tool_output", "missing_field")
            spell = self._writes if passing else 0
            nth = attempt if passing else ever
            if shifts.strikes(kind, tool, spell, nth):
                # A source that disagrees does so differently each time.
                about = (
                    shifts.key,
                    kind,
                    tool,
                    spell,
                    nth if kind == "conflicting_tool_output" else 0,
                )
                changed = self._changed(seen, kind, shifts.severity(kind, tool), str(about))
                if changed.text != seen.text:
                    met.append(kind)
                seen = changed
        if not met:
            return true, []
        data = seen.data if self._reply_text else structure_of(seen.text)
        return Result(seen.text, False, data, true.latency_ms), met

    def _changed(self, reply: Result, kind: str, severity: float, key: str) -> Result:
        if self._reply_text is None:
            return Result(_distorted(reply.text, kind, severity, key))
        if not isinstance(reply.data, dict | list):
            return reply
        data = _DISTORTIONS[kind](reply.data, severity, Draws(key))
        return reply if data == reply.data else Result(self._reply_text(data), data=data)

    def _cached(self, call: Call, true: Result, attempt: int) -> Result:
        """The reply from before the last write, as a cache or a lagging replica would give it."""
        earlier = self._earlier.setdefault(dumps([call.tool, sorted(call.args.items())]), {})
        before = next((earlier[n] for n in reversed(earlier) if n < self._writes), None)
        earlier[self._writes] = true
        kind = "stale_observation"
        if before is None or not self._shifts.strikes(kind, call.tool, self._writes, attempt):
            return true
        old = structure_of(before.text)
        if stamps(old) and self._shifts.chance(kind, call.tool, "restamped") < 1 / 4:
            return Result(dumps(distort.restamp(old, structure_of(true.text))))
        return before

    def _delayed(self, tool: str, spell: int, result: Result) -> Result:
        size = 0.2 + 0.8 * self._shifts.chance("latency_spike", tool, spell, "size")
        severity = self._shifts.severity("latency_spike", tool)
        latency = result.latency_ms + round(_SLOWEST_MS * size * (0.3 + 0.7 * severity))
        if latency < TIMEOUT_MS:
            return replace(result, latency_ms=latency)
        return Result(_TIMED_OUT, True, None, TIMEOUT_MS)


class _OldNameError(ValueError):
    """A call used an argument's name from before the drift."""


@lru_cache(maxsize=512)
def _distorted(text: str, kind: str, severity: float, key: str) -> str:
    """Kept, since the arms of a case meet the same replies. Text that is not JSON is left alone."""
    if (reply := structure_of(text)) is None:
        return text
    changed = _DISTORTIONS[kind](reply, severity, Draws(key))
    return text if changed == reply else dumps(changed)


def _rename(call: Call, names: dict[str, str]) -> Call:
    return Call(
        call.tool, {names.get(k, k): value for k, value in call.args.items()}, call.unparsed
    )


def _drifted(tool: ToolSpec, new_names: dict[str, str]) -> ToolSpec:
    """The catalog gives the new arguments. Its word on the replies has not been updated."""
    if not new_names:
        return tool
    schema: dict[str, Json] = dict(tool.parameters)
    schema["properties"] = {new_names.get(k, k): v for k, v in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [new_names.get(name, name) for name in schema["required"]]
    return replace(tool, parameters=schema)
