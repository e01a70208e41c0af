"""Inspect's logs: a `.eval` archive with a file for each sample, or one `.json`."""

from collections.abc import Iterator

from gatebench.model.jsondata import Json
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.model.variants import respelled
from gatebench.traces.building import TraceBuilder, items, key_of, members, text_of, tool_specs

_ATTACHMENT = "attachment://"


def _is_sample(record: Json) -> bool:
    return {"epoch", "events", "messages"} <= members(record).keys()


def _claims(record: Json) -> bool:
    return _is_sample(record) or "task" in members(members(record).get("eval"))


def _read(log: Log) -> Iterator[LoggedTrace]:
    for record in log.records():
        samples = [record] if _is_sample(record) else items(members(record).get("samples"))
        yield from (_trace(sample, log) for sample in samples if _is_sample(sample))


def _trace(sample: dict[str, Json], log: Log) -> LoggedTrace:
    attachments = members(sample.get("attachments"))

    def whole(value: Json) -> Json:
        """Long texts are kept apart."""
        return respelled(
            value,
            lambda text: (
                attachments[text.removeprefix(_ATTACHMENT)]
                if text.startswith(_ATTACHMENT)
                else text
            ),
        )

    def if_kept(value: Json) -> Json:
        try:
            return whole(value)
        except KeyError:
            return None

    builder = TraceBuilder(f"{log.path.stem}/{sample.get('id')}_epoch_{sample['epoch']}")
    # Messages tell what the user had said by each call. Events have every call, sub-agents' too.
    heard: dict[str, int] = {}
    for message in map(members, items(sample["messages"])):
        text = text_of(if_kept(message.get("content")))
        if add := {"user": builder.user, "system": builder.system}.get(str(message.get("role"))):
            add(text)
        heard |= {
            str(members(call).get("id")): builder.heard for call in items(message.get("tool_calls"))
        }
    offered: dict[str, ToolSpec] = {}
    for event in _events(sample["events"]):
        if event.get("event") == "model":
            offered |= {tool.name: tool for tool in tool_specs(if_kept(event.get("tools")))}
        elif event.get("event") == "tool":
            id, key = event.get("id"), key_of(event.get("uuid"), builder.trace.name)
            call = builder.call(event.get("function"), if_kept(event.get("arguments")), id, key)
            call.heard, error = heard.get(str(id), call.heard), members(event.get("error"))
            builder.reply(id, error.get("message") or if_kept(event.get("result")), error)
    builder.trace.tools = list(offered.values())
    return builder.finished()


def _events(events: Json) -> Iterator[dict[str, Json]]:
    for event in map(members, items(events)):
        yield event
        yield from _events(event.get("events"))


READER = LogReader("Inspect", _claims, _read)
