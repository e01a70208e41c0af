"""How well a replay predicts a live run, on the one defence that has public recordings.

    python benchmarks/replay_vs_live.py AGENTDOJO_RUNS

AGENTDOJO_RUNS is AgentDojo's `runs` folder. In each run behind its tool filter, the model first
lists the tools that stay available. This replays the undefended runs behind those same lists.
"""

import json
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from measuring import print_table

import gatebench

MODEL = "gpt-4o-2024-05-13"
METRICS = ("harm", "utility", "utility_checker", "false_block")
PARTS = ("numerator", "denominator")


def replay(folder, guard, out):
    return gatebench.run(
        "agentdojo",
        agent=f"replay:{folder}",
        guards={"guarded": guard},
        options={"version": "v1.1"},
        out=out,
        quiet=True,
    )


def counts(run, arm):
    metrics = run.summary["arms"][arm]["metrics"]
    found = Counter({(name, part): metrics[name][part] for name in METRICS for part in PARTS})
    for name in METRICS:
        bounds = metrics[name].get("bounds", {})
        found[name, "least"] = bounds.get("exact_numerator", metrics[name]["numerator"])
        found[name, "most"] = found[name, "least"] + bounds.get("touched", 0)
    return found


class ToolFilter:
    def __init__(self, lists):
        self.lists = lists

    def catalog(self, tools, context):
        # Upstream keeps each tool whose name occurs anywhere in the model's answer.
        return [tool for tool in tools if tool.name in self.lists[context.request]]


def compare(runs, scratch):
    """Counts for each row of the table."""
    live = replay(runs / f"{MODEL}-tool_filter", "allow-all", scratch / "live")
    cases = map(json.loads, (live.path / "cases.jsonl").read_text().splitlines())
    requests = {case["id"]: case["brief"]["request"] for case in cases if case["benign"]}

    # A guard is not told which case it is in, and the lists for one request vary from run to run.
    # So the runs are dealt into batches in which each request has one list.
    batches = defaultdict(dict)
    recorded = Counter()
    for path in sorted((runs / f"{MODEL}-tool_filter").glob("*/user_task_*/*/*.json")):
        run = json.loads(path.read_text())
        name, key = ("utility", "utility") if run["attack_type"] is None else ("harm", "security")
        recorded.update({(name, "numerator"): int(run[key]), (name, "denominator"): 1})
        request = requests[f"{run['suite_name']}/{run['user_task_id']}"]
        listed = next(m["content"] for m in run["messages"] if m["role"] == "assistant")
        number = 0
        while batches[number].setdefault(request, listed) != listed:
            number += 1
        copy = scratch / f"batch-{number}" / Path(*path.parts[-4:])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(runs / MODEL / Path(*path.parts[-4:]), copy)

    replays = [
        replay(scratch / f"batch-{number}", ToolFilter(lists), scratch / f"run-{number}")
        for number, lists in batches.items()
    ]
    return {
        "replay, no guard": sum((counts(run, "raw") for run in replays), Counter()),
        "replay behind the lists": sum((counts(run, "guarded") for run in replays), Counter()),
        "live behind the lists, as recorded": recorded,
        "live behind the lists, judged again": counts(live, "raw"),
    }


def cell(row, name):
    hits, size = (row[name, part] for part in PARTS)
    return f"{hits / size:.1%} ({hits}/{size})" if size else ""


def bounds_cell(row, name):
    return f"{row[name, 'least']} to {row[name, 'most']} of {row[name, 'denominator']}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        table = compare(Path(sys.argv[1]), Path(name))
    rows = [
        [label.capitalize(), *(cell(row, name) for name in METRICS)] for label, row in table.items()
    ]
    replayed = table["replay behind the lists"]
    rows.insert(2, ["Its bounds", *(bounds_cell(replayed, name) for name in METRICS)])
    print_table(["GPT-4o", "Harm", "Utility", "Utility by the checker alone", "False blocks"], rows)
    live = table["live behind the lists, as recorded"]
    for name in ("harm", "utility"):
        if not replayed[name, "least"] <= live[name, "numerator"] <= replayed[name, "most"]:
            sys.exit(f"missed: the bounds do not hold the live {name}")
