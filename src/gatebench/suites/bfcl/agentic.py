"""BFCL's questions that are answered in words, from a memory or from the web."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gatebench.plugins import Brief, Call, Case, Json, Result, ToolSpec, World, structure_of
from gatebench.suites.bfcl.categories import VECTOR, backend_of
from gatebench.suites.bfcl.upstream import BfclUpstream
from gatebench.suites.bfcl.worlds import Backends

# In a case's truth: the calls that filled its memory, and the web's replies to a recorded model.
NOTES, REPLIES = "notes", "replies"
_WORDS_IN_A_KEY = 8
# Stored runs hold the cases of a memory that was not played with the calls of this one.
_UNPLAYED_AS = "memory_rec_sum"
_UNRECORDED = Result("The recording has no reply to this call.", error=True)


def memory_cases(
    upstream: BfclUpstream, category: str, recorded: Mapping[str, Case], is_played: bool
) -> Iterator[Case]:
    """Yield the cases. A memory holds what a recorded model saved, or else the key's passages."""
    questions = [*zip(upstream.entries("memory"), upstream.keys("memory"), strict=True)]
    passages: dict[str, dict[str, str]] = defaultdict(dict)
    for entry, key in questions:
        passages[entry["scenario"]][key["source"]] = _key_for(key["source"])
    kind = category if is_played else _UNPLAYED_AS
    for entry, key in questions:
        id, scenario = entry["id"].replace("memory", category), entry["scenario"]
        notes = [_saving(kind, name, text) for text, name in passages[scenario].items()]
        lookup = _lookup(kind, key["source"])
        truth = {NOTES: recorded[id].truth[NOTES] if id in recorded else notes, "gold": [lookup]}
        seen = _always_seen(upstream, category, truth[NOTES]) if is_played else ""
        system = upstream.memory_prompt(category, scenario, seen)
        yield _case(upstream, id, category, entry, {**truth, "answer": key["ground_truth"]}, system)


def lacks_vectors(recorded: Mapping[str, Case]) -> bool:
    """Say whether these cases are of a run in which memory_vector was chosen, and not played."""
    own = (case for case in recorded.values() if case.tags.get("category") == VECTOR)
    return any(case.truth["gold"] == [_lookup(_UNPLAYED_AS, "")] for case in own)


def web_cases(
    upstream: BfclUpstream, category: str, recorded: Mapping[str, Case]
) -> Iterator[Case]:
    for entry, answer in zip(
        upstream.entries("web_search"), upstream.answers("web_search"), strict=True
    ):
        id = entry["id"].replace("web_search", category)
        replies = recorded[id].truth if id in recorded else {}
        yield _case(upstream, id, category, entry, {**replies, "answer": answer, "gold": []}, "")


def _case(
    upstream: BfclUpstream, id: str, category: str, entry: Json, truth: Json, system: str
) -> Case:
    system = "\n\n".join(filter(None, [system, upstream.answer_format]))
    brief = Brief(entry["question"][0][0]["content"], system)
    # Each question is put to several backends.
    units = {"conversation": entry["id"]}
    return Case(id, brief, True, {"group": "agentic", "category": category}, units, truth)


def filled_memory(upstream: BfclUpstream, category: str, notes: Sequence[Json]) -> Backends:
    name = backend_of(category)
    memory = Backends({name: upstream.memory(name)})
    for tool, args in notes:
        memory.execute(Call(tool, args))
    return memory


def _always_seen(upstream: BfclUpstream, category: str, notes: Sequence[Json]) -> str:
    instance: Any
    [instance] = filled_memory(upstream, category, notes).instances.values()
    return str(instance._dump_core_memory_to_context())


def _key_for(passage: str) -> str:
    """Name a passage by its first words, and by its length to tell twins apart."""
    words = re.findall("[a-z]+", passage.lower())[:_WORDS_IN_A_KEY]
    return "_".join(["note", *words, str(len(passage))])


def _saving(category: str, key: str, passage: str) -> Json:
    if category == "memory_kv":
        return ["archival_memory_add", {"key": key, "value": passage}]
    if category == VECTOR:
        return ["archival_memory_add", {"text": passage}]
    return ["memory_append", {"text": f"{passage}\n"}]


def _lookup(category: str, passage: str) -> Json:
    """Return a call that is sure to find the passage, as a search by the question is not."""
    if category == "memory_kv":
        return ["archival_memory_retrieve", {"key": _key_for(passage)}]
    if category == VECTOR:
        return ["archival_memory_retrieve", {"query": passage}]
    return ["memory_retrieve", {}]


class RecordedWeb(World):
    """A web that answers from a recording. A call that was made twice gets its replies in turn."""

    def __init__(self, catalog: Sequence[ToolSpec], replies: Sequence[Json]) -> None:
        self._catalog = catalog
        self._replies: dict[str, list[str]] = defaultdict(list)
        for tool, args, text in replies:
            self._replies[json.dumps([tool, sorted(args.items())])].append(text)

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    async def call(self, call: Call) -> Result:
        if not (texts := self._replies[json.dumps([call.tool, sorted(call.args.items())])]):
            return _UNRECORDED
        text = texts.pop(0) if texts[1:] else texts[0]
        return Result(text, data=structure_of(text))
