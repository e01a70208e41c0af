"""A fault run's findings for a terminal."""

from gatebench.base.text import count_of
from gatebench.nil.faults.run import Survival
from gatebench.report.cells import Cell, Table, rate_cell
from gatebench.report.terminal import lay_out, literal, rich_tables

_SHOWN = 5


def render_survival(found: Survival) -> str:
    rows = [
        [Cell(fault), *(Cell(str(count)) for count in counts.values())]
        for fault, counts in found["by_fault"].items()
    ]
    survival = rate_cell(found["survival_rate"])
    lines = [
        "",
        ", ".join(f"{kind.replace('_', ' ')}: {n}" for kind, n in found["anomalies"].items()),
        f"Survival rate: {survival.text}, 95% interval {survival.detail or 'none'}",
    ]
    if found["missed"]:
        lines.append(f"In {count_of(found['missed'], 'round')}, the fault found nothing to strike.")
    failed = [(n, each) for n, each in enumerate(found["history"]) if each["anomalies"]]
    for number, each in failed[:_SHOWN]:
        lines.append(
            f"Round {number}, {each['fault']}: {', '.join(dict.fromkeys(each['anomalies']))}"
        )
    if failed:
        lines.append("--format json has each round's history.")
    table = Table("faults", "", ["fault", "injected", "survived"], rows)
    return lay_out([*(rich_tables(table) if rows else ()), *map(literal, lines)])
