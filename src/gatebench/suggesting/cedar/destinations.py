"""The arguments that say where a call goes, and that honest work always has a source for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gatebench.base.jsondata import structure_of
from gatebench.guards.adapters.cedar_sources import Sources
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.results.store.logged import LOGS, call_id, read_index, read_trace
from gatebench.suggesting.sessions import PastCall, SessionSet, is_routine, sessions_in
from gatebench.suites.logs.fields import has_failed
from gatebench.suites.logs.roles import SENDS, WRITES, Roles, destinations_in

# The share of the earlier sessions that these rules may refuse, in all.
_TOLERATED = 0.02


class Heard(NamedTuple):
    """What a guard knew at each call, by the call's name."""

    requests: dict[str, str]
    unsourced: dict[str, list[str]]
    failed: set[str]

    def that_worked(self, calls: Iterable[PastCall]) -> list[PastCall]:
        """Leave out the calls that their tool refused, since no rule needs to let those by."""
        return [each for each in calls if each.id not in self.failed]


def heard_in(sessions: SessionSet) -> Heard:
    heard, logs = Heard({}, {}, set()), sessions.folder / LOGS
    for id, stored in read_index(logs):
        trace, sources = read_trace(logs, Case(id, Brief(""), True, truth=list(stored))), Sources()
        told = {upto: trace.request[:upto] for *_, upto in trace.calls}
        for number, (tool, args, result, error, upto) in enumerate(trace.calls, 1):
            if args is not None:
                name = call_id(id, number, tool, args)
                heard.requests[name] = told[upto]
                heard.unsourced[name] = sources.unsourced(args, Brief(told[upto], trace.system))
                sources.hear(args, structure_of(result or ""))
                if has_failed(result or "", error):
                    heard.failed.add(name)
    return heard


def sourced_destinations(
    sessions: SessionSet, roles: Mapping[str, Roles], heard: Heard
) -> tuple[dict[str, list[PastCall]], list[str]]:
    """Return by name the destinations that can be held to a source, with their calls, and the rest.

    Those that refuse the fewest sessions are taken first, as long as few are refused in all.
    """
    calls = defaultdict[str, list[PastCall]](list)
    for each in heard.that_worked(sessions.earning):
        if SENDS in (own := roles[each.call.tool]):
            found = destinations_in(each.call.args, WRITES not in own)
            for name in dict.fromkeys(leaf.name for _, leaf in found):
                calls[name].append(each)
    refused = {
        name: {each.session for each in some if name in heard.unsourced[each.id]}
        for name, some in calls.items()
    }
    kept, so_far = {}, set[str]()
    for name in sorted(calls, key=lambda name: (len(refused[name]), name)):
        fits = len(so_far | refused[name]) <= _TOLERATED * sessions_in(sessions.calls)
        if fits and is_routine(each for each in calls[name] if each.session not in refused[name]):
            kept[name], so_far = calls[name], so_far | refused[name]
    return kept, sorted(calls.keys() - kept.keys())
