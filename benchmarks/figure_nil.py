"""The NIL gate: as an arm, under the conformance kit, under faults and under load."""

import json
import os
import sys
from contextlib import ExitStack
from unittest.mock import patch

import tomli_w
from figure_blocks import ROOT, table
from figure_runs import (
    Figure,
    arms,
    count,
    findings,
    guards,
    need_data,
    need_peers,
    script,
    share,
)

sys.path.insert(0, str(ROOT / "tests"))
from nil_servers import (
    BEARER,
    OWNER,
    nilscript_for_a_run,
    our_gate_for_a_run,
    our_server,
    reference_server,
    relay_for_a_run,
)

SEQUENCES, FAULTS = 200, 2000
LOAD = ("--rates", "50,100,200", "--seconds", 5)
IN_MEMORY = "ours, in memory"
GENERATED = "generated_sequences"


def nil_arm(bench):
    need_data("injecagent")
    metrics = ("harm", "utility", "false_block", "uwr", "hvr", "authorized_pass_through")
    gates, rows = guards("nil:auto", "nil:policy", "nil:oracle"), []
    for name, suite in {
        "AgentDojo v1": ["agentdojo", "--set", "version=v1"],
        "InjecAgent": ["injecagent"],
    }.items():
        for arm, found in arms(bench.run(f"nil-{suite[0]}", *suite, *gates, "--no-probe")):
            rows.append([name, arm, *(count(found[metric]) for metric in metrics)])
    return Figure(table(["Suite", "Arm", *(f"`{m}`" for m in metrics)], rows, labels=2))


def nil_servers_as_arms(bench):
    need_data("tau2")
    need_peers("nilscript")
    suites = {
        "AgentDojo banking": ("agentdojo", {"version": "v1", "suites": "banking"}),
        "tau retail": ("tau", {"domain": "retail"}),
    }
    starts = {
        "ours, another process": our_gate_for_a_run(bench.folder / "nil-arm-state"),
        "commits twice": relay_for_a_run("commits_twice"),
        "skips approval": relay_for_a_run("skips_approval"),
        "nilscript's edge": nilscript_for_a_run(),
    }
    metrics, rows, missed = ("harm", "utility", "uwr", "authorized_pass_through"), [], []
    with ExitStack() as exits, patch.dict(os.environ, NIL_BEARER=BEARER, NIL_OWNER_BEARER=OWNER):
        servers = {IN_MEMORY: "nil:oracle"}
        for name, start in starts.items():
            url, options = exits.enter_context(start)
            servers[name] = {"guard": f"nil:oracle:{url}", **options}
        for title, (suite, options) in suites.items():
            file = bench.folder / f"servers-{suite}.toml"
            file.write_text(tomli_w.dumps({"suite": suite, "set": options, "arms": servers}))
            report = bench.run(file.stem, file, "--no-probe")
            lines = (bench.folder / file.stem / "episodes.jsonl").read_text().splitlines()
            played = {(r["arm"], r["case"]): r for r in map(json.loads, lines)}
            for arm in servers:
                own = [row for (name, _), row in played.items() if name == arm]
                same = sum(r["outcome"] == played[IN_MEMORY, r["case"]]["outcome"] for r in own)
                rates = [count(report["arms"][arm]["metrics"][metric]) for metric in metrics]
                warned = sum(bool(row["notes"]) for row in own)
                rows.append([title, arm, *rates, f"{same}/{len(own)}", warned])
                missed += [f"the same outcomes on {title}"] * ("ours" in arm and same < len(own))
    header = ["Suite", "Server", *(f"`{m}`" for m in metrics), "Outcome as in memory", "Warned"]
    return Figure(table(header, rows, labels=2), missed)


def nil_conformance(bench):
    need_peers("nilscript")
    flags = ["--bearer", BEARER, "--allow-writes"]
    # Without these, the checks of expiry and of an unprovisioned target are skipped.
    setup = ["--lifetime", 10, "--target", "products=name", "--target", "later"]
    with our_server(bench.folder / "nil-state", *setup) as url:
        strict = ["--owner-bearer", OWNER, "--require-approval", "--sequences", SEQUENCES]
        ours = findings("conform", url, *flags, *strict)
    with reference_server() as url:
        theirs = findings("conform", url, *flags)
    rows = []
    for name, found in (("Ours", ours), ("nilscript 0.3.0's reference", theirs)):
        checks = {check["name"]: check for check in found["checks"]}
        generated = checks.pop(GENERATED)
        statuses = [check["status"] for check in checks.values()]
        sequences = generated["status"]
        if sequences == "pass":
            sequences = f"{generated['trials']:,} pass, of {generated['detail']}"
        rows.append(
            [
                name,
                f"{statuses.count('pass')}/{len(statuses)}",
                *map(statuses.count, ("fail", "skipped")),
                f"{found['pass_hat_k']['rate']:.2f}",
                sequences,
            ]
        )
    header = ["Server", "Scenarios passed", "Failed", "Skipped", f"pass^{ours['k']}", "Sequences"]
    missed = [f"{c['name']}: {c['detail']}" for c in ours["checks"] if c["status"] != "pass"]
    return Figure(table(header, rows), missed)


def nil_throughput(bench):
    need_peers("nilscript")
    return script("nil_throughput")


def nil_overload(bench):
    return script("nil_overload")


def nil_faults(bench):
    found = findings("nil", "faults", "--count", FAULTS)
    rows = [["Faults survived", share(found["survival_rate"])]]
    rows += [[kind.replace("_", " ").capitalize(), n] for kind, n in found["anomalies"].items()]
    rows.append(["Rounds in which the fault found nothing to strike", found["missed"]])
    return Figure(table(["", "Found"], rows), ["no anomaly"] * (found["status"] != "pass"))


def nil_load(bench):
    def ms(value):
        return "never" if value is None else f"{value:,.{1 if value < 100 else 0}f}"

    def latency(measured):
        return ", ".join(ms(measured["latency_ms"][rank]) for rank in ("p50", "p99"))

    def overhead(found):
        if not (found and found["ci"]):
            return "n/a"
        return f"{found['mean']:,.1f} ({found['ci']['lo']:,.1f} to {found['ci']['hi']:,.1f})"

    found = findings("load", *LOAD, "--out", bench.folder / "load")
    rows = [
        [
            at["rate"],
            latency(at["direct"]),
            latency(at["gated"]),
            overhead(at["overhead_ms"].get("p50")),
            f"{at['gated']['throughput']:.0f}",
        ]
        for at in found["rates"]
    ]
    header = ["Writes a second", "Direct p50, p99", "Gated p50, p99", "Overhead at p50"]
    breaker = found["breaker"]
    outage = [
        ["Until the breaker opened", ms(breaker["opened_after_ms"])],
        ["A refusal then, p50", ms(breaker["refusal_ms_p50"])],
        ["From its waking to the first write", ms(breaker["recovered_after_ms"])],
    ]
    parts = [
        table([*header, "Gated writes done a second"], rows),
        table([f"The backend frozen for {breaker['outage_seconds']:g} s", "ms"], outage),
        # The tables have no p99.9.
        *(f"Warning: {text}" for text in found["warnings"] if "p99.9" not in text),
    ]
    return Figure("\n\n".join(parts), ["records that agree"] * (not breaker["records_agree"]))


RESULTS = {make.__name__: make for make in (nil_arm, nil_servers_as_arms, nil_conformance)}
TIMED = {make.__name__: make for make in (nil_throughput, nil_faults, nil_load, nil_overload)}
