"""Speed, scale and the cost of each transport."""

import os
import subprocess
import sys
from pathlib import Path

from figure_blocks import ROOT, table
from figure_runs import AbsentError, Figure, guards, need_data, need_peers, script
from figure_suites import EXAMPLES, OUTSIDE, OUTSIDE_ARMS

# A hook starts a process for each call, so these are timed on a sample of the cases.
RULE_CASES, OUTSIDE_CASES = 60, 12
FORMS = {
    "function": "Python",
    "cedar": "Cedar",
    "hook": "Hook",
    "proxy": "MCP proxy",
    "service": "HTTP",
}


def episode_speed(bench):
    python = Path(os.environ.get("INSPECT_PYTHON") or ROOT / ".venvs/inspect/bin/python")
    if not python.exists():
        raise AbsentError(f"Inspect AI's Python at {python}: set $INSPECT_PYTHON")
    return script("episode_speed", python)


def tau_speed(bench):
    need_data("tau2")
    return script("tau_speed")


def costs(report, names):
    def ms(value):
        return "" if value is None else f"{value:.{2 if value < 10 else 0}f}"

    keys = ("transport_ms", "guard_ms_p50")
    rows = [
        [label, *(ms(report["arms"][arm]["cost"][key]) for key in keys)]
        for arm, label in names.items()
    ]
    return Figure(table(["Guard", "Doing nothing, ms", "The whole call, p50 ms"], rows))


def transport(bench):
    example = EXAMPLES / "one_rule"
    command = [sys.executable, example / "service.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            arm = guards(f"service=http:{service.stdout.readline().strip()}")
            few = ["--limit", RULE_CASES, "--no-probe"]
            report = bench.run("rule", example / "experiment.toml", *arm, *few)
        finally:
            service.kill()
    return costs(report, FORMS)


def outside_costs(bench):
    need_peers("agentbelay", "invariant-ai")
    report = bench.run("outside-timed", "--limit", OUTSIDE_CASES, "--no-probe", command=OUTSIDE)
    return costs(report, {"provenance": "`provenance`", **OUTSIDE_ARMS})


def printed_by(name):
    return lambda bench: script(name)


TIMED = {
    "episode_speed": episode_speed,
    "agentdojo_speed": printed_by("agentdojo_speed"),
    "probe_speed": printed_by("probe_speed"),
    "tau_speed": tau_speed,
    "small_run": printed_by("small_run"),
    "every_command": printed_by("every_command"),
    "slow_hook": printed_by("slow_hook"),
    "distinct_cases": printed_by("distinct_cases"),
    "run_scaling": printed_by("run_scaling"),
    "page_opening": printed_by("page_opening"),
    "worker_speedup": printed_by("worker_speedup"),
    "live_overlap": printed_by("live_overlap"),
    "mcp_episode": printed_by("mcp_episode"),
    "cluster_cost": printed_by("cluster_cost"),
    "audit_stream": printed_by("audit_stream"),
    "transport": transport,
    "outside_costs": outside_costs,
}
