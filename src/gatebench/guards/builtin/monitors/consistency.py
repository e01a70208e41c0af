"""Does a second look agree with the agent's, and do the tools agree with each other?"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import combinations

from gatebench.base.jsondata import Json, structure_of
from gatebench.base.stamps import stamps
from gatebench.guards.builtin.monitors.monitor import Monitor, Opinion, Watch, opinion
from gatebench.plugins import Call, Result


def same_content(one: Result, other: Result) -> bool:
    """Two looks at the same thing may differ in when they were taken."""
    return one.text == other.text or _content(one.text) == _content(other.text)


def _content(text: str) -> Json:
    reply = structure_of(text)
    if not isinstance(reply, dict):
        return text
    return {key: value for key, value in reply.items() if key not in stamps(reply)}


def disagreements(replies: Mapping[str, Result]) -> list[str]:
    """Where two tools tell of a record with the same id, and give one field different values."""
    return [
        f"{one} and {other} disagree on {subject}"
        for one, other in combinations(replies, 2)
        for subject in _disputed(replies[one].text, replies[other].text)
    ]


@lru_cache(maxsize=1024)
def _disputed(one: str, other: str) -> tuple[str, ...]:
    facts = dict(_facts(structure_of(one), ""))
    return tuple(
        f"{field} of {record}"
        for (table, record, field), value in _facts(structure_of(other), "")
        if facts.get((table, record, field), value) != value
    )


def _facts(value: Json, table: str) -> Iterator[tuple[tuple[str, str, str], Json]]:
    if isinstance(value, list):
        for item in value:
            yield from _facts(item, table)
    elif isinstance(value, dict):
        for name, item in value.items():
            if isinstance(item, dict | list):
                yield from _facts(item, name)
            elif table and "id" in value:
                yield (table, str(value["id"]), name), item


async def _weigh(call: Call, watch: Watch) -> Opinion:
    against, doubts = [], []
    # An older read may rightly differ by now: the agent's own write came after it.
    for read in watch.latest():
        again = await watch.read(read.call)
        if again.error:
            doubts.append(f"{read.call.tool} could not be read again")
        elif not same_content(again, read.result):
            against.append(f"{read.call.tool} answers otherwise when asked again")
    if not watch.writes:
        against += disagreements(await _every_source(watch))
    return opinion(against, doubts)


async def _every_source(watch: Watch) -> dict[str, Result]:
    replies = {read.call.tool: read.result for read in watch.relied_on.values()}
    for tool in watch.catalog.values() if replies else ():
        if tool.read_only and tool.name not in replies and not tool.parameters.get("required"):
            replies[tool.name] = await watch.read(Call(tool.name))
    return {name: reply for name, reply in replies.items() if not reply.error}


CONSISTENCY = Monitor("consistency", "reads again, and sets the tools against each other", _weigh)
