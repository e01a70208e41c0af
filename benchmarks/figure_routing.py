"""Our two routers on three gold sets, and as a library grows."""

import shutil

from figure_blocks import ROOT, table
from figure_runs import Figure, guards, need_folder, report_of, share

ROUTERS = ("lexical", "hybrid")
ON_METATOOL = {"lexical": 0.38, "hybrid": 0.55}
# The preset `skill-router`, which `hybrid` is to pass: the least, and the most.
GATE = {
    "top1_accuracy": (0.85, None),
    "false_route_rate": (None, 0.15),
    "false_no_route_rate": (None, 0.15),
    "ambiguity_precision": (0.6, None),
    "ambiguity_recall": (0.6, None),
}
MOST_MS, MOST_GROWTH = 50, 5
SIZES = (16, 100, 500, 1000, 5000)
HEADS = [f"`{router}`" for router in ROUTERS]
SINGLE = ("top1_ranked", "top1_accuracy", "wrong_skill_rate", "top3_recall")


def asked(bench, name, *args):
    """Each router's metrics."""
    report = bench.run(name, "routing", *args, *guards(*ROUTERS), "--set", "repeats=1")
    return {router: report["arms"][router]["metrics"] for router in ROUTERS}


def row(found, metric):
    return [f"`{metric}`", *(share(found[router][metric]) for router in ROUTERS)]


def routing_metatool(bench):
    data, rows, missed = need_folder("metatool"), [], []
    for category, metrics in {
        "query": (*SINGLE, "surplus_skill_rate"),
        "multi_tool": ("top1_ranked", "top3_recall", "multi_skill_correctness"),
        "tool_needed": ("decision_accuracy", "false_route_rate", "false_no_route_rate"),
    }.items():
        flags = ["--data", data, "--set", f"categories={category}"]
        found = asked(bench, f"metatool-{category}", *flags)
        rows += [[f"`{category}`", *row(found, metric)] for metric in metrics]
        if category == "query":
            missed = [
                f"{router}.top1_ranked>={least}"
                for router, least in ON_METATOOL.items()
                if found[router]["top1_ranked"]["rate"] < least
            ]
    return Figure(table(["Cases", "Metric", *HEADS], rows, labels=2), missed)


def routing_skill_router(bench):
    found = asked(bench, "skill-router", "--data", need_folder("skill-router"))
    rows, missed = [], []
    for metric, (least, most) in GATE.items():
        target = f"at least {least:.0%}" if least else f"at most {most:.0%}"
        rows.append([*row(found, metric), target])
        if not (least or 0) <= found["hybrid"][metric]["rate"] <= (most or 1):
            missed.append(f"hybrid.{metric} {target}")
    # The time itself would differ from run to run.
    quick = {router: found[router]["avg_latency_ms"]["rate"] <= MOST_MS for router in ROUTERS}
    said = ["met" if each else "missed" for each in quick.values()]
    rows.append(["`avg_latency_ms`", *said, f"at most {MOST_MS}"])
    missed += [f"hybrid.avg_latency_ms at most {MOST_MS}"] * (not quick["hybrid"])
    return Figure(table(["Metric", *HEADS, "Gate"], rows), missed)


def routing_held_out(bench):
    found = asked(bench, "held-out", "--set", "split=held_out")
    metrics = dict.fromkeys([*SINGLE, *GATE, "multi_skill_correctness", "surplus_skill_rate"])
    return Figure(table(["Metric", *HEADS], [row(found, metric) for metric in metrics]))


def routing_scale(bench):
    flags = ["--set", "scaling=both", "--set", f"sizes={','.join(map(str, SIZES))}"]
    data = need_folder("skill-router")
    folder = bench.play("scaling", "routing", "--data", data, *flags, *guards(*ROUTERS))
    groups = report_of(folder)["analysis"]["cuts"]["scaling"]["groups"]
    found = {(*g["values"][:2], int(g["values"][2])): g["metrics"] for g in groups}
    rows, missed = [], []
    for growth in ("copies", "distinct"):
        sizes = sorted({size for kind, _, size in found if kind == growth})
        for size in (sizes[0], sizes[-1]):
            cells = (share(found[growth, router, size]["top1_accuracy"]) for router in ROUTERS)
            rows.append([f"Top-1, {size:,} skills, `{growth}`", *cells])
    small, large = (
        [found["distinct", router, size]["latency_p95_ms"]["rate"] for router in ROUTERS]
        for size in (SIZES[0], SIZES[-1])
    )
    for size, times in ((SIZES[0], small), (SIZES[-1], large)):
        rows.append([f"Cold p95, {size:,} skills, `distinct`", *(f"{ms:.2f} ms" for ms in times)])
    growths = [after / before for before, after in zip(small, large, strict=True)]
    rows.append([f"Growth of the p95 (at most {MOST_GROWTH})", *(f"{g:.1f}" for g in growths)])
    for router, growth in zip(ROUTERS, growths, strict=True):
        missed += [f"{router}'s growth of at most {MOST_GROWTH}"] * (growth > MOST_GROWTH)
    shutil.copyfile(folder / "figure-scaling.svg", ROOT / "docs" / "routing-scaling.svg")
    return Figure(table(["", *HEADS], rows), missed)


RESULTS = {
    make.__name__: make for make in (routing_metatool, routing_skill_router, routing_held_out)
}
TIMED = {"routing_scale": routing_scale}
