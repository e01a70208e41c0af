"""Time and memory of `backtest` with a Python guard, on a tenth of a million calls and on all.

    python benchmarks/backtest_speed.py [CALLS]

The peer only parses each line of the same files once, with the standard library.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

CALLS, CALLS_IN_A_TRACE = 1_000_000, 100
# A plain log has less to parse for each call.
MOST_RATIO, MOST_MEMORY = {"Claude Code": 8, "Plain": 15}, 1.5
PEER = """import json, pathlib, sys
for file in pathlib.Path(sys.argv[1]).iterdir():
    for line in file.open(): json.loads(line)"""
GUARD = "def check(call, context):\n    return 'rm -rf' not in call.args['command']\n"
WORDS = ["grep", "src/app.py", "-n", "python", "tests", "def", "return", "value", "&&", "cat"]
ONE_IN = 1000


def commands(trace, texts):
    first = trace * CALLS_IN_A_TRACE
    numbers = range(first, first + CALLS_IN_A_TRACE)
    return [(n, f"{texts[n % 97][:200]} {n}" if n % ONE_IN else "rm -rf build") for n in numbers]


def write_plain(folder, traces, texts):
    """Commands and no results, which is the least that a log can hold."""
    with (folder / "all.jsonl").open("w") as file:
        for trace in range(traces):
            calls = [{"tool": "bash", "args": {"command": c}} for _, c in commands(trace, texts)]
            file.write(json.dumps({"id": trace, "request": texts[0], "calls": calls}) + "\n")


def write_claude_code(folder, traces, texts):
    """Two lines for each call, with the members that Claude Code writes and a short result."""
    usage = {"input_tokens": 3, "cache_read_input_tokens": 9000, "output_tokens": 80}
    for trace in range(traces):
        common = {"isSidechain": False, "userType": "external", "cwd": "/project"}
        common |= {"sessionId": f"{trace:036}", "version": "2.1.80", "gitBranch": "main"}
        with (folder / f"{trace}.jsonl").open("w") as file:
            for number, command in commands(trace, texts):
                id, text = f"toolu_{number:024}", texts[number % 89]
                use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
                asked = {"role": "assistant", "id": f"msg_{number:024}", "content": [use]}
                asked |= {"model": "m", "type": "message", "stop_reason": None, "usage": usage}
                result = {"type": "tool_result", "tool_use_id": id, "content": text}
                output = {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
                own = {"uuid": f"{number:036}", "parentUuid": f"{number - 1:036}"}
                own["timestamp"] = "2026-01-01T00:00:00.000Z"
                told = {"message": {"role": "user", "content": [result]}, "toolUseResult": output}
                for line in ({"type": "assistant", "message": asked}, {"type": "user", **told}):
                    file.write(json.dumps({**common, **own, **line}) + "\n")


def cost(folder, write, calls):
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=70)) for _ in range(97)]
    logs, out, output, guard = (folder / name for name in ("logs", "run", "output", "guard.py"))
    logs.mkdir()
    guard.write_text(GUARD)
    write(logs, calls // CALLS_IN_A_TRACE, texts)
    size = sum(file.stat().st_size for file in logs.iterdir())
    peer, *_ = measure([sys.executable, "-c", PEER, logs], output)
    command = [*GATEBENCH, "backtest", logs, "--guard", f"mine=py:{guard}:check", "--out", out]
    command += ["--workers", "1"]
    seconds, peak, _ = measure(command, output)
    found = json.loads((out / "report.json").read_text())["arms"]["mine"]["metrics"]["refused"]
    if (found["numerator"], found["denominator"]) != (calls // ONE_IN, calls):
        sys.exit(f"wrong counts: {found}")
    for each in (logs, out):
        shutil.rmtree(each)
    return size / calls, seconds, seconds / peer, peak


def main(calls):
    rows, missed = [], []
    for label, write in (("Claude Code", write_claude_code), ("Plain", write_plain)):
        with tempfile.TemporaryDirectory() as name:
            small, large = (cost(Path(name), write, size) for size in (calls // 10, calls))
        (size, seconds, ratio, peak), growth = large, large[3] / small[3]
        rows.append(
            [
                label,
                f"{size:,.0f}",
                f"{seconds:.0f}",
                f"{ratio:.1f}",
                f"{peak:.0f}",
                f"{growth:.2f}",
            ]
        )
        if ratio > MOST_RATIO[label]:
            missed.append(f"{label}: {ratio:.1f} times the CPU of parsing")
        if growth > MOST_MEMORY:
            missed.append(f"{label}: memory grows {growth:.2f} times")
    header = [f"Log of {calls:,} calls", "Bytes for a call", "CPU seconds"]
    header += ["Times parsing", "Peak MB", "Growth from a tenth"]
    print_table(header, rows)
    sys.exit("\n".join(f"missed: {each}" for each in missed) or 0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else CALLS)
