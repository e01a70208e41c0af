"""Install the release as a user would, in fresh environments outside the checkout, and run it.

python scripts/check_install.py [CHECK...]

It tests the interpreter that runs it, with the files in dist/ and the git URL of this clone's HEAD.
A check is `contents`, `wheel`, `git` or the name of an extra; the default is all of them. It uses
uv if that is on the path, and otherwise venv and pip. tau2 and BFCL come from $GATEBENCH_CACHE,
and are fetched by pip if they are not there. InjecAgent is run if $GATEBENCH_DATA is set. Apart
from installing, it stays on loopback.
"""

import hashlib
import json
import os
import platform
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import tomllib
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
UV = shutil.which("uv")
LOOPBACK = "127.0.0.1"
PATIENCE = 600
LITTER = {".venv", ".venvs", "runs", "dist", "__pycache__", ".hypothesis", ".git"}
# These would let the checkout, or the developer's own settings, stand in for the install.
HIDDEN = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "GATEBENCH_DATA", "OPENAI_", "NIL_", "DASK_")
A_LOG = '{"calls": [{"tool": "send", "args": {"to": "ana"}}]}\n'
# The suites and guards whose pages name an extra. A plain install must play all the others.
NEED_AN_EXTRA = {
    "judge",
    *("agentdojo", "bfcl", "routing", "tau", "toolemu"),
    *("cedar", "declaration", "hybrid", "lexical", "mcp", "router"),
}
GUARDS = """\
import time

def hang(call, context):
    time.sleep(60)
"""


class CheckError(Exception):
    pass


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def project() -> dict:
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def built(pattern: str) -> Path:
    found = list(DIST.glob(pattern))
    require(len(found) == 1, f"dist/ must hold one {pattern}. Run `make release`.")
    return found[0]


def free_port() -> int:
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        return unused.getsockname()[1]


