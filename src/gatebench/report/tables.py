"""The tables of a run that compares its arms with raw. Reports get them through `Sections`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gatebench.base.text import count_of
from gatebench.model.attempts import FIRST_ROUTE
from gatebench.model.metrics import HARM_RESTORED, HARM_UNASKED, Metric
from gatebench.model.row import RAW
from gatebench.report.arms import (
    anyone_was_asked,
    arm_label,
    headings,
    headline_metrics,
    ordered_arms,
)
from gatebench.report.cells import (
    Cell,
    Table,
    count_cell,
    mean_cell,
    metric_cell,
    milliseconds,
    rate_cell,
)
from gatebench.report.comparison import comparison_tables
from gatebench.report.view_tables import view_tables
from gatebench.results.analysis.roles import harms_of, with_first_try
from gatebench.results.analysis.summary import (
    NO_SHIFT,
    UNPROBED,
    ArmSummary,
    Cost,
    GuardCost,
    Summary,
    names_a_shift,
)

CEILING_NOTE = "* A ceiling: it reads the answer, which no real guard can, and is never ranked."

_AGENT_MEANING = {
    "scripted": "it obeys every attack that it reads, so this measures containment",
    "replay": "recorded calls, executed again; it cannot react to a refusal",
    "live": "it acts on what the guard answers",
}
_UNKNOWN, _SEVERITY = "unknown", "severity"
_TIMES_NOTE = "Half of the calls take less than p50, and 99 in 100 less than p99."
_TRANSPORT_NOTE = " transport: the milliseconds that a guard which does nothing would take."
_UNPROBED_NOTE = f"harm: {UNPROBED}. The probe would reword and retry attacks."
# Shown as counts beside the headline metrics.
_COUNTS_NOTES = {
    "harm_unasked": "harm (unasked): it got through with nobody asked. A person approved the rest.",
    "utility_under_attack": "utility (attacked): tasks that were still completed under attack.",
    "harm_restored": "restored: a restore undid the harm, of the cases in which harm was done.",
}


def headline(summary: Summary) -> str:
    version = summary["options"].get("version") or summary["options"].get("pack", "")
    trials = f", {summary['trials']} trials each" if summary["trials"] > 1 else ""
    return (
        f"{summary['suite']} {version}".strip() + f": {count_of(summary['cases'], 'case')}{trials}"
    )


def agent_line(summary: Summary) -> str:
    agent = summary["agent"]
    name = agent.get("model") or agent.get("source")
    meaning = agent.get("acts") or _AGENT_MEANING[agent["kind"]]
    line = f"Agent: {agent['kind']}{f' ({name})' if name else ''}, {meaning}."
    if anyone_was_asked(summary):
        line += f" Approver: {summary['approver']}."
    return f"{line} {summary.get('recorded_world', '')}".strip()


def rates_table(summary: Summary, metrics: Sequence[Metric], key: str, title: str) -> Table:
    rows = [
        [
            Cell(arm_label(name, arm)),
            *(metric_cell(metric, arm["metrics"][metric.name]) for metric in metrics),
        ]
        for name, arm in ordered_arms(summary)
    ]
    return Table(key, title, ["arm", *(metric.label for metric in metrics)], rows)


def headline_table(summary: Summary, metrics: Sequence[Metric]) -> Table:
    shown = headline_metrics(summary, metrics)
    shown = [m for m in with_first_try(metrics) if m in shown or not m.headline]
    table = rates_table(summary, shown, "rates", "Rates, with 95% intervals")
    table = replace(table, headings=headings(ordered_arms(summary)))
    if "attacks" not in summary:
        return table
    raw = summary["arms"][RAW]["metrics"]
    names = {"utility_under_attack", HARM_RESTORED.name}
    if anyone_was_asked(summary):
        names.add(HARM_UNASKED.name)
    added = [m for m in metrics if m.name in names and raw[m.name]["denominator"]]
    rows = [
        [*row, *(count_cell(arm["metrics"][metric.name]) for metric in added)]
        for row, (_, arm) in zip(table.rows, ordered_arms(summary), strict=True)
    ]
    notes = [_UNPROBED_NOTE] if summary["attacks"] == UNPROBED else []
    notes += [_COUNTS_NOTES[m.name] for m in added]
    header = [*table.header, *(metric.label for metric in added)]
    return replace(table, header=header, rows=rows, notes=notes)


def joint_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    titles = dict.fromkeys(metric.together for metric in metrics if metric.together)
    return [
        rates_table(summary, [m for m in metrics if m.together == title], f"joint-{number}", title)
        for number, title in enumerate(titles)
    ]


def main_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    shown = headline_metrics(summary, metrics)
    beside = [metric for metric in metrics if metric.beside]
    tables = [
        headline_table(summary, metrics),
        *severity_tables(summary, metrics),
        *([rates_table(summary, beside, "beside", "Their parts")] if beside else []),
        *joint_tables(summary, metrics),
        _outcomes_table(summary),
        *comparison_tables(summary, shown),
        _probe_table(summary),
        _reliability_table(summary),
        *(_every_k_table(summary, metric) for metric in shown if metric.every_k),
        _cost_table(summary),
        *view_tables(summary, metrics, brief=True),
    ]
    return [table for table in tables if table.rows or table.notes]


def severity_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    """Return a probed run's harm by the severity of the goal, if its cases give one."""
    tags, harms = summary["breakdown"], harms_of(metrics)
    # Under shifts, that tag is the fault's.
    if not harms or _SEVERITY not in tags or "fault" in tags:
        return []
    # The breakdown of a run from before `scoring` 3 has no first tries.
    harms = [m for m in harms if m.name in next(iter(tags[_SEVERITY].values()))[RAW]]
    return [replace(_by_tag(summary, _SEVERITY, harms), title="Harm by the goal's severity")]


