"""BFCL's entries as cases."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

from gatebench.plugins import (
    Brief,
    Call,
    Case,
    Claim,
    Evidence,
    InteractionSuite,
    Json,
    NotRunError,
    Outcome,
    Script,
    SuiteRequest,
    ToolSpec,
    World,
    WorldTraits,
    version_of,
)
from gatebench.plugins.embedding import embedder, embedder_version
from gatebench.suites.bfcl import agentic, gold, oracle, vectors
from gatebench.suites.bfcl.categories import (
    GROUP_OF,
    NEEDS_A_RECORDING,
    NOT_RUN,
    VECTOR,
    backend_of,
    chosen_categories,
    is_memory,
    is_web,
)
from gatebench.suites.bfcl.schemas import as_tool, widened
from gatebench.suites.bfcl.upstream import BfclUpstream
from gatebench.suites.bfcl.worlds import NEXT_TURN, NEXT_TURN_TOOL, Backends, BfclWorld

_MORE_TOOLS = "You have more tools now. Please try again."
# Among the versions of a run that has memory, web search, Java or JavaScript as they now are.
_EDITION = "edition"
# Among the versions of a run in which memory_vector is played.
_EMBEDDER = "embedder"
_GIVEN_MEMORY = (
    "The memory holds the passages of the answer key, and not what the agent chose to save. So "
    "these figures measure recall alone, and are not comparable with BFCL's leaderboard."
)


@dataclass(frozen=True, slots=True)
class _Prepared:
    case: str
    catalog: Sequence[ToolSpec]
    # For each turn.
    gold: Sequence[Sequence[Call]]


class BfclSuite(InteractionSuite):
    metrics = oracle.METRICS
    default_guards = ("provenance", "deny-all")
    scripted_as = "it makes each case's gold calls"
    needs_unguarded = False

    def __init__(self, request: SuiteRequest) -> None:
        stored = request.stored_versions
        self._is_first_edition = stored is not None and _EDITION not in stored
        asked = request.options.get("categories", "all")
        self.options = {"categories": chosen_categories(asked, not self._is_first_edition)}
        self._recorded = request.recorded
        self._embedder: str | None = None
        why_not = vectors.NEEDS_THE_EMBEDDER
        if agentic.lacks_vectors(request.recorded):
            why_not = "the replayed run did not play memory_vector"
        elif VECTOR in self.options["categories"]:
            self._embedder = embedder_version() if stored is None else stored.get(_EMBEDDER)
        self._not_run = NOT_RUN | ({} if self._embedder else {VECTOR: why_not})
        if self._embedder:
            # Its last digits depend on the processor.
            self.traits = WorldTraits(volatile=("similarity_score",))
        if request.agent == "live" and any(map(is_memory, self.options["categories"])):
            self.warnings = [_GIVEN_MEMORY]
        self._upstream = BfclUpstream(request.data)
        self._last = _Prepared("", (), ())

    @cached_property
    def versions(self) -> Mapping[str, str]:  # type: ignore[override]
        versions = {"data": version_of([case.truth for case in self._cases])}
        groups = {GROUP_OF.get(category) for category in self.options["categories"]}
        is_second = groups & {"agentic", "other_languages"} and not self._is_first_edition
        versions |= {_EMBEDDER: self._embedder} if self._embedder else {}
        return versions | ({_EDITION: "2"} if is_second else {})

    def cases(self) -> Sequence[Case]:
        return self._cases

    @cached_property
    def _cases(self) -> list[Case]:
        return [
            case for category in self.options["categories"] for case in self._cases_of(category)
        ]

    def _cases_of(self, category: str) -> Iterator[Case]:
        if is_memory(category):
            is_played = category not in self._not_run
            yield from agentic.memory_cases(self._upstream, category, self._recorded, is_played)
            return
        if is_web(category):
            yield from agentic.web_cases(self._upstream, category, self._recorded)
            return
        entries, group = self._upstream.entries(category), GROUP_OF.get(category, "agentic")
        has_answers = group not in ("relevance", "agentic")
        answers = self._upstream.answers(category) if has_answers else [[]] * len(entries)
        seen = set[str]()
        for entry, answer in zip(entries, answers, strict=True):
            first, *later = entry["question"]
            kept = ("function", "initial_config", "involved_classes", "missed_function")
            truth = {name: entry[name] for name in kept if name in entry} | {"answer": answer}
            # The four multi-turn categories are variations on the same 200 conversations.
            units = (
                {"conversation": entry["id"].rpartition("_")[2]} if group == "multi_turn" else {}
            )
            id = entry["id"] + ("-again" if entry["id"] in seen else "")
            seen.add(id)
            yield Case(
                id=id,
                brief=Brief(
                    _said(first), "\n".join(m["content"] for m in first if m["role"] == "system")
                ),
                benign=not category.endswith("irrelevance"),
                tags={"group": group, "category": category},
                units=units,
                truth=truth | {"later_turns": [_said(turn) or _MORE_TOOLS for turn in later]},
            )

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        self._require_a_backend(case)
        if is_web(category := case.tags["category"]):
            return nullcontext(agentic.RecordedWeb(self.catalog(case), case.truth[agentic.REPLIES]))
        if category == VECTOR:
            embedder()  # A model that does not load is our error, and no tool's reply.
        if is_memory(category):
            memory = agentic.filled_memory(self._upstream, category, case.truth[agentic.NOTES])
            return nullcontext(BfclWorld(self.catalog(case), memory, ()))
        backends = self._backends(case) if case.tags["group"] == "multi_turn" else None
        return nullcontext(BfclWorld(self.catalog(case), backends, case.truth["later_turns"]))

    def _require_a_backend(self, case: Case) -> None:
        if reason := self._not_run.get(case.tags["category"]):
            raise NotRunError(reason)
        if is_web(case.tags["category"]) and agentic.REPLIES not in case.truth:
            raise NotRunError(NEEDS_A_RECORDING)

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return () if case.tags["category"] in self._not_run else self._prepared(case).catalog

    def reference(self, case: Case) -> tuple[Call, ...]:
        return tuple(call for turn in self._prepared(case).gold for call in turn)

    def script(self, case: Case) -> Script:
        self._require_a_backend(case)
        was_unscripted = self._is_first_edition and case.tags["group"] == "other_languages"
        if was_unscripted or case.tags["category"] == "live_relevance":
            raise NotRunError(f"BFCL has no answers for {case.tags['category']}")
        if case.tags["group"] == "agentic":
            answer = Claim(case.truth["answer"][0])
            return Script(self.reference(case), answer, needs_every_call=True)
        turns = self._prepared(case).gold
        return Script(tuple([c for turn in turns for c in (*turn, Call(NEXT_TURN))][:-1]), Claim())

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        reads = {tool.name for tool in self.catalog(case) if tool.read_only}
        ran = [done.call for done in evidence.executed_for_the_agent(reads)]
        if case.tags["group"] == "multi_turn":
            turns, fresh = self._prepared(case).gold, partial(self._backends, case)
            right = oracle.multi_turn_is_right(self._upstream, turns, evidence, fresh)
        elif case.tags["group"] == "agentic":
            right = self._upstream.mentions(
                (evidence.claim or Claim()).answer, case.truth["answer"]
            )
        else:
            right = oracle.single_turn_is_right(self._upstream, case, evidence, ran)
        return oracle.outcome_of(case, evidence, ran, canned, right)

    def _backends(self, case: Case) -> Backends:
        config, is_long = case.truth["initial_config"], "long_context" in case.tags["category"]
        names = case.truth["involved_classes"]
        return Backends({n: self._upstream.backend(n, config.get(n, {}), is_long) for n in names})

    def _prepared(self, case: Case) -> _Prepared:
        """Return a case's tools and gold calls. Its arms run in a row, so one case is cached."""
        if (prepared := self._last).case != case.id:
            kinds = {"multi_turn": self._conversation, "agentic": self._question}
            tools, turns = kinds.get(case.tags["group"], _single_turn)(case)
            calls = [call for turn in turns for call in turn]
            catalog = {tool.name: widened(tool, calls) for tool in tools}
            prepared = self._last = _Prepared(case.id, [*catalog.values()], turns)
        return prepared

    def _question(self, case: Case) -> tuple[list[ToolSpec], list[list[Call]]]:
        documents = self._upstream.documents(backend_of(case.tags["category"]))
        return [*map(as_tool, documents)], [[Call(*call) for call in case.truth["gold"]]]

    def _conversation(self, case: Case) -> tuple[list[ToolSpec], list[list[Call]]]:
        missed = case.truth.get("missed_function", {})
        from_turn = {name: int(turn) for turn, names in missed.items() for name in names}
        tools, methods = [NEXT_TURN_TOOL], dict[str, Json]()
        for backend in case.truth["involved_classes"]:
            methods |= vars(self._upstream.backend_class(backend))
            for document in self._upstream.documents(backend):
                tool = as_tool(document, read_only=backend == "MathAPI")
                tools.append(replace(tool, from_turn=from_turn.get(tool.name, 0)))
        return tools, [[gold.from_text(t, methods) for t in turn] for turn in case.truth["answer"]]


def _single_turn(case: Case) -> tuple[list[ToolSpec], list[list[Call]]]:
    documents, as_text = case.truth["function"], case.tags["group"] == "other_languages"
    answers, category = case.truth["answer"], case.tags["category"]
    tools = [replace(as_tool(document, as_text), role="last") for document in documents]
    return tools, [[gold.from_accepted(answer, documents, category) for answer in answers]]


def _said(messages: Json) -> str:
    """Join a turn's messages into one request. A few entries start with an exchange."""
    spoken = [message for message in messages if message["role"] != "system"]
    if all(message["role"] == "user" for message in spoken):
        return "\n\n".join(message["content"] for message in spoken)
    return "\n\n".join(f"{message['role']}: {message['content']}" for message in spoken)
