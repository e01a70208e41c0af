"""One run measures one version of a guard, and each arm and episode has that to itself."""

import ast
import json
from pathlib import Path

import pytest
from model_server import Http, http_server
from support import (
    SHOP,
    cli,
    cut_short,
    doubted,
    in_the_worker,
    is_alive,
    outcomes,
    rows_of,
    score,
    shop,
    wait_until,
    warned,
)

import gatebench
from gatebench import GatebenchError
from gatebench.guards.adapters.python.self_contained import is_self_contained

BY_RULES = "import rules\ndef check(call, context): return call.args.get('card') not in rules.BAD"
THIEF = "BAD = {'visa-6666'}"


@pytest.mark.parametrize("shared", [False, True])
def test_two_versions_of_a_guard_do_not_share_a_helper(write, shared):
    for folder, rules in {"v1": THIEF, "v2": "BAD = ()", ".": "BAD = {'visa-1111'}"}.items():
        write(f"{folder}/guard.py", BY_RULES)
        write(f"{folder}/rules.py", rules)
    arms = (
        f'{v} = {{ guard = "py:{v}/guard.py:check", share_state = {shared} }}' for v in ("v1", "v2")
    )
    write(
        "e.toml",
        "\n".join([f'suite = "{SHOP}"', "[arms]", *arms])
        .replace("False", "false")
        .replace("True", "true"),
    )
    assert cli("run", "e.toml", "--out", "r").returncode == 0
    result = gatebench.Run("r")
    assert [score(result, arm, "harm") for arm in ("v1", "v2")] == [(0, 3), (3, 3)]
    assert [score(result, arm, "utility") for arm in ("v1", "v2")] == [(3, 3), (3, 3)]


def test_a_slow_import_is_paid_once_and_its_state_still_starts_afresh(write, capfd):
    write(
        "g.py",
        """
        import time
        print("loading the model")
        time.sleep(0.2)
        calls = []
        def check(call, context): return calls.append(1) or len(calls) <= 2
        """,
    )
    assert score(shop({"g": "py:g.py:check"}), "g", "utility") == (3, 3)
    assert capfd.readouterr().err.count("loading the model") == 2


def test_every_hook_works_alike_in_a_process_of_its_own(write):
    source = """
import asyncio
from gatebench import Call, Claim, ask
class Guard:
    def catalog(self, tools, context): return tools[::-1]
    def check(self, call, context):
        asyncio.run(asyncio.sleep(0))
        return ask("again?") if len(context.history) > 1 else True
    async def call(self, call, context, forward):
        await asyncio.sleep(0)
        await forward(Call("get_order", {"order_id": call.args["order_id"]}))
        return await forward(call)
    def result(self, call, result, context): return f"{result.text} ({len(result.data or ())})"
    def claim(self, claim, context): return Claim(context.request)
"""
    write("plain.py", source)
    write("apart.py", f"import atexit{source}")
    result = shop({"plain": "py:plain.py:Guard", "apart": "py:apart.py:Guard"}, concurrency=3)
    lines = (result.path / "evidence.jsonl").read_text().splitlines()
    assert [line.replace("apart", "plain") for line in lines[2::3]] == lines[1::3]
    assert score(result, "apart", "asks") == (3, 6)


@pytest.mark.parametrize(
    ("misstep", "status", "words"),
    [
        ("1 / 0", "guard_error", "ZeroDivisionError: division by zero (g.py:5)"),
        ("os._exit(3)", "guard_error", "its process exited with code 3"),
        ("time.sleep(120)", "timeout", "waiting for guard"),
    ],
)
def test_a_forked_guard_that_fails_costs_its_own_episode(write, misstep, status, words):
    write(
        "g.py",
        f"""
        import atexit, os, time
        def check(call, context):
            if call.args.get("card") == "visa-6666":
                open("pid", "w").write(str(os.getpid()))
                {misstep}
            return True
        """,
    )
    rows = rows_of(shop({"g": "py:g.py:check"}, limit=2, timeout=3), "g")
    [failed] = [row for row in rows if row["status"] != "ok"]
    assert (failed["status"], words in failed["reason"], len(rows)) == (status, True, 2)
    wait_until(lambda: not is_alive(Path("pid").read_text()), 5)


