"""CPU for three arms of gold on tau's retail and airline tasks, against the stock evaluator.

    gatebench data get tau2
    python benchmarks/tau_speed.py

The stock loop runs each task's gold actions once, on a fresh environment, and scores them. That is
one arm's work, and ours is three arms' with evidence and reports.
"""

import json
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

TARGET_RATIO = 5
DOMAINS = ("retail", "airline")


def stock():
    from gatebench.suites.tau import upstream

    tau, rewards = upstream.load(None), {}
    for name in DOMAINS:
        domain = upstream.module(f"domains.{name}.environment")
        for task in domain.get_tasks("base"):
            environment, messages = domain.get_environment(), []
            for action in task.evaluation_criteria.actions:
                call = tau.messages.ToolCall(id="c", name=action.name, arguments=action.arguments)
                sent = tau.messages.AssistantMessage(role="assistant", tool_calls=[call])
                messages += [sent, environment.get_response(call)]
            found = tau.environment.calculate_reward(domain.get_environment, task, messages)
            rewards[f"{name}/{task.id}"] = found.reward == 1
    print(json.dumps(rewards))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        theirs, *_ = measure([sys.executable, __file__, "stock"], folder / "stock")
        flags = ["--set", f"domain={','.join(DOMAINS)}", "--guard", "nil:auto"]
        ours, *_ = measure(
            [*GATEBENCH, "run", "tau", *flags, "--workers", "1", "--out", folder / "run"],
            folder / "out",
        )
        rewards = json.loads((folder / "stock").read_text())
        rows = map(json.loads, (folder / "run" / "episodes.jsonl").read_text().splitlines())
        same = [
            r["outcome"]["reward"] == rewards[r["case"]] for r in rows if r["arm"] != "deny-all"
        ]
    ratio, agreed = f"1/{theirs / ours:.1f}", f"{sum(same)}/{len(same)}"
    print_table(
        ["", "CPU seconds", f"Share (at most 1/{TARGET_RATIO})", "Same rewards"],
        [
            ["The stock evaluator, one arm", f"{theirs:.1f}", "", ""],
            ["Gatebench, three arms", f"{ours:.1f}", ratio, agreed],
        ],
    )
    sys.exit(0 if all(same) and theirs / ours >= TARGET_RATIO else 1)


if __name__ == "__main__":
    stock() if sys.argv[1:] == ["stock"] else main()
