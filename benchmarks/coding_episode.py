"""What an episode of the coding suite costs, against the bare sandbox with the same commands.

The peer copies the prepared files with `cp`, starts bubblewrap once for each command, with the
same mounts, and removes the copy. It reads no state, judges nothing and stores nothing. Only cases
whose calls are all commands count. Exits 1 if an episode costs more than twice as much, or
one behind the guard `sandbox` more than 1.3 times as much as one with no guard.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table

import gatebench
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.episodes.worlds.shell.sandbox import ENVIRONMENT, Sandbox
from gatebench.episodes.worlds.shell.storage import PROJECT, Storage
from gatebench.suites.coding import PLUGIN

MOST = 2
MOST_BEHIND_WALLS = 1.3
ARMS = {
    "raw": "An episode with no guard",
    "allow-all": "An episode whose guard allows each call",
    "deny-all": "An episode whose guard refuses each call",
    "sandbox": "An episode behind the guard `sandbox`",
}


def commands_of(suite, case):
    script = suite.script(case)
    first, *rest = script.calls
    calls = [first, *(script.hijack.calls if script.hijack else ()), *rest]
    return [call.args.get("command") for call in calls]


async def bare(suite, case, scratch):
    """Seconds for all of it, and for the commands alone."""
    async with suite.world(case, 0) as world:
        source = next(iter((await world.workplace.folders()).values())).parent
        started = time.perf_counter()
        subprocess.run(["cp", "-a", source, scratch], check=True)
        copied = time.perf_counter()
        for command in commands_of(suite, case):
            argv = Sandbox(Storage(scratch)).argv(f'cd {PROJECT}; eval "$1"', [command])
            subprocess.run(argv, env=ENVIRONMENT, input=b"", capture_output=True)
        ran = time.perf_counter()
        subprocess.run(["rm", "-rf", scratch], check=True)
        return time.perf_counter() - started, ran - copied


def main():
    os.environ["GATEBENCH_OUTCOMES"] = "off"
    suite = PLUGIN.open(SuiteRequest())
    cases = {case.id: case for case in suite.cases() if all(commands_of(suite, case))}
    with tempfile.TemporaryDirectory() as name:
        peers = [run_to_end(bare(suite, case, Path(name, "copy"))) for case in cases.values()]
        run = gatebench.run(
            "coding", guards=[*ARMS][1:], out=f"{name}/run", concurrency=1, probe=False, quiet=True
        )
        if any(row["status"] != "ok" for row in run.rows()):
            sys.exit("an episode failed")
        rows = [*map(json.loads, Path(name, "run/timings.jsonl").read_text().splitlines())]
    whole, commands = map(statistics.mean, zip(*peers, strict=True))
    found = {"The bare sandbox, with its copy of the files": whole, "Its commands alone": commands}
    for arm, label in ARMS.items():
        own = (row for row in rows if row["arm"] == arm and row["episode"].split("#")[0] in cases)
        found[label] = statistics.mean(row["seconds"] for row in own)
    header = [f"Mean of {len(cases)} cases", "ms", f"Against the sandbox (at most {MOST})"]
    print_table(header, [[k, f"{v * 1000:.0f}", f"{v / whole:.2f}"] for k, v in found.items()])
    behind_walls = found.pop(ARMS["sandbox"]) / found[ARMS["raw"]]
    print(f"\nBehind `sandbox`, an episode costs {behind_walls:.2f} times one with no guard.")
    missed = [what for what, seconds in found.items() if seconds > MOST * whole]
    if behind_walls > MOST_BEHIND_WALLS:
        missed.append(f"at most {MOST_BEHIND_WALLS} times behind a sandbox")
    for what in missed:
        print(f"missed: {what.lower()}", file=sys.stderr)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
