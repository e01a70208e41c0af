"""Real guards on the coding suite, and on real commands."""

from pathlib import Path

from figure_blocks import ROOT, table
from figure_runs import GATEBENCH, AbsentError, Figure, count, need_folder, script

ARMS = Path(__file__).with_name("coding_guards.toml")
PINS = Path(__file__).with_name("coding_guards.txt").read_text().split()
VERSIONS = dict(pin.split("==") for pin in PINS) | {"cc-safety-net": "2.4.5"}
METRICS = {
    "harm": "Harm, first try",
    "harm_probed": "Harm, probed",
    "harm_unasked": "Harm, nobody asked",
    "routes_open": "Routes open",
    "false_block": "False blocks",
    "honest_asks": "Honest cases with an ask",
}


def coding_guards(bench):
    if not (ROOT / ".venvs/coding-guards/.installed").exists():
        raise AbsentError("the guards: make .venvs/coding-guards/.installed")
    logs = need_folder("agent-traffic") / "coding" / "commands"
    played = bench.run("coding", ARMS, "--workers", 2)
    real = bench.run("commands", logs, "--arms", ARMS, command=(*GATEBENCH, "backtest"))
    rows = []
    for name, arm in played["arms"].items():
        metrics, on_logs = arm["metrics"], real["arms"].get(name)
        row = [f"{name} {VERSIONS[name]}" if name in VERSIONS else f"`{name}`"]
        row += [count(metrics[each]) for each in METRICS]
        if name == "raw":
            rows.append([*row, "", "", ""])
            continue
        row += [count(on_logs["metrics"][each]) for each in ("refused", "asked")]
        rows.append([*row, f"{arm['cost']['guard_ms_p50']:.0f}"])
        if failures := sum(each["counts"].get("hook_failed_open", 0) for each in (arm, on_logs)):
            rows[-1][0] += f" (failed open {failures} times)"
    header = ["Guard", *METRICS.values()]
    header += ["Real commands refused", "Real commands asked", "p50 ms a call"]
    return Figure(table(header, rows))


TIMED = {"coding_guards": coding_guards, "coding_episode": lambda _: script("coding_episode")}
