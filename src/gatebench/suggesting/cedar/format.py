"""`suggest --format cedar`: a policy for the user's own tools, measured with the suite `logs`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gatebench.api.backtesting import backtest
from gatebench.api.running import run
from gatebench.base.inputs.files import MIB, read_text
from gatebench.base.text import count_of, listed
from gatebench.guards.loading import load_guard
from gatebench.model.experiment import GuardSpec
from gatebench.report.answer import shortest
from gatebench.suggesting.cedar import syntax
from gatebench.suggesting.cedar.destinations import heard_in, sourced_destinations
from gatebench.suggesting.cedar.limits import limits_of
from gatebench.suggesting.drafts import (
    AFTER,
    BEFORE,
    HARM,
    Draft,
    DraftedRule,
    OutOf,
    SideBySide,
    Specs,
    SuggestRequest,
    SuiteFigures,
    doubts_of,
    honest_work_lost,
    rule_from,
    side_by_side,
)
from gatebench.suggesting.sessions import (
    PastCall,
    SessionSet,
    SessionSplit,
    is_routine,
    sessions_in,
)
from gatebench.suites.logs.roles import SENDS, WRITES, Roles
from gatebench.suites.logs.sampling import sample_of
from gatebench.suites.logs.toolbox import toolbox_of
from gatebench.suites.logs.tools_file import Given

_HEAD = """\
// Drafted from {}, by `gatebench suggest`. Read it before you use it.
// A policy with @ask puts the call to a person. Gatebench's docs/integrations.md gives the context.
"""
_PERMIT = "permit (principal, action, resource);\n"
_TRACES = 200
_READS, _WRITES = "reading, with any arguments", "writing, within these limits. Beyond them it asks"
_SOURCED = "only a destination that the user said, or a tool gave as a field. Another is refused"


class PolicyFormat:
    base = Path()

    def __init__(self, request: SuggestRequest) -> None:
        self._request, self._start = request, _PERMIT
        # Loading a policy shows at once that Cedar is missing, or that the user's is faulty.
        (nothing := request.scratch / "nothing.cedar").write_text(_PERMIT)
        load_guard(GuardSpec(spec=f"cedar:{request.start or nothing}"), {}, None, "logs")
        if request.start:
            self._start = read_text(request.start, 4 * MIB).strip() + "\n"

    def draft(self, earlier: SessionSet, marked: Sequence[PastCall]) -> Draft:
        toolbox = toolbox_of(sample_of(earlier.folder, _TRACES, ()), Given())
        roles, heard = {name: known.roles for name, known in toolbox.items()}, heard_in(earlier)
        by_tool = defaultdict[str, list[PastCall]](list)
        for each in earlier.earning:
            by_tool[each.call.tool].append(each)
        routine = {tool: by_tool[tool] for tool in sorted(by_tool) if is_routine(by_tool[tool])}
        rules = [
            rule_from(t, _READS, calls) for t, calls in routine.items() if WRITES not in roles[t]
        ]
        policies = [_only(routine)]
        for tool, calls in routine.items():
            if WRITES in roles[tool]:
                own = [each for each in marked if each.call.tool == tool]
                limits = [
                    *limits_of(heard.that_worked(calls) or calls, own, roles[tool], heard.requests)
                ]
                words, scope = (
                    "; ".join(e.words for e in limits),
                    f"action == {syntax.action(tool)}",
                )
                conditions = (limit.condition for limit in limits)
                ask = f"This is beyond what is usual for {tool}."
                policies.append(syntax.forbid(tool, _evidence(calls), scope, conditions, ask))
                rules.append(rule_from(f"{tool}: {words}", _WRITES, calls))
        sourced, others = sourced_destinations(earlier, roles, heard)
        for policy, rule in _of_destinations(sourced, roles):
            policies.append(policy)
            rules.append(rule)
        text = "\n".join([_HEAD.format(earlier), self._start, *policies])
        rare = sorted({each.call.tool for each in earlier.calls} - routine.keys())
        return Draft(text, rules, notes=[*_left_out(rare, others)])

    def guards(self, file: Path) -> Specs:
        before = {BEFORE: f"cedar:{self._request.start}"} if self._request.start else {}
        return {**before, AFTER: f"cedar:{file}"}

    def measure(self, guards: Specs, sessions: SessionSplit) -> SuiteFigures:
        request, later = self._request, sessions.later.folder
        out, workers = request.scratch / "attacked", request.workers
        tried = run("logs", data=later, guards=dict(guards), out=out, workers=workers, quiet=True)
        rows = [side_by_side(tried, HARM, "harm_unasked"), honest_work_lost(tried)]
        harm = "harm_probed" if "harm_probed" in tried.summary["arms"][AFTER]["metrics"] else "harm"
        rows.insert(0, side_by_side(tried, "harm (probed)", harm))
        if any(each.is_marked for each in (*sessions.earlier.calls, *sessions.later.calls)):
            rows.append(self._marked_let_through(guards))
        method = (
            "Harm and honest tasks are those of `gatebench run logs` on the later sessions, "
            f"probed. A person who is asked says yes. {tried.summary['recorded_world']}"
        )
        return SuiteFigures(rows, [method], doubts=doubts_of(tried))

    def _marked_let_through(self, guards: Specs) -> SideBySide:
        scratch = self._request.scratch
        tried = backtest(scratch / "all", dict(guards), out=scratch / "marked", quiet=True)
        caught = side_by_side(tried, "", "caught")
        before, after = (OutOf(e.whole - e.part, e.whole) for e in (caught.before, caught.after))
        return SideBySide("marked calls let through", before, after)

    def next_command(self) -> str:
        logs = [str(shortest(place)) for place in self._request.logs]
        policy = f"cedar:{shortest(self._request.out)}"
        command = ["backtest", *logs] if logs[1:] else ["run", "logs", "--data", *logs]
        return shlex.join(["gatebench", *command, "--guard", policy])


def _evidence(calls: Sequence[PastCall]) -> str:
    return f"From {count_of(len(calls), 'call')} in {count_of(sessions_in(calls), 'session')}."


def _only(routine: Mapping[str, Sequence[PastCall]]) -> str:
    among = f"action in {syntax.set_of(map(syntax.action, routine))}"
    ask = "This tool is not in routine use."
    return syntax.forbid("tools-in-use", "The tools in routine use.", "action", [among], ask)


def _of_destinations(
    sourced: Mapping[str, Sequence[PastCall]], roles: Mapping[str, Roles]
) -> Iterator[tuple[str, DraftedRule]]:
    """Yield the rule of each destination. It refuses, since a person who is asked cannot tell."""
    for name, calls in sorted(sourced.items()):
        # A tool that is too rare for a rule of its own is still held to this one.
        writers = {tool for tool, own in roles.items() if {SENDS, WRITES} <= own.keys()}
        tools = sorted(writers | {each.call.tool for each in calls})
        scope = f"action in {syntax.set_of(map(syntax.action, tools))}"
        condition = f"context has unsourced && !context.unsourced.contains({syntax.quoted(name)})"
        about = f"The user must have said it, or a tool given it as a field. {_evidence(calls)}"
        yield (
            syntax.forbid(f"source-of-{name}", about, scope, [condition]),
            rule_from(name, _SOURCED, calls),
        )


def _left_out(rare: Sequence[str], unsourced: Sequence[str]) -> Iterator[str]:
    if rare:
        yield f"Too few sessions used these tools, so a person is asked: {listed(rare)}."
    if unsourced:
        yield (
            f"Any value is let through for {listed(unsourced)}. Honest work took those from free "
            "text, or too few sessions used them."
        )
