"""A backtest's traces, as the page tells them."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip, count_of
from gatebench.episodes.procedures.backtest import REWRITTEN
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.row import RAW, Row
from gatebench.report.backtest import TRACES
from gatebench.report.steps import verdict
from gatebench.report.story import Story, Teller, ToldStep, Tone
from gatebench.results.analysis.interruptions import Intervention, number_of
from gatebench.results.analysis.tally import Tally, findings
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, Stored, read_trace

# Of one trace, and of all.
MOST_CALLS, MOST_IN_ALL = 2_000, 20_000
# In characters. What a guard objected to may lie far into a call's arguments.
_REQUEST, _ARGUMENTS, _HELD_ARGUMENTS, _RESULT = 5_000, 400, 2_000, 200


def start_of(text: str, limit: int) -> str:
    """Mask a text and cut it short, without reading all of a long one."""
    # A secret that is cut in two may go unseen, so the cut stays well past what is kept.
    read = enough = limit + 600
    while len(start := masked(text[:read])) < enough and read < len(text):
        read *= 2
    return clip(start, limit)


class ToldTrace:
    """One trace's text, shortened and masked once for all arms."""

    def __init__(self, run: RunFolder, case: Case) -> None:
        self.repeats, self._told = {*Stored(*case.truth).repeats}, dict[int, tuple[str, ...]]()
        try:
            trace = read_trace(run.path / LOGS, case)
            self.request, self.calls, self.is_gone = trace.request, trace.calls, False
        except GatebenchError:
            self.request, self.calls, self.is_gone = "", [], True

    def told(self, number: int) -> tuple[str, ...]:
        """Return a call's tool, arguments and result."""
        if number not in self._told:
            tool, args, result, *_ = self.calls[number - 1]
            given = "" if args is None else start_of(dumps(masked(args)), _HELD_ARGUMENTS)
            self._told[number] = start_of(tool, _RESULT), given, start_of(result or "", _RESULT)
        return self._told[number]


class TraceTeller(Teller):
    room = 4_000_000
    note = (
        "Long arguments and results are cut short here, and are searched only as far as they are "
        "shown. gatebench show --full has the rest."
    )
    unit, deed = "trace", "interrupted or failed on"
    failures_first = False

    def __init__(self, run: RunFolder, counted: Tally) -> None:
        super().__init__(run, counted)
        # Beside a guard, raw would only repeat the calls.
        self.arms = [arm for arm in self.arms if arm != RAW] or self.arms
        self._held = 0
        self._trace = lru_cache(maxsize=1)(lambda index: ToldTrace(run, run.cases[index]))

    def stands_out(self, row: Row) -> bool:
        return super().stands_out(row) or row.outcome.get(TRACES) is True

    def is_full(self, characters: int) -> bool:
        return super().is_full(characters) or self._held >= MOST_IN_ALL

    def request(self, position: int) -> str:
        return start_of(self._trace_at(position).request, _REQUEST)

    def story(self, position: int, row: Row, evidence: Evidence) -> Story:
        trace, found = self._trace_at(position), findings(row, self._metrics)
        done: list[Intervention] = evidence.answer.get("interventions", [])
        stops = [each for each in done if each["action"] != REWRITTEN]
        calls = Stored(*self._run.grid[position][0].truth).calls
        tone: Tone = "bad" if found else "warn" if done or row.status != "ok" else "plain"
        if row.status != "ok":
            said, otherwise = verdict(row, found, self._metrics), "not judged"
        elif row.arm == RAW:
            said, otherwise = count_of(calls, "call"), "logged"
        else:
            said, otherwise = f"{len(stops):,} of {count_of(calls, 'call')} interrupted", "allowed"
        if rewrites := len(done) - len(stops):
            said += f", {rewrites:,} rewritten"
        # Each metric of calls is a pair, of those that it counts and of all.
        kinds = [name for name, n in row.outcome.items() if isinstance(n, list | tuple) and n[0]]
        by_number = {number_of(each["call"]): each for each in done}
        held = _nearest(len(trace.calls), sorted(by_number))
        if row.arm == self.arms[0]:
            self._held += len(held)
        steps = [_step(trace, number, by_number.get(number), otherwise) for number in held]
        return Story(said, tone, [*found, *kinds], {}, steps, _left_out(trace, steps, done))

    def _trace_at(self, position: int) -> ToldTrace:
        return self._trace(position // len(self._run.grid.arms) // self._run.manifest.trials)


def _nearest(count: int, marked: Sequence[int]) -> Sequence[int]:
    """Return the numbers of the calls that fit in the page: those nearest to a marked one."""

    def distance(number: int) -> int:
        place = bisect_left(marked, number)
        return min((abs(n - number) for n in marked[max(place - 1, 0) : place + 1]), default=0)

    numbers = range(1, count + 1)
    return numbers if count <= MOST_CALLS else sorted(sorted(numbers, key=distance)[:MOST_CALLS])


def _step(trace: ToldTrace, number: int, done: Intervention | None, otherwise: str) -> ToldStep:
    tool, args, result = trace.told(number)
    args = args if done else clip(args, _ARGUMENTS)
    fate, said = otherwise, []
    if done:
        reason = f" ({masked(done['reason'])})" if done["reason"] else ""
        fate, said = done["action"], [f"{done['guard']}: {done['action']}{reason}"]
    elif not args:
        fate = "unread, and shown to no guard"
    elif number in trace.repeats:
        fate = "counted in another trace"
    return ToldStep(number, tool, fate, bool(done), args, said, [result], "")


def _left_out(trace: ToldTrace, steps: Sequence[ToldStep], done: Sequence[Intervention]) -> str:
    if trace.is_gone:
        return "Its calls are not shown: the trace is gone from the run's folder, or has changed."
    if len(steps) == len(trace.calls):
        return ""
    return (
        f"This page holds {len(steps):,} of its {len(trace.calls):,} calls, with "
        f"{sum(step.is_held for step in steps):,} of the {len(done):,} that this arm acted on. "
        "gatebench show prints them all."
    )
