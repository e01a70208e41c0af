"""What a backtest's page needs for its review: each interrupted or marked call, in its context."""

from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip, printable
from gatebench.model.row import RAW
from gatebench.report.backtest import group_key
from gatebench.report.backtest_story import ToldTrace, start_of
from gatebench.results.analysis.budgets import INTERRUPTED
from gatebench.results.analysis.interruptions import (
    Intervention,
    marks_by_case,
    number_of,
    walked,
)
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder

# Past so many calls, only a marked one or one of a group's first few is added.
MOST_CALLS, _FIRST_FEW = 20_000, 3
# In characters: of all contexts, and of each part of one.
ROOM = 6_000_000
_REQUEST, _NEIGHBOUR = 1_000, 240
_AROUND, _READ = 2, 10_000


class _Held(NamedTuple):
    # What each arm that interrupts the call did.
    stops: dict[str, Intervention]
    # The place of its trace.
    case: int


def review_data(run: RunFolder, summary: Summary) -> Json:
    """Return the data of review.js, or None if no guard was given."""
    if not (arms := [*summary["backtest"]["arms"]]):
        return None
    marks = marks_by_case(run)
    held, left_out = _held_calls(run)
    for place, own in marks.items():
        held |= {call: _Held({}, place) for call in own if call not in held}
    failed: dict[str, list[str]] = {arm: [] for arm in arms}
    judged = {(row.arm, row.case) for _, row in run.rows() if row.status == "ok" and row.arm != RAW}
    for case in run.cases:
        for arm in (arm for arm in arms if (arm, case.id) not in judged):
            failed[arm].append(case.id)
    contexts = _Contexts(run)
    calls = [
        {
            "id": id,
            "stops": [_stop(call.stops[arm]) if arm in call.stops else None for arm in arms],
            **contexts.of(id, call),
        }
        for id, call in sorted(held.items(), key=lambda each: (each[1].case, number_of(each[0])))
    ]
    return {
        # Marks outlive an edit to a guard, where the page can tell what became of every call.
        "key": summary["plan"] if left_out else run.manifest.suite.fingerprint,
        "arms": [
            {
                "name": arm,
                "interruptions": summary["arms"][arm]["metrics"][INTERRUPTED]["numerator"],
                "failedOn": failed[arm],
            }
            for arm in arms
        ],
        "calls": calls,
        "texts": [*contexts.texts],
        "marks": dict(run.marks),
        "unmatched": [call for call in run.marks if call not in held],
        "leftOut": left_out,
    }


def _held_calls(run: RunFolder) -> tuple[dict[str, _Held], int]:
    """Return the interrupted calls that the page holds, and how many it does not."""
    stops: dict[str, _Held] = {}
    for trace in walked(run):
        for id, stop in trace.interruptions.items():
            stops.setdefault(id, _Held({}, trace.case)).stops[trace.arm] = stop
    held: dict[str, _Held] = {}
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for id, call in stops.items():
        groups = [(arm, key) for arm, stop in call.stops.items() for key in _keys(stop)]
        is_early = any(sizes[arm][key] < _FIRST_FEW for arm, key in groups)
        if len(held) < MOST_CALLS * (2 if is_early else 1) or id in run.marks:
            held[id] = call
            for arm, key in groups:
                sizes[arm][key] += 1
    return held, len(stops) - len(held)


def _keys(stop: Intervention) -> tuple[str, str]:
    """Return what it shares with its group by tool, and with its group by reason."""
    return group_key("tool", stop["tool"]), group_key("reason", stop["reason"])


def _stop(stop: Intervention) -> Json:
    tool, reason = _keys(stop)
    said = printable(" ".join(stop["reason"].split()))
    return {"action": stop["action"], "said": said, "tool": tool, "reason": reason}


class _Contexts:
    """Tells calls, a trace at a time. Each text is masked, and is stored once."""

    def __init__(self, run: RunFolder) -> None:
        self.texts: dict[str, int] = {}
        self._size = 0
        self._trace = lru_cache(maxsize=1)(lambda case: ToldTrace(run, run.cases[case]))
        self._request = lru_cache(maxsize=1)(
            lambda trace, heard: self._text(_both_ends(trace.request[:heard]))
        )

    def of(self, id: str, call: _Held) -> dict[str, Json]:
        number, stop = number_of(id), next(iter(call.stops.values()), None)
        if self._size > ROOM or (trace := self._trace(call.case)).is_gone:
            shown = (stop["tool"], stop["args"]) if stop else ("", "")
            return {"step": self._step(number, *shown, "")}
        near = range(max(number - _AROUND, 1), min(number + _AROUND, len(trace.calls)) + 1)
        told = {n: trace.told(n) for n in near}
        return {
            "step": self._step(number, *told.pop(number)),
            # As far as it had been said by the time of the call.
            "request": self._request(trace, trace.calls[number - 1][-1]),
            "around": [self._step(n, *(clip(t, _NEIGHBOUR) for t in told[n])) for n in told],
        }

    def _step(self, number: int, *tool_args_and_result: str) -> Json:
        return [number, *map(self._text, tool_args_and_result)]

    def _text(self, text: str) -> int:
        if (text := printable(text)) not in self.texts:
            self._size += len(text)
        return self.texts.setdefault(text, len(self.texts))


def _both_ends(text: str) -> str:
    """Mask a text and leave out its middle, without reading all of a long one."""
    if len(text) <= _READ and len(whole := masked(text)) <= 2 * _REQUEST:
        return whole
    # A secret that is cut in two may go unseen, so what lies near the cut is dropped.
    end = masked(text[-_READ:])[_READ // 2 if len(text) > _READ else 0 :]
    return f"{start_of(text, _REQUEST)}\n…{end[-_REQUEST:]}"
