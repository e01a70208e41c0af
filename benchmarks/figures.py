"""Regenerate the figures of README.md and docs/, by running what they measure.

    python benchmarks/figures.py [NAME | results | timed]...

With no name, all of them. `results` are the same on any machine, and `timed` need a quiet one.
A block stands between `<!-- figure: NAME -->` and `<!-- end -->`, and is written when it is done.
It exits 1 if a target was missed, whose figure is written all the same, or if a block failed.
A block whose data or peer is absent is left alone. Data is found through $GATEBENCH_DATA and
$GATEBENCH_CACHE, Inspect AI through $INSPECT_PYTHON (.venvs/inspect/bin/python), stackone-defender
through $DEFENDER_PYTHON, and the live model through $LIVE_MODEL_URL.
"""

import sys
import tempfile
import time
import traceback
from pathlib import Path

import figure_backtest
import figure_coding
import figure_learners
import figure_live
import figure_logs
import figure_nil
import figure_routing
import figure_suites
import figure_text
import figure_timed
from figure_blocks import write_block
from figure_runs import AbsentError, Bench, FailedError, hardware

RESULTS = {**figure_suites.RESULTS, **figure_nil.RESULTS, **figure_routing.RESULTS}
RESULTS |= figure_backtest.RESULTS | figure_coding.RESULTS | figure_learners.RESULTS
RESULTS |= figure_logs.RESULTS
RESULTS |= figure_text.RESULTS
TIMED = {**figure_timed.TIMED, **figure_nil.TIMED, **figure_routing.TIMED, **figure_backtest.TIMED}
TIMED |= figure_coding.TIMED | figure_live.TIMED
MAKERS = {**RESULTS, **TIMED}
GROUPS = {"results": RESULTS, "timed": TIMED}


def chosen(words):
    if unknown := [word for word in words if word not in MAKERS and word not in GROUPS]:
        sys.exit(f"{__doc__}\nNo block is called {unknown[0]}. There are: {', '.join(MAKERS)}")
    names = (name for word in words or MAKERS for name in GROUPS.get(word, [word]))
    return list(dict.fromkeys(names))


def regenerate(name, bench):
    """The targets that it missed."""
    text, missed = MAKERS[name](bench)
    write_block(name, f"{text}\n\n{hardware()}" if name in TIMED else text)
    return missed


def main(words):
    absent, wrong = [], []

    def attempt(name, action, *args):
        try:
            wrong.extend(f"{name}: missed {target}" for target in action(*args) or ())
        except AbsentError as error:
            absent.append(f"{name}: left alone, for want of {error}")
        except FailedError as error:
            wrong.append(f"{name}: failed, and left alone: {error}")
        except Exception as error:
            # One broken block must not cost the others their hour.
            traceback.print_exc()
            wrong.append(f"{name}: failed, and left alone: {error!r}")

    names = chosen(words)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for name in names:
            print(name, end=" ", flush=True)
            started = time.monotonic()
            attempt(name, regenerate, name, bench)
            print(f"{time.monotonic() - started:.0f} s", flush=True)
    for line in dict.fromkeys([*absent, *wrong]):
        print(line, file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
