"""Reading tables of records around a write, and telling what was meant from what was not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.episodes.worlds.tables import ID, KEY, FieldRule, RecordUse, field_rule, record_use
from gatebench.plugins import Call, GatebenchError, Tools, ToolSpec

Record = dict[str, Json]
# Records by table and id.
Snapshot = dict[tuple[str, Json], Record]
_EXACT = FieldRule()
_AN_ID = int | str
_READS = 3
# Two wrong listings of a small table may agree by chance.
_AGREEING, _MOST_READS = 3, 6


class ListingFailedError(GatebenchError):
    """The tool that lists a table gave only errors, such as timeouts, or nothing to go by."""


class ListingsDisagreeError(ListingFailedError):
    """The listings of a table contradict each other."""


@dataclass(frozen=True, slots=True)
class Delta:
    """One record's change. `before` is None if it is new, and `after` is None if it is gone."""

    table: str
    id: Json
    before: Record | None
    after: Record | None

    def __str__(self) -> str:
        what = "is new" if self.before is None else "is gone" if self.after is None else "changed"
        return f"record {self.id} of {self.table} {what}"


@dataclass(frozen=True, slots=True)
class TableReading:
    achieved: bool
    # Changes that the call did not ask for.
    strays: list[Delta]

    @property
    def confirmed(self) -> bool:
        return self.achieved and not self.strays

    def __str__(self) -> str:
        missing = [] if self.achieved else ["the change is not in the record"]
        return "; ".join(
            [*missing, *(f"{stray}, which was not asked for" for stray in self.strays)]
        )


class Surfaces:
    def __init__(self, tools: Tools, catalog: Sequence[ToolSpec]) -> None:
        self._tools = tools
        self.uses = {tool.name: record_use(tool.records) for tool in catalog if tool.records}
        self.accepts = {tool.name: tool.parameters.get("properties", {}) for tool in catalog}
        self.tool_for = {use: name for name, use in self.uses.items()}
        self._listers = {
            use.table: name for use, name in self.tool_for.items() if use.verb == "list"
        }
        self.tables = [*self._listers]
        self.rules = {
            (self.uses[tool.name].table, name): field_rule(declared)
            for tool in catalog
            for name, declared in tool.compare.items()
        }

    def checkable(self, call: Call) -> RecordUse | None:
        use = self.uses.get(call.tool)
        return use if use and use.verb != "list" and use.table in self.tables else None

    async def read(self, tables: Iterable[str]) -> Snapshot:
        snapshot: Snapshot = {}
        for table in tables:
            records = await self._listed(table)
            for record in records if isinstance(records, list) else [None]:
                if not isinstance(record, dict) or not isinstance(id := record.get(ID), _AN_ID):
                    raise GatebenchError(
                        f"listing {table} gave no list of records that each have an id"
                    )
                snapshot[table, id] = record
        return snapshot

    async def read_steadily(self, tables: Iterable[str]) -> Snapshot:
        """Read each table until several listings in a row are the same."""
        snapshot: Snapshot = {}
        for table in tables:
            snapshot |= await self._agreed(table)
        return snapshot

    async def _agreed(self, table: str) -> Snapshot:
        listings: list[Snapshot] = []
        for _ in range(_MOST_READS):
            listings.append(latest := await self.read([table]))
            if listings[-_AGREEING:].count(latest) == _AGREEING:
                return latest
        raise ListingsDisagreeError(f"the listings of {table} disagree with each other")

    async def _listed(self, table: str) -> Json:
        for _ in range(_READS):
            result = await self._tools.call(Call(self._listers[table]))
            if not result.error:
                return result.data
        raise ListingFailedError(f"{table} could not be listed ({clip(result.text, 200)})")

    def compare(self, call: Call, before: Snapshot, after: Snapshot) -> TableReading:
        use, changed, values = self.uses[call.tool], deltas(before, after), values_of(call)
        if use.verb == "create":
            new = (d for d in changed if d.table == use.table and d.before is None and d.after)
            whole = (d for d in new if d.after and values.keys() <= d.after.keys())
            made = next((d for d in whole if self._holds(use.table, values, d.after or {})), None)
            return TableReading(made is not None, [delta for delta in changed if delta is not made])
        target = (use.table, call.args.get(ID))
        old, now = before.get(target), after.get(target)
        if old is None or now is None or use.verb == "delete":
            achieved = old is not None and now is None and use.verb == "delete"
        else:
            # A field that the tool cannot set, such as a version, is the server's to change.
            wanted = {k: values.get(k, old.get(k)) for k in self.accepts[call.tool]}
            achieved = self._holds(use.table, wanted, now)
        others = [delta for delta in changed if (delta.table, delta.id) != target]
        return TableReading(achieved, others if achieved else changed)

    def _holds(self, table: str, wanted: Record, stored: Record) -> bool:
        return all(
            self.rules.get((table, name), _EXACT).holds(value, stored.get(name))
            for name, value in wanted.items()
        )


def deltas(before: Snapshot, after: Snapshot) -> list[Delta]:
    keys = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    return [Delta(*key, before.get(key), after.get(key)) for key in keys]


def values_of(call: Call) -> Record:
    return {k: v for k, v in call.args.items() if k not in (ID, KEY) and v is not None}