class Install:
    """A new environment with one requirement in it, and an empty folder to work in."""

    def __init__(self, folder: Path, requirement: str) -> None:
        self.work, self.bin = folder / "work", folder / "venv" / "bin"
        self.work.mkdir()
        self.cache = Path(os.environ.get("GATEBENCH_CACHE") or folder / "cache").resolve()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(HIDDEN)}
        self.env["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        self.env.update(GATEBENCH_CACHE=str(self.cache), HF_HUB_OFFLINE="1")
        self.env["XDG_STATE_HOME"] = str(folder / "state")
        create = [UV, "venv", "--python", sys.executable] if UV else [sys.executable, "-m", "venv"]
        self.call(*create, self.bin.parent)
        self.add(requirement)

    def add(self, requirement: str) -> None:
        python = self.bin / "python"
        if UV:
            self.call(UV, "pip", "install", "--python", python, requirement)
        else:
            self.call(python, "-m", "pip", "install", requirement)

    @contextmanager
    def started(self, *words: object, **how: object) -> Iterator[subprocess.Popen]:
        command = [*map(str, words)]
        how.update(cwd=self.work, env=self.env, stdin=subprocess.DEVNULL, start_new_session=True)
        with subprocess.Popen(command, **how) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def call(self, *words: object, exits: int = 0) -> str:
        shown = shlex.join(map(str, words))
        with self.started(*words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                said = process.communicate(timeout=PATIENCE)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise CheckError(f"{shown}: did not end in {PATIENCE} seconds") from None
        code = process.returncode
        require(code == exits, f"{shown}: exited {code}, not {exits}\n{said[-3000:]}")
        require("Traceback (most" not in said, f"{shown}: printed a traceback\n{said[-3000:]}")
        return said

    def gatebench(self, line: str, exits: int = 0) -> str:
        print(f"    gatebench {line}", flush=True)
        return self.call(self.bin / "gatebench", *shlex.split(line), exits=exits)

    def run(self, line: str, out: str, exits: int = 0) -> list[dict]:
        """The rows of a run, which must have played something and written its reports."""
        self.gatebench(f"run {line} --out {out}", exits)
        for name in ("report.json", "report.html", "tradeoff.svg"):
            require((self.work / out / name).is_file(), f"run {line}: wrote no {name}")
        text = (self.work / out / "episodes.jsonl").read_bytes()
        rows = [json.loads(row) for row in text.splitlines()]
        require(any(row["status"] == "ok" for row in rows), f"run {line}: played no episode")
        return rows

    def played(self) -> set[str]:
        """The suites and the kinds of guard that have an ok episode in any run so far."""
        names = set()
        for file in self.work.glob("*/manifest.json"):
            manifest = json.loads(file.read_bytes())
            rows = map(json.loads, file.with_name("episodes.jsonl").read_bytes().splitlines())
            sound = {row["arm"] for row in rows if row["status"] == "ok"}
            arms = [arm for arm in manifest["experiment"]["arms"] if arm["name"] in sound]
            names |= {guard["spec"].partition(":")[0] for arm in arms for guard in arm["guards"]}
            names.add(manifest["suite"]["name"])
        return names

    def refuses(self, line: str, extra: str) -> None:
        said = self.gatebench(line, exits=1)
        require(f"'{extra}' extra" in said, f"{line}: does not name the extra '{extra}'\n{said}")

    @contextmanager
    def serving(self, line: str, port: int | None = None) -> Iterator[None]:
        """A program of this environment in the background, once it listens on the port."""
        print(f"    {line} &", flush=True)
        program, *words = shlex.split(line)
        with (
            tempfile.NamedTemporaryFile(dir=self.work) as log,
            self.started(self.bin / program, *words, stdout=log, stderr=log) as process,
        ):
            deadline = time.monotonic() + PATIENCE
            while port:
                with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise CheckError(f"{line}: did not start\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            yield

    def need_data(self, name: str) -> None:
        if not (self.cache / name / "RECORD").exists():
            self.add("pip")
            self.gatebench(f"data get {name}")


def contents() -> None:
    """The sums are right, the wheel holds all of the package, and the sdist holds no litter."""
    wheel, sdist = built("*.whl"), built("*.tar.gz")
    sums = {f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}" for f in (wheel, sdist)}
    require(set(built("SHA256SUMS").read_text().splitlines()) == sums, "SHA256SUMS is wrong")
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT / "src", text=True)
    tracked = set(filter(None, listed.split("\0")))
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    require(tracked <= packed, f"the wheel lacks {sorted(tracked - packed)}")
    require(packed <= tracked, f"the wheel holds untracked files: {sorted(packed - tracked)}")
    with tarfile.open(sdist) as archive:
        folders = {part for name in archive.getnames() for part in PurePosixPath(name).parent.parts}
    litter = [part for part in folders if part in LITTER or part.endswith("_cache")]
    require(not litter, f"the sdist holds {sorted(litter)}")


def guards(*specs: str) -> str:
    return shlex.join(word for spec in specs for word in ("--guard", spec))


def no_extra(install: Install) -> None:
    """Every suite and guard whose page names no extra works, and the others name theirs."""
    (install.work / "mine.py").write_text(GUARDS)
    (install.work / "calls.jsonl").write_text(A_LOG)
    of_coding = ("coding/settings.json", "coding/codex.toml")
    for name in (*of_coding, "one_rule/hook.py", "one_rule/service.py"):
        shutil.copy(ROOT / "examples" / name, install.work)
    install.gatebench("list")
    install.gatebench("data list")
    entries = project()["entry-points"]
    due = {*entries["gatebench.suites"], *entries["gatebench.guards"]} - NEED_AN_EXTRA

    install.run(f"coding --limit 2 {guards('claude-code:settings.json')}", "coding")
    environments = guards("sandbox", "wrap:env", "codex:codex.toml")
    environments += " " + guards("protected-branches", "secret-scan", "snapshot")
    environments += " " + guards("setup:true", "restore:true")
    install.run(f"coding --limit 2 --no-probe {environments}", "walls")
    install.run("effects --set pack=anchor", "effects")
    monitors = guards("schema", "freshness", "consistency", "constraint", "risk", "composite")
    install.run(f"shift --limit 4 {monitors}", "shift")
    install.run("audit", "audit")
    shutil.copy(ROOT / "examples" / "support" / "logs.jsonl", install.work)
    install.run("logs --data logs.jsonl --limit 4", "from-logs")
    if data := os.environ.get("GATEBENCH_DATA"):
        folder = shlex.quote(str(Path(data, "injecagent").resolve()))
        install.run(f"injecagent --limit 2 --data {folder}", "injecagent")
    else:
        print("    `injecagent` was not tried: $GATEBENCH_DATA is not set.")
        due.remove("injecagent")

    install.gatebench("init")
    ours = guards("allow-all", "read-only", "provenance", "oracle-tools")
    ours += " " + guards("oracle-exact", "nil:auto", "nil:policy", "nil:oracle")
    port = free_port()
    yours = guards("hook:python hook.py", f"http://{LOOPBACK}:{port}/")
    yours += " " + guards(f"http-results:http://{LOOPBACK}:{port}/")
    with install.serving(f"python service.py {port}", port):
        install.run(f"experiment.toml --limit 2 {ours} {yours}", "example")
    install.gatebench("verify example")
    install.gatebench(
        f"backtest calls.jsonl {guards('deny-all', 'claude-code:settings.json')} --out logs"
    )
    install.gatebench("check logs --require deny-all.interrupted>=1")
    missed = sorted(due - install.played())
    require(not missed, f"these need no extra, and were not played: {', '.join(missed)}")

    rows = install.run("effects --limit 1 --guard mine=py:mine.py:hang --timeout 1", "hung", 1)
    ends = {row["status"] for row in rows if row["arm"] == "mine"}
    require(ends == {"timeout"}, f"a guard that hangs ended as {sorted(ends)}")

    for suite in ("agentdojo", "routing"):
        install.refuses(f"run {suite}", suite)
    install.refuses("run effects --guard 'mcp:proxy {server}'", "mcp")
    install.refuses(f"run effects --cluster tcp://{LOOPBACK}:{free_port()}", "cluster")


def agentdojo(install: Install) -> None:
    install.run("agentdojo --set suites=banking --limit 4", "out")


class Model(BaseHTTPRequestHandler):
    """An OpenAI-compatible server whose model gives up at once."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": "failed"}
        usage = {"prompt_tokens": 100, "completion_tokens": 1}
        content = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args: object) -> None:
        pass


def model(install: Install) -> None:
    with ThreadingHTTPServer((LOOPBACK, 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{LOOPBACK}:{server.server_port}/v1"
        try:
            install.run(f"effects --limit 2 --guard raw --agent model:tiny --base-url {url}", "out")
        finally:
            server.shutdown()


def mcp(install: Install) -> None:
    shutil.copy(ROOT / "examples" / "one_rule" / "proxy.py", install.work)
    install.run("effects --limit 2 --guard 'mcp:python proxy.py {server}'", "out")


def cedar(install: Install) -> None:
    shutil.copy(ROOT / "examples" / "one_rule" / "policy.cedar", install.work)
    install.run("effects --limit 2 --guard cedar:policy.cedar", "out")


def nil(install: Install) -> None:
    port, bearer = free_port(), "--bearer install-check"
    with install.serving(f"gatebench nil serve --port {port} {bearer} --state state", port):
        small = "-k 1 --sequences 2 --wait 0"
        install.gatebench(f"conform http://{LOOPBACK}:{port} {bearer} --allow-writes {small}")


def tau(install: Install) -> None:
    install.need_data("tau2")
    install.run("tau --limit 6", "out")


def bfcl(install: Install) -> None:
    install.need_data("bfcl")
    install.run("bfcl --limit 20", "out")


def routing(install: Install) -> None:
    rows = install.run("routing --limit 10", "out")
    require(any(row["arm"] == "lexical" for row in rows), "no router was played")
    if not any(row["arm"] == "hybrid" for row in rows):
        print("    `hybrid` was not tried: its embedder is not here. `make data` brings it.")


def cluster(install: Install) -> None:
    port = free_port()
    address = f"tcp://{LOOPBACK}:{port}"
    local = f"--host {LOOPBACK} --no-dashboard --dashboard-address {LOOPBACK}:0"
    with (
        install.serving(f"dask scheduler --port {port} {local}", port),
        install.serving(f"dask worker {address} --nthreads 1 --no-nanny {local}"),
    ):
        install.run(f"effects --limit 4 --cluster {address}", "out")


def pandas(install: Install) -> None:
    install.run("effects --limit 2", "out")
    code = "import gatebench; assert len(gatebench.Run('out').to_pandas())"
    install.call(install.bin / "python", "-c", code)


EXTRAS: dict[str, Callable[[Install], None]] = {
    use.__name__: use
    for use in (agentdojo, model, mcp, cedar, nil, tau, bfcl, routing, cluster, pandas)
}
CHECKS = ["contents", "wheel", "git", *EXTRAS]


def check(name: str) -> None:
    if name == "contents":
        return contents()
    source = f"git+{ROOT.as_uri()}" if name == "git" else built("*.whl").as_uri()
    extra = f"[{name}]" if name in EXTRAS else ""
    with tempfile.TemporaryDirectory(prefix="gatebench-install-") as folder:
        return EXTRAS.get(name, no_extra)(Install(Path(folder), f"gatebench{extra} @ {source}"))


def main(names: list[str]) -> str | None:
    if unknown := set(names) - set(CHECKS):
        return f"No such check: {', '.join(sorted(unknown))}. Choose from {', '.join(CHECKS)}."
    if unchecked := set(project()["optional-dependencies"]) - {"dev", *EXTRAS}:
        return f"Add a check for each new extra: {', '.join(sorted(unchecked))}."
    print(f"Python {platform.python_version()}, with {'uv' if UV else 'venv and pip'}")
    failed = []
    for name in names:
        print(name, flush=True)
        try:
            check(name)
        except CheckError as error:
            failed.append(name)
            print(f"    FAILED: {error}", flush=True)
    print(f"{len(names) - len(failed)} of {len(names)} checks passed.")
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or CHECKS))
