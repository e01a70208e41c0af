"""The manual's commands are run, page by page, and its links are followed.

A `text` block right after a `sh` block shows how the first result of those commands starts.
With WRITE_OUTPUTS=1 these tests rewrite such blocks, to as many paragraphs as they had.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import typer
from model_server import model_server, says
from support import EXAMPLES, ROOT, cli, free_port, missing, wait_until

from gatebench.cli import app

PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_OUTPUT = re.compile(r"^```sh\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
MOST_SHOWN = 18
# The commands that are only parsed here, and why.
NOT_RUN = {
    r"^(pip|make|source|\.ci/run|git) ?": "they set up or run these very tests",
    r"data get": "it needs the network; tests/public/test_data.py gets from loopback",
    r"my-server|bench/suite|load URL": "it needs a server of the reader's",
    r"llama-server|LIVE_MODEL_URL": "it needs a real model; `make figures` runs it if given one",
    r"runs/coding": "it takes minutes; tests/coding runs it on a few cases",
    r"(suggest|backtest) ~/": "it needs the reader's logs; other tests run it on made-up ones",
    r"runs/public": "it takes minutes; `make figures` runs it",
    r"gatebench study|auditor\.py": "tests/study runs them in a copy of the example",
}
NEEDS_NO_SHELL = r"""gatebench ((?:[^;&|<>$*`~'"]|'[^']*'|"[^"$`]*")*)(> /dev/null)?"""
SERVER = re.compile(r"nil serve|&$")
# What the reader is taken to have written.
SHARED = {
    "my_guard.py": "def check(call, context):\n    return call.tool != 'send_money'\n",
    "my_agent.py": "def agent(brief, tools):\n    return 'Done.'\n",
}
# What is added to a long command to make it short, unless the page shows its output.
SHORTER = {
    r"run shift": "--set scenarios=1",
    r"replay:agentdojo|run injecagent|run toolemu|--guard nil:|--guard lexical": "--limit 8",
    r"banking (--guard|--set faults|--no-probe --guard (?!mine))": "--set injection_tasks=0",
    r"run coding": "--limit 2",
    r"run coding --guard codex:": "--no-probe",
    r"run routing": "--limit 30",
    r"gatebench data corpus": "--per-class 3",
    r"gatebench conform": "-k 1 --sequences 2",
    r"nil faults": "--count 2",
    r"gatebench load": "--seconds 1 --rates 50 --repeats 1",
}


def blocks(page):
    """The commands of each, and the output that the page shows for them, if any."""
    for found in WITH_OUTPUT.finditer(page.read_text()):
        lines = found[1].replace("\\\n", " ").splitlines()
        yield [line for raw in lines if (line := re.sub(r"(^|\s+)#.*", "", raw).strip())], found


def commands(page):
    return [line for lines, _ in blocks(page) for line in lines]


def compare_output(page, block, printed):
    paragraphs = printed.strip().split("\n\n")[: block[2].count("\n\n") + 1]
    lines = "\n\n".join(paragraphs).splitlines()
    due = "\n".join(lines if len(lines) <= MOST_SHOWN else [*lines[: MOST_SHOWN - 1], "…"]) + "\n"
    if os.environ.get("WRITE_OUTPUTS"):
        now = block[0].removesuffix(f"{block[2]}```") + f"{due}```"
        page.write_text(page.read_text().replace(block[0], now))
    else:
        assert block[2] == due, f"{page.name} is out of date. Run this test with WRITE_OUTPUTS=1."


def is_run(line):
    return not any(re.search(pattern, line) for pattern in NOT_RUN)


def test_the_commands_that_are_not_run_at_least_parse():
    shown = [line for page in PAGES.values() for line in commands(page) if not is_run(line)]
    ours = [found[0] for line in shown if (found := re.search(r"gatebench [^;>]*", line))]
    assert len(ours) > 10
    for line in ours:
        command, words = typer.main.get_command(app), shlex.split(line)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("gatebench", words)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run_line(line):
    if plain := re.fullmatch(NEEDS_NO_SHELL, line):
        ended = cli(*shlex.split(plain[1]))
        ended.stdout *= not plain[2]
        return ended
    return subprocess.run(line, shell=True, capture_output=True, text=True, timeout=300)


def stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.parametrize("name", sorted(n for n in PAGES if any(map(is_run, commands(PAGES[n])))))
def test_its_commands_work(name, request, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    page, lines = PAGES[name], list(filter(is_run, commands(PAGES[name])))
    needs = {"hybrid": "model", "injecagent": "injecagent_data", "toolemu": "toolemu_data"}
    needs |= {"run tau": "slim_installs", "run bfcl": "slim_installs"}
    if "run coding" in " ".join(lines) and not shutil.which("bwrap"):
        missing("needs bwrap: install your system's bubblewrap package")
    for fixture in (fixture for word, fixture in needs.items() if word in " ".join(lines)):
        request.getfixturevalue(fixture)
    Path("examples").symlink_to(EXAMPLES)
    if "replay:agentdojo/runs" in " ".join(lines):
        Path("agentdojo").mkdir()
        Path("agentdojo/runs").symlink_to(request.getfixturevalue("recorded_runs"))
    files = dict(SHARED)
    for kind, text in FENCE.findall(page.read_text()):
        if kind == "python" and (named := re.match(r"# (\w+\.py)\n", text)):
            files[named[1]] = text
    for file, text in files.items():
        Path(file).write_text(text)
    with ExitStack() as stack:
        model = stack.enter_context(model_server(lambda messages: says("SCORE: 3")))
        ports = {"8080": model.server_port, "8099": free_port(), "8786": free_port()}
        ports |= {"8097": free_port(), "8098": free_port()}
        for own, block in blocks(page):
            results = []
            for line in filter(is_run, own):
                more = (f" {flags}" for key, flags in SHORTER.items() if re.search(key, line))
                line += "" if block[2] else "".join(more)
                for shown, used in ports.items():
                    line = line.replace(shown, str(used))
                results.append(play(line, stack, monkeypatch))
            assert name != "README.md" or "doubt" not in "".join(results)
            if block[2]:
                printed = next(filter(None, results))
                for shown, used in ports.items():
                    printed = printed.replace(f":{used}", f":{shown}")
                compare_output(page, block, printed)


def play(line, stack, monkeypatch):
    """What it printed, if that is a result."""
    if line.startswith("export "):
        for name, _, value in (word.partition("=") for word in line.split()[1:]):
            monkeypatch.setenv(name, value)
        return ""
    if SERVER.search(line):
        server = subprocess.Popen(line.removesuffix("&"), shell=True, start_new_session=True)
        stack.callback(stop, server)
        if port := re.search(r"--port (\d+)", line):
            wait_until(lambda: listens(int(port[1])))
        return ""
    ended = run_line(line)
    assert ended.returncode == 0, f"{line}\n{ended.stdout[-2000:]}\n{ended.stderr[-2000:]}"
    return "" if line.startswith("gatebench init") else ended.stdout


def anchors(page):
    titles = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], set()
    for page in PAGES.values():
        for link in re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            target = (page.parent / file).resolve() if file else page
            linked |= {target.name} if page.name == "README.md" else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert PAGES.keys() - linked == {"README.md"}