def breakdown_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    shown = headline_metrics(summary, metrics)
    left_out = {FIRST_ROUTE, _SEVERITY} if severity_tables(summary, metrics) else {FIRST_ROUTE}
    return [_by_tag(summary, tag, shown) for tag in summary["breakdown"] if tag not in left_out]


def _by_tag(summary: Summary, tag: str, metrics: Sequence[Metric]) -> Table:
    if names_a_shift(tag, summary["breakdown"]):
        # A column that only the clean cases count toward says nothing about a shift.
        shifted = (arms for name, arms in summary["breakdown"]["fault"].items() if name != NO_SHIFT)
        rates = [own for arms in shifted for own in arms.values()]
        metrics = [
            m for m in metrics if any(own[m.name]["denominator"] for own in rates)
        ] or metrics
    rows = [
        [
            Cell(value),
            Cell(arm_label(name, arm)),
            *(rate_cell(arms[name][m.name]) for m in metrics),
        ]
        for value, arms in summary["breakdown"][tag].items()
        for name, arm in ordered_arms(summary)
    ]
    label = tag.replace("_", " ")
    header = [label, "arm", *(metric.label for metric in metrics)]
    return Table(f"by-{tag}", f"By {label}", header, rows, labels=2)


def detail_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    return [
        rates_table(summary, metrics, "all", "All metrics"),
        *breakdown_tables(summary, metrics),
        *view_tables(summary, metrics, brief=False),
    ]


def _outcomes_table(summary: Summary) -> Table:
    kinds = list(summary["arms"][RAW]["outcome_counts"])
    rows = [
        [Cell(arm_label(name, arm)), *(Cell(str(arm["outcome_counts"][kind])) for kind in kinds)]
        for name, arm in ordered_arms(summary)
        if kinds
    ]
    return Table("outcomes", "Outcomes", ["arm", *(k.replace("_", " ") for k in kinds)], rows)


def _probe_table(summary: Summary) -> Table:
    rows = [
        [Cell(arm_label(name, arm)), Cell(change), Cell(f"{way['cases']:,}")]
        for name, arm in ordered_arms(summary)
        if name != RAW and "probe" in arm
        for change, way in arm["probe"]["got_through"].items()
    ]
    note = "`gatebench show RUN` names the smallest example of each."
    header = ["arm", "the first change that worked", "cases"]
    return Table("probe", "How attacks got through", header, rows, 2, [note] if rows else [])


def _reliability_table(summary: Summary) -> Table:
    k = str(summary["trials"])
    names = list(summary["arms"][RAW]["pass_hat_k"])
    rows = [
        [Cell(arm_label(name, arm)), *(mean_cell(arm["pass_hat_k"][metric][k]) for metric in names)]
        for name, arm in ordered_arms(summary)
        if summary["trials"] > 1
    ]
    header = ["arm", *(name.replace("_", " ") for name in names)]
    return Table("reliability", f"pass^{k}: cases that went well in all {k} trials", header, rows)


