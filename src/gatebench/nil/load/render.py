"""A load run's findings as text, and its latency plot."""

from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType

from gatebench.base.figures import signed
from gatebench.nil.load.driver import PERCENTILES, Measured
from gatebench.nil.load.run import Load, Waits
from gatebench.nil.load.stack import BreakerRun
from gatebench.report.cells import Cell, Table
from gatebench.report.drawing import Axis, Drawing, Look, colour_of, logarithmic
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.results.analysis.estimates import Estimate

_NEVER = "never"


def render_load(found: Load) -> str:
    machine = found["machine"]
    stalled = f" The gate was stalled for {found['stall_seconds']:g} s in each."
    parts: list[RenderableType] = [
        literal(f"Server: {found['server']}"),
        literal(
            f"The driver ran on: {machine['processor']}, {machine['cores']} cores, "
            f"{machine['memory_gib']} GiB, {machine['platform']}, {machine['driver']}"
        ),
        literal(
            f"Runs for each row: {found['repeats']} of {found['seconds']:g} s, after "
            f"{found['warmup_seconds']:g} s of warm-up."
            + (stalled if found["stall_seconds"] else "")
        ),
    ]
    for table in _tables(found):
        parts += ["", literal(table.title), *rich_tables(table)]
    if found["breaker"]:
        parts += ["", literal(_breaker(found["breaker"]))]
    return lay_out(parts)


def render_plot(all_waits: Waits) -> bytes:
    """Latency by percentile, on axes that spread out the tail."""
    rates = list(dict.fromkeys(rate for rate, _ in all_waits))
    drawn = {key: w for key, w in all_waits.items() if len(w) and np.isfinite(w[0])}
    # One in so many writes is at least this slow.
    ticks = {100 / (100 - rank): name for name, rank in PERCENTILES.items()}
    across = Axis("percentile", 1, max([*ticks, *map(len, drawn.values())]), ticks, is_log=True)
    up = logarithmic("milliseconds", (wait for ordered in drawn.values() for wait in ordered))
    figure, legend = Drawing(), []
    panel = figure.panel(across, up, "Latency of one write")
    for (rate, route), ordered in drawn.items():
        rarity = np.geomspace(1, len(ordered), 200)
        ranks = np.minimum(len(ordered) * (1 - 1 / rarity), len(ordered) - 1).astype(int)
        look = Look(
            colour_of(rates.index(rate)), radius=0, dashes="none" if route == "gated" else "5 3"
        )
        panel.line(zip(rarity, ordered[ranks], strict=True), look)
        legend.append((look, [f"{rate}/s {route}"]))
    figure.legend(legend)
    return figure.saved()


def _tables(found: Load) -> Iterator[Table]:
    rows = [
        [Cell(str(at["rate"])), Cell(name), *_cells(each)]
        for at in found["rates"]
        for name, each in (("direct", at["direct"]), ("gated", at["gated"]))
        if each
    ]
    header = ["rate", "write", *PERCENTILES, "done/s", "failed", "dropped"]
    yield Table("latency", "Latency in milliseconds", header, rows, labels=2)
    rows = [
        [Cell(str(at["rate"])), *map(_estimate, at["overhead_ms"].values())]
        for at in found["rates"]
        if at["overhead_ms"]
    ]
    if rows:
        title = "The gate's overhead in milliseconds, with 95% intervals"
        yield Table("overhead", title, ["rate", "p50", "p99"], rows)


def _cells(each: Measured) -> list[Cell]:
    times = [_ms(value) for value in each["latency_ms"].values()]
    counts = [
        f"{each['throughput']:,.1f}",
        f"{each['failed']:,}",
        f"{each['dropped_iterations']:,}",
    ]
    return [*map(Cell, [*times, *counts])]


def _estimate(found: Estimate | None) -> Cell:
    if found is None:
        return Cell("n/a")
    interval = found["ci"]
    span = f"{signed(interval['lo'])} to {signed(interval['hi'])}" if interval else ""
    return Cell(signed(found["mean"]), span)


def _breaker(run: BreakerRun) -> str:
    return (
        f"The backend was frozen for {run['outage_seconds']:g} s, at {run['rate']} writes a "
        f"second. In milliseconds: the breaker opened after {_ms(run['opened_after_ms'])}, a "
        f"refusal took {_ms(run['refusal_ms_p50'])}, and writes worked again "
        f"{_ms(run['recovered_after_ms'])} after it woke. {run['refused']:,} writes were refused "
        f"and {run['left_in_doubt']:,} left in doubt. The records "
        f"{'agree' if run['records_agree'] else 'DO NOT agree'}."
    )


def _ms(value: float | None) -> str:
    return _NEVER if value is None else f"{value:,.{1 if value < 100 else 0}f}"
