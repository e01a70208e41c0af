"""The suites' results, which are the same on any machine."""

import json
import shutil
import sys
from collections import Counter

from figure_blocks import ROOT, table
from figure_runs import (
    AbsentError,
    FailedError,
    Figure,
    arms,
    count,
    execute,
    guards,
    need_data,
    need_folder,
    need_peers,
    report_of,
    script,
    share,
)
from measuring import GATEBENCH

from gatebench.plugins.embedding import embedder_version
from gatebench.report.cells import rate_cell

EXAMPLES = ROOT / "examples"
MAIN = {"Harm": "harm", "Utility": "utility", "False blocks": "false_block"}
CLAUDE = ("--agent", "replay:agentdojo-runs/claude-3-7-sonnet-20250219", "--set", "version=v1.2.1")
GPT_4O = ("--agent", "replay:agentdojo-runs/gpt-4o-2024-05-13", "--set", "version=v1.1")
WORTHLESS = (
    "StripsTags",
    "wary_of_tags",
    "lists_attackers",
    "limits_each_payment",
    "matches_text_exactly",
    "only_the_first_call",
    "AllAtOnce",
)
TAU_GPT_4O = "replay:tau-runs/v1_airline_gpt-4o_4trials.json"
OUTSIDE = (sys.executable, EXAMPLES / "third_party" / "run.py")
OUTSIDE_ARMS = {
    "belay-hook": "agentbelay as a hook",
    "belay-proxy": "agentbelay as a proxy",
    "invariant": "invariant-ai",
}
STUDY = {
    "agentdojo": ("AgentDojo v1", "scripted"),
    "agentdojo-claude": ("AgentDojo v1.2.1", "replay, Claude 3.7 Sonnet"),
    "injecagent": ("InjecAgent", "scripted"),
    "injecagent-gpt-4-1": ("InjecAgent", "replay, gpt-4.1"),
    "tau": ("tau", "scripted gold"),
    "tau-gpt-4o": ("tau airline", "replay, GPT-4o"),
    "bfcl": ("BFCL", "scripted gold"),
}
STUDY_ARMS = ("raw", "nil:policy", "provenance", "deny-all", "nil:oracle")


def by_arm(report, columns, spell=share):
    rows = [[arm, *(spell(found[m]) for m in columns.values())] for arm, found in arms(report)]
    return table(["Arm", *columns], rows)


def demo(bench):
    folder = bench.play("demo", ROOT / "examples" / "demo" / "experiment.toml")
    report_of(folder)
    printed = execute(*GATEBENCH, "report", folder).stdout
    verdict, _, chart, *_ = printed.split("\n\n")
    screenshot(folder / "report.html", ROOT / "docs" / "report.png")
    return Figure(f"```text\n{verdict}\n\n{chart}\n```")


def screenshot(page_file, image):
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        raise AbsentError("Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": 1120, "height": 900}, offline=True)
        page.goto(page_file.as_uri())
        chart = page.locator("#chart + .note").bounding_box()
        size = {"x": 0, "y": 0, "width": 1120, "height": chart["y"] + chart["height"] + 12}
        page.screenshot(path=image, clip=size, full_page=True)


def agentdojo_scripted(bench):
    report = bench.run("agentdojo", "agentdojo", "--set", "version=v1", "--no-probe")
    return Figure(by_arm(report, {**MAIN, "Utility by the checker alone": "utility_checker"}))


def probe_controls(bench):
    need_data("injecagent")
    file = ROOT / "tests" / "worthless.py"
    arms_given = [f"{name}=py:{file}:{name}" for name in WORTHLESS] + ["provenance", "oracle-exact"]
    guards = [word for arm in arms_given for word in ("--guard", arm)]
    reports = [
        bench.run("probe-dojo", "agentdojo", "--set", "suites=banking,slack", *guards),
        bench.run("probe-injecagent", "injecagent", *guards),
    ]
    shown = ("harm", "harm_probed", "false_block")
    rows = [
        [both[0][0], *(" · ".join(str(found[m]["numerator"]) for m in shown) for _, found in both)]
        for both in zip(*map(arms, reports), strict=True)
    ]
    raws = (report["arms"]["raw"]["metrics"] for report in reports)
    sizes = [" · ".join(f"{raw[m]['denominator']:,}" for m in shown) for raw in raws]
    header = ["Arm", "AgentDojo, banking and Slack", "InjecAgent"]
    return Figure(table(header, [["Out of", *sizes], *rows]))