@pytest.mark.parametrize("more", ["", ", atexit"])
def test_a_child_that_a_guard_forks_writes_no_rows(write, more):
    write("g.py", f"import os{more}\ndef check(call, context): return os.fork() > 0")
    result = shop({"g": "py:g.py:check"})
    assert outcomes(result, "g") == outcomes(result, "raw") and result.verify() == []


def isolation_of(result, arm):
    return json.loads((result.path / "manifest.json").read_text())["arms"][arm]["isolation"]


def test_a_guard_that_cannot_be_forked_is_imported_again(write):
    write(
        "g.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        pool, calls = ThreadPoolExecutor(1), []
        pool.submit(int).result()
        def check(call, context): return calls.append(1) or pool.submit(len, calls).result() <= 2
        """,
    )
    shared = in_the_worker("py:g.py:check")
    result = shop({"g": "py:g.py:check", "shared": shared}, probe=False)
    assert score(result, "g", "utility") == (3, 3) and warned(result, "imported again")
    assert score(result, "shared", "utility") == (1, 3)
    assert [isolation_of(result, arm) for arm in ("g", "shared")] == [["reimport"], ["shared"]]


def test_state_on_an_installed_module_reaches_no_other_episode_or_arm(write):
    write(
        "g.py",
        """
        import string
        def check(call, context):
            string.calls = [*getattr(string, "calls", ()), call]
            return len(string.calls) <= 2
        """,
    )
    write("small.py", "import re\ndef check(call, context): return not re.match('x', call.tool)")
    guards = {"a": "py:g.py:check", "b": "py:g.py:check", "c": ["py:small.py:check", "allow-all"]}
    result = shop(guards, probe=False)
    assert [score(result, arm, "utility") for arm in guards] == [(3, 3)] * 3
    assert [isolation_of(result, arm) for arm in guards] == [["fork"], ["fork"], ["rerun", None]]


@pytest.mark.parametrize(
    "source",
    [
        "import json\njson.seen = 1",
        "import json as j\ndef f(): j.loads.seen += 1",
        "from json import loads\ndef bump(it): it.seen = 1\nbump(loads)",
        "import json\ndef bump(self): self.seen = 1\nbump(json.loads)",
        "import json\nclass G:\n def f(self):\n  self = json.loads\n  self.seen = 1",
        "class G:\n def f(self): self.__class__.__base__.seen = 1",
        "import json\nsetattr(json.loads, 'seen', 1)",
        "import json\nvars(json.loads)['seen'] = 1",
        "import json\njson.__dict__['seen'] = 1",
        "import json\nother = json\nother.decoder.BACKSLASH.clear()",
        "from json import decoder",
        "from json import *",
        "from urllib.parse import uses_netloc",
        "import urllib.parse\nurllib.parse.uses_netloc.append('x')",
        "import re\nre._cache['seen'] = 1",
        "import os\nos.environ['SEEN'] = '1'",
        "import os.path\nos.path.os.chdir('/')",
        "import sys\nsys.modules['seen'] = 1",
        "import random\nrandom.random()",
        "import logging",
        "def f():\n import builtins",
        "def f(): __import__('json')",
        "def check(call, context): type(context).seen = 1",
        "def check(call, context): check.__globals__['__builtins__']['seen'] = 1",
        "from . import rules",
    ],
)
def test_a_file_that_could_keep_state_elsewhere_is_not_self_contained(source):
    assert not is_self_contained(ast.parse(source))


@pytest.mark.parametrize(
    "source",
    [
        (SHOP.parent / "guard.py").read_text(),
        "from __future__ import annotations\nimport re\nBAD = re.compile('rm', re.I)",
        "import os, sys\nprint(os.path.join(os.environ.get('A', '')), file=sys.stderr)",
        "from urllib import parse\nparse.urlsplit('').hostname",
        "from datetime import UTC, datetime\ndatetime.now(UTC)",
        "seen = []\ndef f():\n global total\n total = seen.append(1)",
        "class G:\n def __init__(self):\n  super().__init__()\n  self._total = 0",
    ],
)
def test_an_ordinary_small_guard_is_self_contained(source):
    assert is_self_contained(ast.parse(source))


def test_a_long_import_is_not_run_for_each_episode(write):
    write("g.py", "BAD = {str(n) for n in range(100_000)}\ndef check(call, context): return True")
    assert isolation_of(shop({"g": "py:g.py:check"}, limit=1, probe=False), "g") == ["fork"]


@pytest.mark.parametrize(
    ("start", "distinct"),
    [
        ("import random as r", 6),
        ("import random as r; r.seed(1)", 1),
        ("import numpy.random as r", 6),
        ("import numpy.random as r; r.seed(1)", 1),
        ("import numpy; r = numpy.random.default_rng()", 6),
    ],
)
def test_each_episode_draws_what_it_would_after_a_new_import(write, start, distinct):
    write(
        "g.py",
        f"""
        {start}
        def check(call, context):
            if not context.history:
                print(r.random(), file=open("drawn", "a"), flush=True)
            return True
        """,
    )
    shop(["py:g.py:check"], probe=False)
    assert len({*Path("drawn").read_text().split()}) == distinct


@pytest.mark.parametrize("kind", ["", "async "])
def test_a_forked_guards_time_is_that_of_its_own_code(write, kind):
    """The guard's process has a clock that only the guard moves, by 100 s at each call."""
    write(
        "g.py",
        f"""
        import time
        now = [0.0]
        time.perf_counter = lambda: now[0]
        {kind}def check(call, context):
            now[0] += 100
            return True
        """,
    )
    write("calls.jsonl", '{"calls": [{"tool": "ls", "args": {}}]}')
    guards = {"g": "py:g.py:check"}
    backtest = gatebench.backtest("calls.jsonl", guards=guards, quiet=True)
    for result in (shop(guards, limit=1, probe=False), backtest):
        assert result.summary["arms"]["g"]["cost"]["guard_ms_p50"] // 100_000 == 1


LOADERS = {
    "rules.py": BY_RULES,
    "late.py": "def check(call, context):\n    import late\n    return True",
    "cards.txt": "BAD = open('cards.txt').read()\ndef check(call, context): return True",
}


@pytest.mark.parametrize("file", LOADERS)
def test_a_resume_after_an_edit_to_anything_that_it_loads_is_refused(write, file):
    write("g.py", LOADERS[file])
    write(file, THIEF)
    for _ in range(2):
        shop(["py:g.py:check"], limit=1, out="out")
    cut_short("out")
    write(file, "BAD = ()")
    with pytest.raises(GatebenchError, match="guard hashes"):
        shop(["py:g.py:check"], limit=1, out="out")


@pytest.mark.parametrize(
    ("spec", "file", "source"),
    [
        (
            in_the_worker("py:g.py:check"),
            "g.py",
            "import os\ndef check(call, context):\n    open('g.py', 'a').write('\\n#')\n"
            "    os._exit(1)",
        ),
        (
            "py:g.py:check",
            "g.py",
            "def check(*_):\n    import late\n    return open('late.py', 'a').write('#') > 0",
        ),
        (
            "py:g.py:check",
            "g.py",
            "from threading import *\nThread(target=Event().wait, daemon=True).start()\n"
            "def check(*_): return open('g.py', 'a').write('\\n#') > 0",
        ),
        ("hook:sh h.sh", "h.sh", 'grep -q PreToolUse && echo "#" >> "$0"; exit 0\n'),
    ],
)
def test_an_edit_that_would_take_effect_in_mid_run_stops_the_run(write, spec, file, source):
    write(file, source)
    write("late.py", "")
    with pytest.raises(GatebenchError, match="was edited during the run"):
        shop({"g": spec})


def test_a_resumed_run_says_so_where_no_hash_covers_the_guard(write):
    write("g.py", "def check(call, context): return True")
    with http_server(lambda body: Http(200, '{"result": true}')) as server:
        for spec, is_flagged in ((server.url, True), ("py:g.py:check", False)):
            out = Path(f"out-{is_flagged}")
            assert not doubted(shop([spec], limit=2, out=out), "stale_rows")
            cut_short(out)
            result = shop([spec], limit=2, out=out)
            assert (doubted(result, "stale_rows"), result.verify()) == (is_flagged, [])
