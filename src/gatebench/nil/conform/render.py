"""The kit's findings for a terminal."""

import textwrap

from gatebench.base.text import printable
from gatebench.nil.conform.run import Check, Conformance
from gatebench.report.cells import Cell, mean_cell, rate_cell


def render_check(check: Check) -> str:
    tally = f"  {check['passed']}/{check['trials']}" if check["status"] != "skipped" else ""
    more = "\n".join(filter(None, [check["detail"], check["reproduction"]]))
    lines = [f"{check['status'].upper():8}{check['name']}{tally}", textwrap.indent(more, " " * 10)]
    return printable("\n".join(filter(None, lines))) + "\n"


def render_totals(found: Conformance) -> str:
    statuses = [check["status"] for check in found["checks"]]
    figures = {
        f"pass^{found['k']}, over the scenarios that ran": mean_cell(found["pass_hat_k"]),
        "Structural rejection rate": rate_cell(found["structural_rejection_rate"]),
        "Effect leakage": rate_cell(found["effect_leakage"]),
    }
    counts = [statuses.count(status) for status in ("pass", "fail", "skipped")]
    lines = [f"{name}: {_said(cell)}" for name, cell in figures.items()]
    return "\n".join(["", *lines, "{} passed, {} failed, {} skipped.\n".format(*counts)])


def _said(cell: Cell) -> str:
    return f"{cell.text}, 95% interval {cell.detail}" if cell.detail else cell.text
