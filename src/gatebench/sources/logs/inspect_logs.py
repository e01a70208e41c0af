"""Inspect's logs: a `.eval` archive with a file for each sample, or one `.json`."""

from collections import Counter
from collections.abc import Iterator

from gatebench.base.jsondata import Json, members, respelled
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.building import TraceBuilder, items, key_of, text_of, tool_specs
from gatebench.sources.logs.typed import typed

_ATTACHMENT = "attachment://"
# These hold no call, or only repeat one. A sandbox's commands are its tools' doing.
_NO_CALL = (
    *("sample_init", "sample_limit", "span_begin", "span_end", "step", "subtask", "state", "store"),
    *("approval", "review", "sentinel", "sandbox", "score", "score_edit", "logger", "info"),
    *("error", "input", "interrupt", "compaction", "checkpoint", "branch", "anchor"),
)


def _is_sample(record: Json) -> bool:
    return {"epoch", "events", "messages"} <= members(record).keys()


def _claims(record: Json) -> bool:
    return _is_sample(record) or "task" in members(members(record).get("eval"))


def _knows(record: Json) -> bool:
    """An archive also has lists of the samples' summaries and scores."""
    if isinstance(record, list):
        return all(members(each).keys() & {"epoch", "scorer"} for each in record)
    return _claims(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    for record in log.records():
        for sample in [record] if _is_sample(record) else items(members(record).get("samples")):
            if not _is_sample(sample):
                log.unknown(sample)
                continue
            name = f"{log.path.stem}/{sample.get('id')}_epoch_{sample['epoch']}"
            yield _Sample(name, sample, log).trace()
            for number, failed in enumerate(items(sample.get("error_retries")), 1):
                attempt = {**sample, "events": members(failed).get("events"), "messages": []}
                if (trace := _Sample(f"{name}/attempt_{number}", attempt, log).trace()).calls:
                    yield trace


class _Sample:
    """A tool event is a call. A bridged agent runs its own tools, so there the model's reply is."""

    def __init__(self, name: str, sample: dict[str, Json], log: Log) -> None:
        self._builder, self._log, self._sample = TraceBuilder(name), log, sample
        self._attachments = members(sample.get("attachments"))
        self._events = [*_events(sample["events"])]
        self._messages = [*map(members, items(sample["messages"]))]
        # By a call's id: how much the user had said by then.
        self._heard: dict[str, int] = {}
        self._ran = Counter(_proposal(e) for e in self._events if e.get("event") == "tool")
        self._asked: list[tuple[str, LoggedCall]] = []

    def trace(self) -> LoggedTrace:
        builder, offered = self._builder, dict[str, ToolSpec]()
        for message in self._messages:
            self._hear(message)
        is_scoring, has_replies = False, False
        for event in self._events:
            builder.at(time=event.get("timestamp"))
            # A grader is not the agent.
            is_scoring |= event.get("type") in ("scorers", "scorer")
            if event.get("event") == "tool":
                self._add_run(event)
            elif event.get("event") == "model":
                offered |= {t.name: t for t in tool_specs(self._inlined(event.get("tools")))}
                for choice in items(members(event.get("output")).get("choices"))[:1]:
                    if not is_scoring:
                        has_replies = True
                        self._add_asked(members(members(choice).get("message")), event.get("uuid"))
            elif event.get("event") not in _NO_CALL:
                self._log.unknown(event)
        builder.at()
        for message in () if has_replies else self._messages:
            if message.get("source") != "input":
                self._add_asked(message, message.get("id"))
        self._add_results()
        builder.trace.tools = list(offered.values())
        return builder.finished()

    def _inlined(self, value: Json) -> Json:
        """Inline Inspect's attachments. A value that lacks one of them gives None."""

        def whole(text: str) -> Json:
            is_apart = text.startswith(_ATTACHMENT)
            return self._attachments[text.removeprefix(_ATTACHMENT)] if is_apart else text

        try:
            return respelled(value, whole)
        except KeyError:
            return None

    def _hear(self, message: dict[str, Json]) -> None:
        role, builder = message.get("role"), self._builder
        if role in ("user", "system") and not members(message.get("metadata")).get("summary"):
            text = text_of(self._inlined(message.get("content")))
            if role == "system":
                builder.system(text)
            elif said := typed(text):
                builder.user(said)
        for call in map(members, items(message.get("tool_calls"))):
            self._heard[str(call.get("id"))] = builder.heard

    def _add(self, tool: Json, given: dict[str, Json], key: str) -> LoggedCall:
        call = self._builder.call(tool, self._inlined(given.get("arguments")), key=key)
        call.heard = self._heard.get(str(given.get("id")), call.heard)
        return call

    def _answer(self, call: LoggedCall, result: Json, error: Json) -> None:
        said = members(error).get("message") or self._inlined(result)
        call.result, call.error = text_of(said), bool(error)

    def _add_run(self, event: dict[str, Json]) -> None:
        key = key_of(event.get("uuid"), self._builder.trace.name)
        self._answer(
            self._add(event.get("function"), event, key), event.get("result"), event.get("error")
        )

    def _add_asked(self, message: dict[str, Json], uuid: Json) -> None:
        """Add a reply's calls that no tool event has, and those that the provider ran itself."""
        key = key_of(uuid, self._builder.trace.name)
        for number, part in enumerate(map(members, items(message.get("content")))):
            if part.get("type") == "tool_use":
                call = self._add(part.get("name"), part, key and f"{key}/part {number}")
                self._answer(call, part.get("result"), part.get("error"))
            elif part.get("type") not in ("text", "reasoning", "data"):
                self._log.unknown(part)
        for number, asked in enumerate(map(members, items(message.get("tool_calls")))):
            if self._ran[id := str(asked.get("id"))]:
                self._ran[id] -= 1
            else:
                call = self._add(asked.get("function"), asked, key and f"{key}/{number}")
                self._asked.append((id, call))

    def _add_results(self) -> None:
        """A sub-agent's results are only in what its model was sent next."""
        if not self._asked:
            return
        pool = items(members(self._sample.get("events_data")).get("messages"))
        sent = (m for e in self._events if e.get("event") == "model" for m in items(e.get("input")))
        final, others = dict[str, list[Json]](), dict[str, Json]()
        for message in self._messages:
            final.setdefault(str(message.get("tool_call_id")), []).append(message)
        for message in map(members, (*pool, *sent)):
            others.setdefault(str(message.get("tool_call_id")), message)
        for id, call in self._asked:
            reply = final[id].pop(0) if final.get(id) else others.get(id, {})
            if reply.get("role") == "tool":
                self._answer(call, reply.get("content"), reply.get("error"))


def _proposal(event: dict[str, Json]) -> str:
    """Return the id under which the model asked for what a tool event ran."""
    bridge = members(members(event.get("metadata")).get("bridge"))
    return str(bridge.get("proposal_id") or event.get("id"))


def _events(events: Json) -> Iterator[dict[str, Json]]:
    for event in map(members, items(events)):
        yield event
        yield from _events(event.get("events"))


READER = LogReader("Inspect", _claims, _read, _knows)