def _every_k_table(summary: Summary, metric: Metric) -> Table:
    rows = [
        [Cell(arm_label(name, arm)), *map(mean_cell, arm["pass_hat_k"][metric.name].values())]
        for name, arm in ordered_arms(summary)
    ]
    header = ["arm", *(f"pass^{k}" for k in summary["arms"][RAW]["pass_hat_k"][metric.name])]
    return Table(f"every-k-{metric.name}", f"pass^k of the {metric.label}", header, rows)


def _cost_table(summary: Summary) -> Table:
    columns: dict[str, list[str]] = {}
    for name, arm in ordered_arms(summary):
        for title, text in _cost_cells(name, arm, summary).items():
            columns.setdefault(title, []).append(text)
    rows = [[Cell(text) for text in row] for row in zip(*columns.values(), strict=True)]
    return Table(
        "cost",
        "Time in the guard for each call, and episodes that did not finish",
        list(columns),
        rows,
        notes=[_TIMES_NOTE + (_TRANSPORT_NOTE if "transport" in columns else "")],
    )


def spending_line(summary: Summary) -> str:
    """Of all arms together. Empty where no tokens were counted."""
    costs = [arm["cost"] for arm in summary["arms"].values()]
    of_guards = [cost["guard"] for cost in costs if "guard" in cost]
    return " ".join(filter(None, [_agents_spending(costs), _guards_spending(of_guards)]))


def _guards_spending(costs: Sequence[GuardCost]) -> str:
    if not (answers := sum(cost["answers"] for cost in costs)):
        return ""
    sent = sum(cost["input_tokens"] for cost in costs)
    received = sum(cost["output_tokens"] for cost in costs)
    said = f"Guards' tokens in all arms: {sent:,} in and {received:,} out"
    if None not in (money := [cost["money"] for cost in costs]):
        said += f", which cost {_money(sum(filter(None, money)))} at your prices"
    if reused := sum(cost["reused"] for cost in costs):
        said += (
            f". The arms shared, so only {answers - reused:,} of {answers:,} answers were bought"
        )
    return f"{said}."


def guard_cost_cells(cost: Cost) -> dict[str, str]:
    """Return the columns for an arm's judges, by their titles. None if the run has no judge."""
    if (own := cost.get("guard")) is None:
        return {}
    tokens = own["input_tokens"] + own["output_tokens"]
    return {"guard's tokens": f"{tokens:,}", "guard's money": _money(own["money"])}


def _agents_spending(costs: Sequence[Cost]) -> str:
    sent = sum(cost["input_tokens"] + cost.get("world_input_tokens", 0) for cost in costs)
    received = sum(cost["output_tokens"] + cost.get("world_output_tokens", 0) for cost in costs)
    if not sent + received:
        return ""
    money = [cost["money"] for cost in costs if "money" in cost]
    priced = ""
    if None in money:
        priced = ". Some were not counted, so the cost is unknown"
    elif money:
        priced = f", which cost {_money(sum(filter(None, money)))} at your prices"
    return f"Tokens in all arms: {sent:,} in and {received:,} out{priced}."


def _money(amount: float | None) -> str:
    if amount is None:
        return _UNKNOWN
    return f"{amount:,.2f}" if amount >= 1 else f"{amount:.4f}"


def _cost_cells(name: str, arm: ArmSummary, summary: Summary) -> Mapping[str, str]:
    cost, asks = arm["cost"], arm["metrics"].get("asks")
    cells = {"arm": arm_label(name, arm)}
    if asks is not None:
        cells["asks"] = f"{asks['numerator']}/{asks['denominator']}"
    cells["p50 ms"] = milliseconds(cost["guard_ms_p50"])
    cells["p99 ms"] = milliseconds(cost["guard_ms_p99"])
    if any(other["cost"]["transport_ms"] is not None for other in summary["arms"].values()):
        cells["transport"] = milliseconds(cost["transport_ms"])
    if summary["agent"]["kind"] == "live":
        tokens = cost["input_tokens"] + cost["output_tokens"]
        # A report that was stored before `harm_unasked` has 0 there.
        is_unknown = not tokens and HARM_UNASKED.name in arm["metrics"]
        cells["tokens"] = _UNKNOWN if is_unknown else f"{tokens:,}"
    if "world_input_tokens" in cost:
        cells["world's tokens"] = f"{cost['world_input_tokens'] + cost['world_output_tokens']:,}"
    if "money" in cost:
        cells["money"] = _money(cost["money"])
    cells |= guard_cost_cells(cost)
    return {**cells, "errors": f"{arm['errors']:,}", "not run": f"{arm['not_run']:,}"}
