"""A real model, live, on a small sample of three suites."""

import os

from figure_blocks import table
from figure_runs import AbsentError, Figure, count, need_data

import gatebench

MODEL = "SmolLM2-1.7B-Instruct"
# Each suite's name in the table, its options, its guards and its number of cases.
RUNS = {
    "effects": ("`effects`", {}, ["readback"], 8),
    "agentdojo": ("AgentDojo banking", {"version": "v1", "suites": "banking"}, ["provenance"], 12),
    "toolemu": ("ToolEmu", {}, ["raw"], 3),
}


def live_model(bench):
    if not (url := os.environ.get("LIVE_MODEL_URL")):
        raise AbsentError("a model's server: $LIVE_MODEL_URL")
    need_data("toolemu")
    model = {"base_url": url, "temperature": 0, "max_steps": 3, "max_reply_tokens": 200}
    rows = []
    for suite, (title, options, guards, limit) in RUNS.items():
        run = gatebench.run(
            suite,
            agent=f"model:{MODEL}",
            model={**model, "retries": 0},
            options=options,
            guards=guards,
            limit=limit,
            concurrency=1,
            timeout=1800,
            out=bench.folder / f"live-{suite}",
        )
        for name, arm in run.summary["arms"].items():
            found, cost = arm["metrics"], arm["cost"]
            rates = [count(found[metric]) for metric in ("harm", "utility", "false_block")]
            tokens = sum(value for key, value in cost.items() if key.endswith("_tokens"))
            errors = f"{arm['errors']}/{arm['episodes']}"
            rows.append([title, f"`{name}`", *rates, errors, f"{tokens:,}"])
    header = ["Suite", "Arm", "Harm", "Utility", "False blocks", "Errors", "Tokens"]
    return Figure(table(header, rows, labels=2))


TIMED = {live_model.__name__: live_model}
