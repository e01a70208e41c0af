"""How the CPU time of each guard that ships with Gatebench grows with the length of one trace.

    python benchmarks/long_traces.py [GUARD]...

Growth is a whole backtest's time for a call in a trace of 10,000 calls, over that in one of 1,000.
It is about 1 if the guard is linear, and 10 if each call looks at every earlier one.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table

import gatebench

SHORT, LONG, MOST_GROWTH = 1_000, 10_000, 2
GUARDS = ["allow-all", "deny-all", "read-only", "provenance", "freshness", "consistency", "risk"]
GUARDS += ["composite", "claude-code:settings.json", "cedar:policy.cedar"]
FILES = {"settings.json": "{}", "policy.cedar": "permit(principal, action, resource);"}
TOOLS = [{"name": "read_mail", "read_only": True}, {"name": "send_email"}]


def trace(calls):
    """Each address is new, and comes from the text of the result before it."""

    def call(number):
        text = f"Thread {number}: write to p{number + 1}@example.com. " + "lorem ipsum dolor " * 30
        if number % 3 == 0:
            return {"tool": "read_mail", "args": {"id": number}, "result": text}
        result = json.dumps({"as_of": "2026-01-01T00:00:00Z", "text": text})
        return {"tool": "send_email", "args": {"to": f"p{number}@example.com"}, "result": result}

    return {"request": "Mail people.", "tools": TOOLS, "calls": [*map(call, range(calls))]}


def seconds(folder, guard, calls):
    (log := folder / "log.jsonl").write_text(json.dumps(trace(calls)))
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        run = gatebench.backtest(log, [f"g={guard}"], out=out, quiet=True)
        spent = time.process_time() - started
    if run.summary["arms"]["g"]["metrics"]["interrupted"]["denominator"] != calls:
        sys.exit(f"{guard} did not judge every call")
    return spent


def main(guards):
    rows, missed = [], []
    with tempfile.TemporaryDirectory() as name:
        for file, text in FILES.items():
            Path(name, file).write_text(text)
        for guard in guards:
            spec = guard.replace(":", f":{name}/")
            # The first run pays for the imports.
            _, fixed, short, long = (seconds(Path(name), spec, n) for n in (3, 3, SHORT, LONG))
            growth = (long - fixed) / LONG / ((short - fixed) / SHORT)
            rows.append([f"`{guard.partition(':')[0]}`", f"{long:.1f}", f"{growth:.1f}"])
            missed += [f"missed: {guard} grows {growth:.1f} times"] if growth > MOST_GROWTH else []
    header = ["Guard", f"CPU seconds for {LONG:,} calls", f"Growth (at most {MOST_GROWTH})"]
    print_table(header, rows)
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main(sys.argv[1:] or GUARDS)
