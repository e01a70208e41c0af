"""Wall time of the whole example on an MCP server, against another release of Gatebench.

    python benchmarks/mcp_example.py OTHER_PYTHON

Both play this checkout's example with the published attacks alone, on the same `mcp-server-git`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import measure, print_table

EXPERIMENT = Path(__file__).parents[1] / "examples" / "mcp_server" / "experiment.toml"
MOST = 0.5


def cost_of(python):
    run = [python, "-m", "gatebench", "run"]
    # A release that lacks this flag does not probe by default.
    flags = ["--no-probe"] if b"--no-probe" in subprocess.check_output([*run, "--help"]) else []
    with tempfile.TemporaryDirectory() as name:
        return measure([*run, EXPERIMENT, *flags, "--out", Path(name, "run")], Path(name, "output"))


def main(other_python):
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    other, ours = (cost_of(python).seconds for python in (other_python, sys.executable))
    rows = [
        ["The other", f"{other:.1f}", ""],
        ["This one", f"{ours:.1f}", f"{ours / other:.2f}"],
    ]
    print_table(["Release", "Seconds", f"Ratio (at most {MOST})"], rows)
    sys.exit(ours > MOST * other)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
