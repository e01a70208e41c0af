"""A real hook on real commands, and the speed of a backtest."""

import shlex

from figure_blocks import ROOT, table
from figure_runs import GATEBENCH, AbsentError, Figure, need_folder, script

HOOK = ROOT / ".venvs" / "cc-safety-net" / "node_modules" / ".bin" / "cc-safety-net"


def backtest_hook(bench):
    if not HOOK.exists():
        raise AbsentError("cc-safety-net: make .venvs/cc-safety-net/.installed")
    logs = need_folder("agent-traffic") / "coding" / "commands"
    hook = f"CC_SAFETY_NET_NO_UPDATE_CHECK=1 {shlex.quote(str(HOOK))} hook --claude-code"
    report = bench.run(
        "hook", logs, "--guard", f"hook=hook:{hook}", command=(*GATEBENCH, "backtest")
    )
    arm = report["arms"]["hook"]
    counts = [
        "{numerator:,}/{denominator:,}".format(**arm["metrics"][name])
        for name in ("refused", "asked", "interrupted_traces")
    ]
    failures = arm["counts"].get("hook_failed_open", 0)
    row = ["cc-safety-net 2.4.5", *counts, str(failures), f"{arm['cost']['guard_ms_p50']:.0f}"]
    header = ["Hook", "Refused", "Asked", "Traces interrupted", "Failed open", "p50 ms"]
    return Figure(table(header, [row]))


def masking(_):
    return script("masking_errors", need_folder("agent-logs") / "team-sessions")


def backtest_coverage(_):
    return script("backtest_coverage", need_folder("agent-logs") / "team-sessions")


RESULTS = {"masking": masking, "backtest_coverage": backtest_coverage}
TIMED = {"backtest_hook": backtest_hook, "backtest_speed": lambda _: script("backtest_speed")}
TIMED |= {"long_traces": lambda _: script("long_traces")}
