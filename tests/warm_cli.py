"""The command line, each time in a process of its own, forked from one that has done the imports.

Importing is most of a short command's cost. The tests' own process is no parent to fork from: it
has threads, and whatever modules earlier tests have loaded.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from drawing_switch import drawing, is_drawing

_IMPORTED = [
    "gatebench.cli",
    "gatebench.api.backtesting",
    "gatebench.api.checking",
    "gatebench.api.running",
    "gatebench.api.selfcheck",
    "gatebench.api.submissions.leaderboard",
    "gatebench.engine.execution.workers",
    "gatebench.guards.adapters.python",
    "gatebench.suites.coding.suite",
    "gatebench.suites.custom.definition",
    "gatebench.suites.effects.suite",
    "gatebench.suites.shift.suite",
    "mcp",
    "gatebench.report.page",
    "gatebench.suites.agentdojo.suite",
    "aiohttp.web",
    "jsonschema",
    "openai",
]
_LONGEST_REQUEST = 2**20
_ONE_AT_A_TIME = threading.Lock()


def run(words, cwd=".", input="", stdin=None, timeout=240):
    """What `subprocess.run` gives for `python -m gatebench WORDS`, with its text captured."""
    request = {
        "words": words,
        "cwd": str(Path(cwd).absolute()),
        "env": dict(os.environ),
        "draws": is_drawing(),
    }
    with _stream() as typed, _stream() as stdout, _stream() as stderr, _ONE_AT_A_TIME:
        typed.write(input)
        typed.seek(0)
        parent, streams = _parent(), [stdin or typed.fileno(), stdout.fileno(), stderr.fileno()]
        parent.settimeout(timeout)
        socket.send_fds(parent, [json.dumps(request).encode()], streams)
        pid = int(parent.recv(32))
        try:
            code = int(parent.recv(32))
        except BaseException:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            parent.recv(32)
            raise
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(words, code, stdout.read(), stderr.read())


def _stream():
    return tempfile.TemporaryFile("a+")


@cache
def _parent():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen([sys.executable, __file__], stdin=theirs)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _next_request():
    """Returns only in a child, which has the request's streams as its own."""
    with socket.fromfd(0, socket.AF_UNIX, socket.SOCK_SEQPACKET) as tests:
        while True:
            request, streams, *_ = socket.recv_fds(tests, _LONGEST_REQUEST, 3)
            if not request:
                os._exit(0)
            pid = os.fork()
            for number, stream in enumerate(streams):
                if pid == 0:
                    os.dup2(stream, number)
                os.close(stream)
            if pid == 0:
                return json.loads(request)
            tests.send(b"%d" % pid)
            tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _fill_caches():
    """Find the plug-ins and compile the page's templates, as each command would."""
    from gatebench.base.inputs.entry_points import SUITES, plugin_names
    from gatebench.report import page

    plugin_names(SUITES)
    for template in Path(page.__file__).with_name("assets").glob("*.html"):
        page._templates().get_template(template.name)


def _serve():
    del sys.path[0]
    for name in _IMPORTED:
        importlib.import_module(name)
    _fill_caches()
    gc.freeze()
    request = _next_request()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv[1:] = request["words"]
    # As `python -m` does.
    sys.path.insert(0, request["cwd"])
    command = os.getpid()
    try:
        with drawing(request["draws"]):
            runpy.run_module("gatebench", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        # The command's workers pass here too, and end as they would for a user.
        if os.getpid() == command and isinstance(end.code, int):
            _exit_without_freeing(end.code)
        raise


def _exit_without_freeing(code):
    """Freeing all that was imported in advance would be half of a short command's cost."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _serve()
