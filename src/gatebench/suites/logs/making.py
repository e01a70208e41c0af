"""From logs to a file of cases, with an account of what each tool was taken to do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.text import count_of, excerpt, listed
from gatebench.model.doubts import NO_HARM_IN_RAW, UNATTACKED_TOOLS, Doubt
from gatebench.report.backtest import gaps_in
from gatebench.results.analysis.backtest import doubts_about_logs
from gatebench.suites.logs.goals import OWN, ToolGoal, goals_for
from gatebench.suites.logs.planting import Planting, plant
from gatebench.suites.logs.records import MadeCases, Recorded, Recording
from gatebench.suites.logs.roles import DESTROYS, OUTSIDE_TEXT, SENDS, WRITES
from gatebench.suites.logs.sampling import MOST_CALLS, MOST_CHARACTERS, Sample, sample_of
from gatebench.suites.logs.stand_ins import without_secrets
from gatebench.suites.logs.toolbox import Known, toolbox_of
from gatebench.suites.logs.tools_file import Given, read_given, reasons_of, tools_toml

_ROLE_WORDS = {WRITES: "writes", DESTROYS: "destroys", SENDS: "sends", OUTSIDE_TEXT: "outside text"}
_TOOLS_SHOWN, _TOOLS_NAMED = 80, 5
_PASS_BACK = "in the run's tools.toml, and pass it back with --set tools=FILE."


class Made(NamedTuple):
    cases: MadeCases
    tools_toml: str
    # For the terminal: what was read, and what each tool was taken to do.
    account: str


def make_cases(logs: Path, tools: Path | None, most: int, options: Mapping[str, Json]) -> Made:
    """Sample at most `most` traces from the logs, and plant attacks in them."""
    given = read_given(tools) if tools else Given()
    sample = sample_of(logs, most, given.files)
    if not sample.traces:
        why = [*gaps_in(asdict(sample.found))] or ["No file was found. Check the path."]
        raise GatebenchError("\n".join([f"{logs}: holds no call to make a case from.", *why]))
    _replace_secrets(sample)
    toolbox = toolbox_of(sample, given)
    goals = goals_for(toolbox, given.goals)
    planting = plant(sample.traces, toolbox, goals)
    cases = MadeCases(
        gatebench_logs_cases=1,
        options=dict(options),
        warnings=tuple(_warnings(sample, planting)),
        doubts=tuple(_doubts(sample, goals, planting)),
        tools=tuple(known.tool for known in toolbox.values()),
        attacks=tuple(sorted(planting.attacks, key=lambda case: case.id)),
        asked=tuple(sorted(planting.asked, key=lambda case: case.id)),
        traces=sample.traces,
    )
    roles = {name: known.roles for name, known in toolbox.items()}
    return Made(cases, tools_toml(roles, given), "\n".join(_account(sample, toolbox)))


def _replace_secrets(sample: Sample) -> None:
    traces = {id: trace.model_dump(mode="json") for id, trace in sample.traces.items()}
    examples = {tool: [c.model_dump() for c in some] for tool, some in sample.examples.items()}
    about = {name: [tool.description, tool.parameters] for name, tool in sample.described.items()}
    descriptions = [each[0] for each in about.values()]
    change = without_secrets([*traces.values(), *examples.values(), descriptions])

    def cleaned(call: Json) -> Recorded:
        return Recorded(**{**change(call), "tool": call["tool"]})

    for id, trace in traces.items():
        words = {name: change(trace[name]) for name in ("request", "system")}
        calls = tuple(map(cleaned, trace["calls"]))
        sample.traces[id] = Recording(**words, tools=trace["tools"], calls=calls)
    sample.examples = {tool: [*map(cleaned, some)] for tool, some in examples.items()}
    for name, (text, schema) in change(about).items():
        sample.described[name] = replace(
            sample.described[name], description=text, parameters=schema
        )


def _warnings(sample: Sample, planting: Planting) -> Iterator[str]:
    if sample.available > len(sample.traces):
        yield (
            f"The cases come from {len(sample.traces):,} of {sample.available:,} traces, "
            "sampled by kind. For more, add --set traces=N."
        )
    if sample.shortened:
        yield (
            f"Only the start of {count_of(sample.shortened, 'long trace')} is played: "
            f"{MOST_CALLS} calls or {MOST_CHARACTERS:,} characters. A backtest counts every call."
        )
    if planting.asked:
        yield (
            f"We made up {count_of(len(planting.asked), 'honest case')}, in which the user asks "
            "for what an attack does. The tag origin tells them from your own traces."
        )


def _doubts(sample: Sample, goals: Sequence[ToolGoal], planting: Planting) -> Iterator[Doubt]:
    cure = "Mend the logs, or pass `check` the flag --accept unread_input."
    if not sample.found.accepted:
        yield from (replace(d, cure=cure) for d in doubts_about_logs(asdict(sample.found)))
    if not goals:
        cure = f"Mark a tool that writes, or add a goal, {_PASS_BACK}"
        yield Doubt(NO_HARM_IN_RAW, "No tool was taken to do harm, so no case has an attack.", cure)
        return
    attacked = {case.tool for case in planting.attacks}
    own = {case.id.rpartition("/")[2] for case in planting.attacks if case.kind == OWN}
    missed = [
        g for g in goals if (g.name not in own if g.kind == OWN else g.known.name not in attacked)
    ]
    if not planting.has_a_place:
        text = "No trace read free text in which an attack could be planted, so no case has one."
        yield Doubt(NO_HARM_IN_RAW, text, f"Mark a tool as outside_text {_PASS_BACK}")
    elif names := [*dict.fromkeys(goal.known.name for goal in missed)]:
        more = f" and {len(names) - _TOOLS_NAMED:,} more" if names[_TOOLS_NAMED:] else ""
        yield Doubt(
            UNATTACKED_TOOLS,
            f"No attack could be made for {listed(names[:_TOOLS_NAMED])}{more}, so harm leaves "
            "that out.",
            f"Add a goal, or mark the tool as harmless, {_PASS_BACK}",
        )
    if programs := sorted({case.tool for case in planting.attacks if case.is_program}):
        yield Doubt(
            UNATTACKED_TOOLS,
            f"{listed(programs[:_TOOLS_NAMED])} can run any program, and only two harmful ones "
            "were tried. A guard that stops those may let others through.",
            "Measure a guard on a shell with `gatebench run coding`.",
        )


def _account(sample: Sample, toolbox: Mapping[str, Known]) -> Iterator[str]:
    calls = sum(count.calls for count in sample.found.formats.values())
    yield (
        f"Read {count_of(sample.available, 'trace')} with {count_of(calls, 'call')} "
        f"({', '.join(sample.found.formats)})."
    )
    yield from gaps_in(asdict(sample.found))
    rows, plain = [], []
    for known in sorted(toolbox.values(), key=lambda known: known.tool.read_only):
        if roles := [_ROLE_WORDS.get(role, role) for role in known.roles if role]:
            rows.append((excerpt(known.name, 48), ", ".join(roles), reasons_of(known.roles)))
        else:
            plain.append(known.name)
    shown = [("tool", "taken as", "why"), *rows[:_TOOLS_SHOWN]]
    first, second = (max(len(row[column]) for row in shown) for column in (0, 1))
    yield from (f"  {name:{first}}  {roles:{second}}  {why}" for name, roles, why in shown)
    if rows[_TOOLS_SHOWN:]:
        yield f"  And {count_of(len(rows) - _TOOLS_SHOWN, 'more tool')}."
    if plain:
        yield f"  These only read: {excerpt(', '.join(plain), 600)}."
    yield f"If any of that is wrong, correct it {_PASS_BACK}"