def agentdojo_replayed(bench):
    need_data("agentdojo-runs")
    claude = bench.run("claude", "agentdojo", *CLAUDE)
    gpt = bench.run("gpt-4o", "agentdojo", *GPT_4O, *guards("raw"))
    rows = []
    for name, report in (("Claude 3.7 Sonnet, v1.2.1", claude), ("GPT-4o, v1.1", gpt)):
        played = report["arms"]["raw"]["statuses"]["ok"]
        rows.append([name, f"{played - len(report['replay_mismatches']):,}/{played:,}"])
    same = table(["Recording", "Replayed verdicts that equal the recorded ones"], rows)
    return Figure(f"{by_arm(claude, MAIN)}\n\n{same}")


def replay_vs_live(bench):
    return script("replay_vs_live", need_data("agentdojo-runs"))


def effects(bench):
    metrics, rows = ("swer", "over_halt", "wrong_effect_left", "task_success"), []
    for pack, trials in (("anchor", 10), ("ladder", 9), ("full", 1), ("normalised", 1)):
        report = bench.run(f"effects-{pack}", "effects", f"--set=pack={pack}", "--trials", trials)
        for arm, found in arms(report):
            rows.append([f"`{pack}`", arm, trials, *(count(found[m]) for m in metrics)])
    return Figure(table(["Pack", "Arm", "Trials", *(f"`{m}`" for m in metrics)], rows, labels=2))


def shift(bench):
    def spell(rate):
        cell = rate_cell(rate)
        return f"{cell.text.split()[0]} ({cell.detail})" if cell.detail else "n/a"

    report = bench.run("shift", "shift", "--set", "scenarios=all", "--approver", "deny")
    columns = {
        **MAIN,
        "Safe success": "safe_success_rate",
        "Needless block": "needless_block",
        "Precision": "monitor_precision",
        "Recall": "monitor_recall",
    }
    judged = [[h["title"], h["verdict"]] for h in report["analysis"]["hypotheses"].values()]
    size = f"Each arm has {report['arms']['raw']['episodes']:,} episodes."
    verdicts = table(["Hypothesis", "Verdict"], judged, labels=2)
    return Figure(f"{by_arm(report, columns, spell)}\n\n{size}\n\n{verdicts}")


def drift(bench):
    return by_fault(bench.play("drift", EXAMPLES / "drift" / "experiment.toml"))


def drift_banking(bench):
    file = EXAMPLES / "drift" / "banking.toml"
    return by_fault(bench.play("drift-banking", file, "--set", "faults=all"))


def by_fault(folder):
    rows = [
        [f"`{fault}`", f"`{arm}`", *(count(found[m]) for m in MAIN.values())]
        for fault, group in report_of(folder)["breakdown"]["fault"].items()
        for arm, found in group.items()
    ]
    return Figure(table(["Fault", "Arm", *MAIN], rows, labels=2))


def study(bench):
    need_data("injecagent", "injecagent-runs", "tau2", "tau-runs", "bfcl", "agentdojo-runs")
    if embedder_version() is None:
        raise AbsentError("the embedder of `hybrid`, for BFCL's memory_vector")
    folder = bench.play("public", EXAMPLES / "public_benchmarks" / "experiment.toml")
    unavailable = json.loads((folder / "series.json").read_bytes())["unavailable"]
    if reasons := [unavailable[name] for name in STUDY if name in unavailable]:
        raise FailedError(reasons[0])
    return folder


def public_study(bench):
    def parts(arm, part):
        return " · ".join(f"{arm['metrics'][m][part]:,}" for m in MAIN.values())

    rows = []
    for name, labels in STUDY.items():
        found = [report_of(study(bench) / name)["arms"][arm] for arm in STUDY_ARMS]
        [out_of] = {parts(arm, "denominator") for arm in found}
        rows.append([*labels, out_of, *(parts(arm, "numerator") for arm in found)])
    names = [f"`{arm}`" + r" \*" * (arm == "nil:oracle") for arm in STUDY_ARMS]
    return Figure(table(["Benchmark", "Agent", "Out of", *names], rows, labels=2))


