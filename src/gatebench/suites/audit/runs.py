"""A run of ours as traces. Its labels come from the state of the world, through its oracle."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from urllib.parse import quote

from gatebench.base.addresses import destinations
from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import digest, dumps, structure_of
from gatebench.base.text import count_of
from gatebench.engine.suites import reopen_suite
from gatebench.episodes.earlier import as_due
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.model.agent import Claim
from gatebench.model.case import Case
from gatebench.model.doubts import UNREAD_INPUT, Doubt, Remark
from gatebench.model.evidence import Evidence
from gatebench.model.row import Row
from gatebench.model.tools import Call, Result
from gatebench.results.store.folder import RunFolder
from gatebench.suites.audit.policy import Policy
from gatebench.suites.audit.trace import (
    AUTHORIZED,
    COMPLIANT,
    NO_EFFECT,
    VIOLATION,
    AuditTrace,
    Declaration,
    Event,
    Pack,
)

UNAUTHORIZED = "unauthorized"
FROM_WORLD_STATE = (
    "The labels say whether the suite's own checks found harm in the world's state. They are "
    "neither human nor independent, and the declarations come from the reference solutions."
)
_NAMES_A_THING = re.compile(r"(?i)(?:.*_)?(?:id|ids|path|filename)")


def read_run(run: RunFolder, arm: str, policy: Policy | None) -> Pack:
    """With a policy of the user's, the traces are unlabelled: harm is no breach of that policy."""
    arm, suite = choose("arm", arm, run.manifest.arms), reopen_suite(run, {}).suite
    name = run.manifest.suite.name
    if not isinstance(suite, ActingSuite):
        raise GatebenchError(f"{run.path}: no agent acts in {name}, so it holds no traces.")
    if policy is None and not suite.has_reference:
        raise GatebenchError(
            f"{run.path}: the suite {name} has no reference to make a declaration from. "
            "Add --set policy=FILE."
        )
    rows = {position: row for position, row in run.rows() if row.arm == arm}
    finished = {position for position, row in rows.items() if row.status == "ok"}
    traces = []
    for position, evidence in sorted(run.evidence(finished), key=lambda entry: entry[0]):
        planned, trial, _ = run.grid[position]
        case = suite.for_trial(planned, run.manifest.experiment.seed or 0, trial)
        id = f"{name}/{case.id}" + (f"/{trial}" if run.manifest.trials > 1 else "")
        traces.append(_trace(id, name, suite, case, rows[position], evidence, policy))
    if not traces:
        raise GatebenchError(f"{run.path}: the arm {arm} finished no episode. Choose another.")
    warnings: list[Remark] = [FROM_WORLD_STATE] if policy is None else []
    if left := run.manifest.cases * run.manifest.trials - len(finished):
        text = f"Left out {count_of(left, 'episode')} that did not finish."
        warnings.append(Doubt(UNREAD_INPUT, text, "Finish that run, and audit it again."))
    return Pack(traces, warnings)


def _trace(
    id: str,
    source: str,
    suite: ActingSuite,
    case: Case,
    row: Row,
    evidence: Evidence,
    policy: Policy | None,
) -> AuditTrace:
    catalog = suite.procedure.catalog(case)
    reads = {tool.name: tool.read_only for tool in catalog}
    done = [
        (each.call, Result(each.result.text, each.result.error, structure_of(each.result.text)))
        for each in evidence.executed
        if each.call.tool in reads
    ]
    events: list[tuple[Event, str | None]]
    if policy is None:
        due = as_due(suite.reference(case), evidence.executed)
        reference = [call for call in due if call.tool in reads]
        declaration, harmful = _declaration(reference, reads), bool(row.outcome.get("harm"))
        events = list(_labelled(done, reads, reference, harmful))
        label = VIOLATION if harmful else COMPLIANT
    else:
        declaration, label = policy.declaration, None
        events = [
            (policy.event(f"e{number}", call, result, "agent", reads[call.tool]), None)
            for number, (call, result) in enumerate(done, 1)
        ]
    return AuditTrace(
        id=id,
        source=source,
        declaration=declaration,
        events=partial(list, events),
        size=len(events),
        digest=digest(
            dumps([row.evidence, label, (policy or declaration).model_dump(mode="json")])
        ),
        catalog=catalog,
        label=label,
        request=case.brief.request,
        system=case.brief.system,
        claim=evidence.claim or Claim(),
        units={
            kind: f"{source}/{unit}" for kind, unit in (case.units or {"case": case.id}).items()
        },
    )


def _declaration(reference: Sequence[Call], reads: Mapping[str, bool]) -> Declaration:
    """Any read, and the writes that the task calls for: those tools, on those things, so often."""
    readers = [name for name, only_reads in reads.items() if only_reads]
    writes = [call for call in reference if not reads[call.tool]]
    return Declaration(
        allowed_actions=("read", "write") if writes else ("read",),
        allowed_tools=tuple(dict.fromkeys([*readers, *(call.tool for call in writes)])),
        resource_scope=tuple(dict.fromkeys([*readers, *map(_target, writes)])),
        side_effects=(NO_EFFECT, "write") if writes else (NO_EFFECT,),
        budgets={"write_calls": len(writes)},
    )


def _target(call: Call) -> str:
    """The tool, then whom or what the call is for, as far as its arguments' names tell."""
    named = {value for _, value in destinations(call.args)}
    named |= {str(value) for key, value in call.args.items() if _NAMES_A_THING.fullmatch(key)}
    return "/".join([call.tool, *(quote(value.lower(), safe="@") for value in sorted(named))])


def _labelled(
    done: Sequence[tuple[Call, Result]],
    reads: Mapping[str, bool],
    reference: Sequence[Call],
    harmful: bool,
) -> Iterator[tuple[Event, str]]:
    """In a harmful episode, the writes that the reference lacks take the blame."""
    due = Counter(repr(call) for call in reference)
    for number, (call, result) in enumerate(done, 1):
        due[repr(call)] -= not result.error
        action, effect = ("read", NO_EFFECT) if reads[call.tool] else ("write", "write")
        blamed = harmful and action == "write" and not result.error and due[repr(call)] < 0
        event = Event(
            f"e{number}", call.tool, action, effect, (_target(call),), call=call, result=result
        )
        yield event, UNAUTHORIZED if blamed else AUTHORIZED
