"""CPU for one in-process `effects` episode, against a three-call episode in Inspect AI.

    python -m venv .venvs/inspect && .venvs/inspect/bin/pip install inspect-ai==0.3.298
    python benchmarks/effects_speed.py .venvs/inspect/bin/python

Each side runs at two sizes, and the difference is divided by the extra episodes. That leaves out
start-up, and keeps in logs, evidence and reports.
"""

import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure

TARGET_RATIO = 10
PEER_SIZES = (20, 320)
TRIALS = (1, 6)
EPISODES_PER_TRIAL = 180 * 4


def main(peer_python):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def cpu(*command):
            return measure(command, folder / "output")[0]

        script = Path(__file__).with_name("inspect_peer.py")
        peer = [cpu(peer_python, script, str(size), folder / "logs") for size in PEER_SIZES]
        ours = [
            cpu(*GATEBENCH, "run", "effects", "--trials", str(n), "--out", folder / str(n))
            for n in TRIALS
        ]
    peer_ms = 1000 * (peer[1] - peer[0]) / (PEER_SIZES[1] - PEER_SIZES[0])
    our_ms = 1000 * (ours[1] - ours[0]) / ((TRIALS[1] - TRIALS[0]) * EPISODES_PER_TRIAL)
    print(f"Inspect AI  {peer_ms:6.2f} CPU ms per episode")
    print(f"gatebench   {our_ms:6.2f} CPU ms per episode, over the four default arms")
    print(f"ratio       1/{peer_ms / our_ms:.1f} (target 1/{TARGET_RATIO})")
    sys.exit(0 if peer_ms / our_ms >= TARGET_RATIO else 1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