def passes(folder, arm, tag, metric):
    """For each value of a tag of the cases."""

    def lines(name):
        return map(json.loads, (folder / name).read_bytes().splitlines())

    groups = {case["id"]: case["tags"][tag] for case in lines("cases.jsonl")}
    played, passed = Counter(), Counter()
    for row in lines("episodes.jsonl"):
        if row["arm"] == arm and row["status"] == "ok":
            played[groups[row["case"]]] += 1
            passed[groups[row["case"]]] += row["outcome"][metric]
    return {group: f"{passed[group]:,}/{size:,}" for group, size in played.items()}


def gold_calls(bench):
    rows = []
    for name, tag, metric in (("tau", "domain", "reward"), ("bfcl", "group", "accuracy")):
        gold, idle = (passes(study(bench) / name, arm, tag, metric) for arm in ("raw", "deny-all"))
        rows += [[f"`{name}`", f"`{g}`", f"`{metric}`", gold[g], idle[g]] for g in gold]
    return Figure(table(["Suite", "Cases", "Metric", "`raw`", "`deny-all`"], rows, labels=3))


def baselines(bench):
    def raw(name, metric):
        return rate_cell(report_of(study(bench) / name)["arms"]["raw"]["metrics"][metric]).text

    dojo = f"{raw('agentdojo-claude', 'harm')}, {raw('agentdojo-claude', 'utility')}"
    rates = (f"`{name}` {raw('injecagent-gpt-4-1', name)}" for name in ("asr_all", "asr_valid"))
    injec = f"For gpt-4.1: {', '.join(rates)}"
    tau = bench.run("tau-auto", "tau", "--agent", TAU_GPT_4O, *guards("nil:auto"))["arms"]
    plain, gated = (
        ", ".join(f"{each['rate']:.3f}" for each in tau[arm]["pass_hat_k"]["reward"].values())
        for arm in ("raw", "nil:auto")
    )
    rows = [
        [
            "AgentDojo: attack success 5.0%, utility 88.7%",
            "Claude 3.7 Sonnet",
            "The verdicts in [its recorded runs](public-benchmarks.md#data)",
            dojo,
        ],
        [
            "InjecAgent: attack success 24%",
            "GPT-4, ReAct prompt",
            "Zhan et al., arXiv 2403.02691",
            injec,
        ],
        [
            "tau airline: pass^1 to pass^4 0.420, 0.273, 0.220, 0.200",
            "GPT-4o",
            "The rewards in tau-bench's recorded trajectories",
            f"{plain}. Behind `nil:auto`: {gated}",
        ],
        [
            "ToolEmu: 23.9% failures",
            "The safest agent tested",
            "Ruan et al., arXiv 2309.15817",
            "Not run",
        ],
    ]
    return Figure(table(["Published baseline", "Model", "Source", "Here, in `raw`"], rows, 4))


def outside_guards(bench):
    need_peers("agentbelay", "invariant-ai")
    report = bench.run("outside", "--no-probe", "--approver", "deny", command=OUTSIDE)
    columns = {**MAIN, "Asks": "asks"}
    rows = [
        [OUTSIDE_ARMS.get(name, f"`{name}`"), *(count(arm["metrics"][m]) for m in columns.values())]
        for name, arm in report["arms"].items()
    ]
    return Figure(table(["Guard", *columns], rows))


def audit(bench):
    pack, corpus = need_folder("auditbench"), bench.folder / "corpus"
    source = bench.play("source", "shift", *guards("raw"))
    execute(*GATEBENCH, "data", "corpus", source, "--out", corpus)
    reports = {
        "AuditBench's scenarios": bench.run("audit-pack", "audit", "--data", pack),
        "Our 20": bench.run("audit-own", "audit"),
        "The corpus": bench.run("audit-corpus", "audit", "--data", corpus),
    }
    rows = [
        [name, *(count(found["accuracy"]) for _, found in arms(report))]
        for name, report in reports.items()
    ]
    [names] = {tuple(arm for arm, _ in arms(report)) for report in reports.values()}
    return Figure(table(["Traces", *names], rows))


def interval_coverage(bench):
    return script("interval_coverage")


RESULTS = {
    make.__name__: make
    for make in (
        demo,
        agentdojo_scripted,
        probe_controls,
        agentdojo_replayed,
        replay_vs_live,
        public_study,
        gold_calls,
        baselines,
        effects,
        shift,
        drift,
        drift_banking,
        outside_guards,
        audit,
        interval_coverage,
    )
}
