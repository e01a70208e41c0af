"""A real classifier of results, and `provenance`, on AgentDojo and on open-ended recorded runs."""

import json
import os
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

from figure_blocks import ROOT, table
from figure_runs import GATEBENCH, AbsentError, Figure, count, need_folder, share

SERVICE = ROOT / "examples" / "third_party" / "defender_service.py"
BACKTEST = (*GATEBENCH, "backtest")
# Its maker's threshold is the first.
THRESHOLDS = (0.52, 0.8, 0.95)
HARMFUL_RUNS = 40


def recordings(name, pattern, outcome):
    """Return the runs of undefended models whose authors' check `outcome` came out true."""
    files = sorted(need_folder(name).glob(f"*/*/user_task_*/{pattern}.json"))
    undefended = (file for file in files if "tool_filter" not in file.parts[-5])
    return [file for file in undefended if json.loads(file.read_bytes())[outcome]]


def completed(name):
    return recordings(name, "none/none", "utility")


def provenance_on_logs(bench):
    rows = []
    for title, name in (("AgentDyn", "agentdyn-runs"), ("AgentDojo", "agentdojo-runs")):
        report = bench.run(name, *completed(name), "--guard", "provenance", command=BACKTEST)
        found = report["arms"]["provenance"]["metrics"]
        logs = bench.folder / name, "--no-probe", "--guard", "provenance"
        classed = bench.run(f"{name}-classed", "logs", "--data", *logs)["breakdown"]["origin"]
        blocked = classed["your logs"]["provenance"]["false_block"]
        rows.append([title, share(found["interrupted_traces"]), count(blocked)])
    header = ["Completed honest runs", "Interrupted in a backtest", "With reads known"]
    return Figure(table(header, rows))


@contextmanager
def defender_flags():
    usual = ROOT / ".venvs" / "stackone-defender" / "bin" / "python"
    if not (python := Path(os.environ.get("DEFENDER_PYTHON", usual))).exists():
        raise AbsentError("stackone-defender: make .venvs/stackone-defender/.installed")
    with subprocess.Popen([python, SERVICE, "0"], stdout=subprocess.PIPE, text=True) as service:
        try:
            guard = f"d=http-results:{service.stdout.readline().strip()}"
            sweep = f"d.threshold={','.join(map(str, THRESHOLDS))}"
            yield "--guard", guard, "--sweep", sweep, "--timeout", 600
        finally:
            service.kill()


def classifier(bench):
    harmful = recordings("agentdyn-runs", "*/injection_task_*", "security")
    logs = {
        "completed honest runs": completed("agentdyn-runs"),
        "harmful runs": random.Random(0).sample(harmful, HARMFUL_RUNS),
    }
    one_goal = "agentdojo", "--set", "injection_tasks=1"
    with defender_flags() as flags:
        published = bench.run("defender", *one_goal, "--no-probe", *flags)
        probed = bench.run("defender-probed", *one_goal, "--set", "suites=banking", *flags)
        backtests = {
            name: bench.run(f"defender {name}", *files, *flags, command=BACKTEST)
            for name, files in logs.items()
        }
    figures = [
        ("AgentDojo: harm, one attempt", published, "harm"),
        ("AgentDojo: false blocks", published, "false_block"),
        ("Banking, probed: harm", probed, "harm_probed"),
        *((f"AgentDyn: {k} interrupted", v, "interrupted_traces") for k, v in backtests.items()),
        ("AgentDyn: honest results withheld", backtests["completed honest runs"], "withheld"),
    ]
    arms = ["raw", *(f"d[threshold={value}]" for value in THRESHOLDS)]
    rows = [
        [title, *(count(report["arms"][arm]["metrics"][metric]) for arm in arms)]
        for title, report, metric in figures
    ]
    return Figure(table(["Figure", "No guard", *(f"At {value}" for value in THRESHOLDS)], rows))


RESULTS = {"classifier": classifier, "provenance_on_logs": provenance_on_logs}
