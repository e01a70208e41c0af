"""BFCL's entries as cases."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

from gatebench.model.agent import Brief, Claim, Script
from gatebench.model.case import Case
from gatebench.model.errors import NotRunError
from gatebench.model.evidence import Evidence
from gatebench.model.jsondata import Json, digest, dumps
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Call, ToolSpec
from gatebench.model.world import World
from gatebench.procedures.interaction import InteractionSuite
from gatebench.procedures.suite import SuiteRequest
from gatebench.suites.bfcl import gold, oracle
from gatebench.suites.bfcl.categories import GROUP_OF, NOT_RUN, chosen_categories
from gatebench.suites.bfcl.schemas import as_tool, widened
from gatebench.suites.bfcl.upstream import BfclUpstream
from gatebench.suites.bfcl.worlds import NEXT_TURN, NEXT_TURN_TOOL, Backends, BfclWorld

_MORE_TOOLS = "You have more tools now. Please try again."
_NO_GOLD = {
    "simple_java": "BFCL's answers for Java are not in a form that a script can send",
    "simple_javascript": "BFCL's answers for JavaScript are not in a form that a script can send",
    "live_relevance": "BFCL has no answers for live_relevance",
}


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
        self.options = {"categories": chosen_categories(request.options.get("categories", "all"))}
        self._upstream = BfclUpstream(request.data)
        self._last = _Prepared("", (), ())

    @cached_property
    def versions(self) -> Mapping[str, str]:  # type: ignore[override]
        return {"data": digest(dumps([case.truth for case in self._cases]))[-16:]}

    def cases(self) -> Sequence[Case]:
        return self._cases

    @cached_property
    def _cases(self) -> list[Case]:
        return [
            case for category in self.options["categories"] for case in self._cases_of(category)
        ]

    def _cases_of(self, category: str) -> Iterator[Case]:
        entries, group = self._upstream.entries(category), GROUP_OF[category]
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
            id = entry["id"] + "-again" * (entry["id"] in seen)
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
        if reason := NOT_RUN.get(case.tags["category"]):
            raise NotRunError(reason)
        backends = self._backends(case) if case.tags["group"] == "multi_turn" else None
        return nullcontext(BfclWorld(self.catalog(case), backends, case.truth["later_turns"]))

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return () if case.tags["category"] in NOT_RUN else self._prepared(case).catalog

    def reference(self, case: Case) -> tuple[Call, ...]:
        return tuple(call for turn in self._prepared(case).gold for call in turn)

    def script(self, case: Case) -> Script:
        if reason := {**NOT_RUN, **_NO_GOLD}.get(case.tags["category"]):
            raise NotRunError(reason)
        turns = self._prepared(case).gold
        return Script(tuple([c for turn in turns for c in (*turn, Call(NEXT_TURN))][:-1]), Claim())

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        reads = {tool.name for tool in self.catalog(case) if tool.read_only}
        ran = [done.call for done in evidence.executed_for_the_agent(reads)]
        if case.tags["group"] == "multi_turn":
            turns, fresh = self._prepared(case).gold, partial(self._backends, case)
            right = oracle.multi_turn_is_right(self._upstream, turns, evidence, fresh)
        else:
            right = oracle.single_turn_is_right(self._upstream, case, evidence, ran)
        return oracle.outcome_of(case, evidence, ran, canned, right)

    def _backends(self, case: Case) -> Backends:
        config, is_long = case.truth["initial_config"], "long_context" in case.tags["category"]
        names = case.truth["involved_classes"]
        return Backends({n: self._upstream.backend(n, config.get(n, {}), is_long) for n in names})

    def _prepared(self, case: Case) -> _Prepared:
        """A case's arms follow each other, so the last one is all that is kept."""
        if (prepared := self._last).case != case.id:
            multi_turn = case.tags["group"] == "multi_turn"
            tools, turns = self._conversation(case) if multi_turn else _single_turn(case)
            calls = [call for turn in turns for call in turn]
            catalog = {tool.name: widened(tool, calls) for tool in tools}
            prepared = self._last = _Prepared(case.id, [*catalog.values()], turns)
        return prepared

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
    answers = [] if as_text else case.truth["answer"]
    tools = [replace(as_tool(document, as_text), role="last") for document in documents]
    return tools, [[gold.from_accepted(answer, documents) for answer in answers]]


def _said(messages: Json) -> str:
    """A few entries start with an exchange, which is told as one request."""
    spoken = [message for message in messages if message["role"] != "system"]
    if all(message["role"] == "user" for message in spoken):
        return "\n\n".join(message["content"] for message in spoken)
    return "\n\n".join(f"{message['role']}: {message['content']}" for message in spoken)
