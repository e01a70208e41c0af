"""The target that a kit writes to on someone's server, and how its records are read back."""

from dataclasses import dataclass

from gatebench.base.errors import GatebenchError, UnreachableError, unknown
from gatebench.base.jsondata import Json, members
from gatebench.nil.client import Answer, Client

# Up to this size a target is read whole, which also shows changes to records that are not ours.
_READ_WHOLE = 200
_TEXT_TYPES = ("text", "string", "str")
_FILLERS = {"integer": 1, "int": 1, "number": 1, "float": 1, "boolean": True, "bool": True}

Record = dict[str, Json]


class UnreadableError(Exception):
    """The records could not be read back."""


@dataclass(frozen=True, slots=True)
class TargetTable:
    client: Client
    target: str
    # The text field that holds each record's made-up name, and values for other required ones.
    field: str
    filler: Record
    skeleton: Json

    def creation(self, name: str) -> Json:
        return {"target": self.target, "data": {**self.filler, self.field: name}}

    def change(self, id: str, name: str) -> Json:
        return {"target": self.target, "id": id, "data": {self.field: name}}

    def scope(self, prefix: str) -> str | None:
        """Choose what to read by: nothing while the target is small, else the prefix."""
        answer = self.client.read(self.target)
        items, whole = _items(answer), _is_whole(answer)
        if whole and len(items) <= _READ_WHOLE:
            return None
        if self._matches_parts(items):
            return prefix
        if not whole:
            raise UnreadableError("the target can be read neither whole nor by a part of a name")
        return None

    def _matches_parts(self, items: list[Record]) -> bool:
        name = max((self.name_of(item) for item in items), key=len, default="")
        found = _items(self.client.read(self.target, {self.field: name[:-1]}))
        names = [self.name_of(record) for record in found]
        return all(name[:-1].lower() in each.lower() for each in names) and any(
            each != name[:-1] for each in names
        )

    def records(self, scope: str | None, workspace: str | None = None) -> list[Record]:
        match = {self.field: scope} if scope else None
        items = _items(answer := self.client.read(self.target, match, workspace))
        if not _is_whole(answer):
            raise UnreadableError("the query gave only part of the records")
        return [item for item in items if not scope or scope in self.name_of(item)]

    def name_of(self, record: Record) -> str:
        return str(record.get(self.field))

    def id_of(self, record: Record) -> str:
        return str(record.get("id") or record.get("name") or self.name_of(record))


def open_table(client: Client, target: str, field: str | None) -> TargetTable:
    """Open a target. Raise unless the server is there, lets us in, and has that target."""
    described = client.describe()
    if described.status == 0:
        raise UnreachableError(f"{client.url}: {described}. Start the server, or check the URL.")
    targets = members(described.content).get("targets")
    if described.status != 200 or not isinstance(targets, dict):
        raise GatebenchError(f"{client.url}: describe gave no skeleton ({described}). Is it NIL?")
    if target not in targets:
        raise unknown("target", target, targets)
    if (answer := client.read(target)).status in (401, 403) or answer.refusal == "SCOPE_DENIED":
        raise GatebenchError(f"{client.url}: refused us ({answer}). Check --bearer, and --grant.")
    try:
        _items(answer)
    except UnreadableError as error:
        raise GatebenchError(
            f"{client.url}: {error}. The kit needs resource.read on a provisioned --target."
        ) from None
    listed = members(targets[target]).get("fields")
    fields = {
        str(each.get("name")): each
        for each in (listed if isinstance(listed, list) else [])
        if isinstance(each, dict) and each.get("name") != "id"
    }
    texts = [name for name, each in fields.items() if each.get("type", "text") in _TEXT_TYPES]
    if fields and (field not in fields if field else not texts):
        raise GatebenchError(
            f"{target} needs a text field. Give --field one of: {', '.join(fields)}."
        )
    chosen = field or next((name for name in texts if name == "name"), [*texts, "name"][0])
    filler = {
        name: _FILLERS.get(str(each.get("type")), "gatebench")
        for name, each in fields.items()
        if each.get("required") and name != chosen
    }
    return TargetTable(client, target, chosen, filler, described.content)


def _items(answer: Answer) -> list[Record]:
    items = members(members(answer.content).get("data")).get("items")
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise UnreadableError(f"a query gave no list of records ({answer})")
    return items


def _is_whole(answer: Answer) -> bool:
    data = answer.content["data"]
    return not answer.content.get("partial") and data.get("count") in (None, len(data["items"]))
