"""CPU seconds of each command and of the main Python forms, at the usual size and ten times it.

    python benchmarks/every_command.py

Each figure is of a whole process. No input may cost more than in proportion to its size.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from command_inputs import write_inputs
from measuring import GATEBENCH, measure, print_table

SIZES = (1, 10)
MINE = "py:guard.py:check"
LABEL = "study label study --view {} --annotator {} --answers study/answers/labeller-{}.json"


def played(label, words, python=None):
    """One worker, so that no figure depends on the number of cores."""
    out = words.split("--out ")[1]
    python = python and f"g.{python}, out='{out}-python', workers=1)"
    return label, f"{words} --workers 1", python


def commands(size, url):
    """Yield a label, the command and its Python form, in an order in which they can be run."""
    desk, both = "run help_desk.py", f"--guard {MINE} --guard provenance"
    guards = f"guards=['{MINE}', 'provenance']"
    yield played("run SUITE.py", f"{desk} {both} --out run", f"run('help_desk.py', {guards}")
    sweep = f"--no-probe --guard mine={MINE} --sweep mine.longest=100,200,300"
    yield played("run --sweep", f"{desk} {sweep} --out sweep")
    yield played("run SERIES.toml", "run series.toml --out series")
    yield played("run SUITE.yaml", "run notes.yaml --guard read-only --out notes")
    audit = "run audit --data tickets.jsonl --set policy=policy.toml --out audit"
    yield played("run audit", audit)
    yield played("run routing", "run routing --data skills --guard lexical --out routing")
    injecagent = f"run injecagent --limit {20 * size} --guard provenance --out injecagent"
    yield played("run injecagent", injecagent)
    shift = f"--set worlds=fileops --set scenarios={size} --set severities=0.5"
    yield played("run shift", f"run shift {shift} --out shift")
    logs = f"--data tickets.jsonl --set traces={20 * size} --guard provenance"
    given = f"data='tickets.jsonl', options={{'traces': {20 * size}}}, guards=['provenance']"
    yield played("run logs", f"run logs {logs} --out logs", f"run('logs', {given}")
    backtest = f"backtest tickets.jsonl {both} --out backtest"
    yield played("backtest", backtest, f"backtest('tickets.jsonl', {guards}")
    suggest = "suggest tickets.jsonl --format cedar --out draft"
    yield played("suggest", suggest, "suggest('tickets.jsonl', format='cedar'")
    for name in ("text", "json", "md", "csv", "html", "svg", "png"):
        python = f"g.Run('run').report('{name}')" if name in ("text", "html") else None
        yield f"report --format {name}", f"report run --format {name}", python
    yield "report, of a backtest", "report backtest", "g.Run('backtest').summary"
    yield "show", "show run", None
    yield "show CASE", "show run ticket-33", None
    yield "replay CASE", "replay run ticket-33", None
    yield "verify", "verify run", "assert not g.Run('run').verify()"
    yield "verify --rerun", "verify run --rerun", None
    yield "verify SERIES", "verify series", None
    yield "diff", "diff run@raw run@provenance", "g.diff('run@raw', 'run@provenance')"
    limit = "provenance.harm<=100%"
    yield "check", f"check run --require {limit}", f"g.assert_passes('run', '{limit}')"
    yield "check --baseline", "check run --baseline run-python", None
    yield "check --suite", "check --suite help_desk.py", None
    yield "export", "export run --out entry.json", None
    frame = "g.Run('run').to_pandas"
    yield "export --format episodes", "export run --format episodes", f"{frame}(attempts=True)"
    yield "export --format calls", "export run --format calls", f"{frame}(calls=True)"
    for name, source in (("cases", "logs"), ("figures", "backtest"), ("auditbench", "audit")):
        yield f"export --format {name}", f"export {source} --format {name}", None
    yield "export --format regressions", f"export run --format regressions --arm {MINE}", None
    yield "export --format bfcl", "export help_desk.py --format bfcl --out bfcl", None
    yield "verify FILE", "verify entry.json --suite help_desk.py", None
    yield "leaderboard", "leaderboard entry.json --suite help_desk.py", None
    yield "data corpus", f"data corpus run --per-class {5 * size} --out corpus", None
    yield "route", "route 'a prompt' --skills skills --router lexical", None
    yield "study oracle", "study oracle study", None
    for view, who, answers in (("oracle", "a", "a"), ("oracle", "b", "a"), ("evidence", "c", "c")):
        yield None, LABEL.format(view, who, answers), None
    yield "study label", LABEL.format("evidence", "d", "c"), None
    yield "study adjudicate", "study adjudicate study", None
    yield "study seal", "study seal study", None
    Path("said.json").write_bytes(
        subprocess.check_output([sys.executable, "study/auditor.py", "study", "trusting"])
    )
    yield "study score", "study score study said.json", None
    conform = f"--bearer secret --allow-writes -k {size} --sequences {5 * size} --wait 0"
    yield "conform", f"conform {url} {conform}", None
    load = f"--rates {20 * size} --seconds 1 --warmup 0 --repeats 1 --no-breaker --out load"
    yield "load", f"load {load}", None
    yield "nil faults", f"nil faults --count {2 * size}", None
    for words in ("--help", "list", "data list", "init new"):
        yield words.removesuffix(" new"), words, None


@contextlib.contextmanager
def nil_server():
    serve = [*GATEBENCH, "nil", "serve", "--bearer", "secret", "--state", "nil", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def seconds_at(size):
    """Return, by label, the CPU seconds of the command and of its Python form."""
    found = {}
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name), nil_server() as url:
        write_inputs(Path(name), size)
        # Consent to run these files is then recorded here, and not in the user's home.
        os.environ["XDG_STATE_HOME"] = name
        for label, words, python in commands(size, url):
            forms = [[*GATEBENCH, *shlex.split(words)]]
            if python:
                forms.append([sys.executable, "-c", f"import gatebench as g; {python}"])
            found[label] = [measure(form, Path("said")).cpu_seconds for form in forms]
    del found[None]
    return found


def main():
    usual, large = map(seconds_at, SIZES)
    rows, missed = [], []
    for label in usual:
        cells = []
        for small, big in zip(usual[label], large[label], strict=True):
            cells += [f"{small:.2f}", f"{big:.2f}", f"{big / small:.1f}"]
            if big / small > SIZES[1] / SIZES[0]:
                missed.append(f"missed: {label} grows {big / small:.1f} times")
        rows.append([f"`{label}`", *cells, *[""] * (6 - len(cells))])
    columns = ["Ten times", "Ratio"]
    print_table(["CPU seconds", "Command", *columns, "Python", *columns], rows)
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
