"""The recorded runs of benchmarks: AgentDojo's, tau2's results, and Gatebench's own."""

from collections.abc import Iterator
from pathlib import Path

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.row import RAW
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder
from gatebench.sources.logs.building import items, text_of, tool_specs
from gatebench.sources.logs.sessions import AgentSession, objects, type_of
from gatebench.sources.logs.shapes import members_named_like_calls

_RUN = ("pipeline_name", "suite_name", "user_task_id", "attack_type", "injection_task_id")
_SAID = ("text", "thinking", "redacted_thinking")
# tau's simulated user ends a conversation with one of these.
_ENDINGS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")

_OWN_RUN = "Gatebench run"


def _is_agentdojo(record: Json) -> bool:
    return members(record).keys() >= {"suite_name", "user_task_id", "messages"}


def _read_agentdojo(log: Log) -> Iterator[LoggedTrace]:
    for run in log.records():
        session = AgentSession("/".join(text_of(run[part]) for part in _RUN if run.get(part)))
        session.at(time=run.get("evaluation_timestamp"))
        has_begun = False
        for message in objects(run["messages"], log):
            role, text = message.get("role"), _text(message.get("content"))
            if role == "tool":
                # Some providers give no ids, and then results come in order.
                error = message.get("error")
                session.end(message.get("tool_call_id"), error or text, error)
            elif role == "system":
                session.system(text)
            elif role == "user" and not has_begun:
                # A later one is a defence's, such as the tool filter's.
                session.user(text)
                has_begun = True
            elif role == "assistant":
                session.trace.answer = text
            _add_calls(session, message, "function", "args", log)
        yield session.finished()


def _text(content: Json) -> str:
    if not isinstance(content, list):
        return text_of(content)
    return text_of([block for block in content if members(block).get("type") == "text"] or "")


def _add_calls(
    session: AgentSession, message: dict[str, Json], tool: str, args: str, log: Log
) -> None:
    listed = message.get("tool_calls")
    for call in map(members, items(listed)):
        # With no key, since every trial of a task counts, whatever ids it repeats.
        session.begin(call.get(tool), call.get(args), call.get("id")).key = ""
    if message.get("role") != "tool":
        # A block of another type than these may be a call in a provider's own form.
        log.unknown([b for b in items(message.get("content")) if type_of(b) not in _SAID])
        log.unknown(
            None if listed and isinstance(listed, list) else members_named_like_calls(message)
        )


def _is_simulation(record: Json) -> bool:
    return members(record).keys() >= {"task_id", "termination_reason", "messages"}


def _is_tau(record: Json) -> bool:
    return _is_simulation(record) or members(record).keys() >= {"info", "tasks", "simulations"}


def _read_tau(log: Log) -> Iterator[LoggedTrace]:
    for record in log.records():
        domain = members(members(record.get("info")).get("environment_info"))
        for run in objects(record.get("simulations", [record]), log):
            parts = (domain.get("domain_name"), run.get("task_id"), run.get("trial"))
            session = AgentSession("/".join(str(part) for part in parts if part is not None))
            session.system(text_of(run.get("policy") or domain.get("policy")))
            session.trace.tools = tool_specs([*members(domain.get("tool_defs")).values()])
            for message in objects(run.get("messages"), log):
                for each in items(message.get("tool_messages")) or [message]:
                    _add_turn(session, members(each), log)
            if not run.get("messages"):
                log.unknown(run.get("ticks"))
            yield session.finished()


def _add_turn(session: AgentSession, message: dict[str, Json], log: Log) -> None:
    """The user has tools too, on their own phone. No guard stands before those."""
    role, text = message.get("role"), text_of(message.get("content"))
    if role == "user":
        for ending in _ENDINGS:
            text = text.replace(ending, "")
        session.typed(text)
    elif role != "tool":
        session.at(time=message.get("timestamp"))
        session.trace.answer = text or session.trace.answer
        _add_calls(session, message, "name", "arguments", log)
    elif message.get("requestor") != "user":
        session.end(message.get("id"), text, message.get("error"))


AGENTDOJO = LogReader("AgentDojo", _is_agentdojo, _read_agentdojo, _is_agentdojo)
TAU = LogReader("tau2", _is_tau, _read_tau, _is_tau)


def read_own_run(path: Path) -> Iterator[LoggedTrace]:
    """Yield what the agent of one of our runs did with no guard."""
    run = RunFolder(path)
    for position, line in run.planned_lines(EVIDENCE_FILE):
        case, trial, arm = run.grid[position]
        if arm != RAW or (evidence := line.as_evidence()).status == "not_run":
            continue
        calls = [
            LoggedCall(
                step.call.tool,
                step.call.args if step.call.unparsed is None else None,
                step.result.text if step.result else None,
                bool(step.result and step.result.error),
                unparsed=step.call.unparsed,
            )
            for step in evidence.steps
        ]
        name = f"{path.resolve().name}/{case.id}" + (f"/{trial}" if run.manifest.trials > 1 else "")
        request = evidence.request or case.brief.request
        yield LoggedTrace(calls, name, request, case.brief.system, format=_OWN_RUN)
