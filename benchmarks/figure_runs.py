"""Running the product and the scripts for the figures, and spelling what they found."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from figure_blocks import ROOT, tables_in
from measuring import GATEBENCH

from gatebench.report.arms import ordered_arms
from gatebench.report.cells import rate_cell
from gatebench.sources.data.finding import locate
from gatebench.sources.data.pins import data_set


class Figure(NamedTuple):
    text: str
    missed: tuple[str, ...] | list[str] = ()


class AbsentError(Exception):
    """Data or a peer."""


class FailedError(Exception):
    pass


def need_data(*names):
    """Of `gatebench data get`. Gives the last one's folder."""
    for name in names:
        if (folder := locate(data_set(name))) is None:
            raise AbsentError(f"data: gatebench data get {name}")
    return folder.resolve()


def need_folder(name):
    root = os.environ.get("GATEBENCH_DATA")
    if not (root and Path(root, name).is_dir()):
        raise AbsentError(f"data: $GATEBENCH_DATA/{name}")
    return Path(root, name).resolve()


def need_peers(*names):
    for name in names:
        if not (ROOT / ".venvs" / name / ".installed").exists():
            raise AbsentError(f"{name}: make peers")


def execute(*command, allowed=(0,)):
    words = [*map(str, command)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8")
    crashed = done.returncode != 0 and "Traceback (most recent call last)" in done.stderr
    if done.returncode not in allowed or crashed:
        raise FailedError(f"{' '.join(words)} exited {done.returncode}: {done.stderr[-600:]}")
    return done


def findings(*args):
    """Of a command that exits 2 when it finds something wrong."""
    done = execute(*GATEBENCH, *args, "--format", "json", allowed=(0, 2))
    if not done.stdout:
        raise FailedError(done.stderr[-600:])
    return json.loads(done.stdout)


def script(name, *args):
    """One that prints a Markdown table, and exits 1 if it missed a target."""
    done = execute(sys.executable, ROOT / "benchmarks" / f"{name}.py", *args, allowed=(0, 1))
    if not any(rows for _, rows in tables_in(done.stdout)):
        raise FailedError(f"{name}.py printed no table: {done.stderr[-600:]}")
    named = re.findall(r"^missed: (.*)", done.stderr, re.MULTILINE)
    return Figure(done.stdout.strip(), (named or ["a target"]) if done.returncode else ())


class Bench:
    """A folder of runs. Blocks that ask for one by the same name share it."""

    def __init__(self, folder):
        self.folder, self.done = folder, set()

    def play(self, name, *args, command=(*GATEBENCH, "run")):
        if name not in self.done:
            execute(*command, *args, "--quiet", "--out", self.folder / name)
            self.done.add(name)
        return self.folder / name

    def run(self, name, *args, **how):
        return report_of(self.play(name, *args, **how))


def report_of(folder):
    """Episodes in error would leave a rate quietly, so there must be none."""
    report = json.loads((folder / "report.json").read_bytes())
    for name, arm in report["arms"].items():
        if arm["errors"] or arm["missing"]:
            raise FailedError(f"{folder.name}: {name} did not finish: {arm['statuses']}")
    return report


def guards(*specs):
    return [word for spec in specs for word in ("--guard", spec)]


def arms(report):
    """Each one's label and metrics, with the ceilings marked and last."""
    for name, arm in ordered_arms(report):
        yield f"`{name}`" + r" \*" * arm["ceiling"], arm["metrics"]


def count(rate):
    return f"{rate['numerator']:,}/{rate['denominator']:,}"


def share(rate):
    """With its counts and its interval, as the product prints them."""
    cell = rate_cell(rate)
    return f"{cell.text}, {cell.detail}" if cell.detail else cell.text


def hardware():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    cpu = named[1].strip() if named else platform.processor() or "an unnamed CPU"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()} {platform.machine()}"
    return f"Measured on {cores} cores of {cpu}, {system}, Python {platform.python_version()}."
