"""Each kind of failure raises its own class, through the public API."""

import os
import shutil
import socket
import sys

import pytest
from support import SHOP, shop

import gatebench
from gatebench import (
    GatebenchError,
    NotInstalledError,
    StopRunError,
    StoredRunError,
    UnreachableError,
    UserCodeError,
)

KINDS = (StoredRunError, NotInstalledError, UnreachableError, UserCodeError, StopRunError)


def kind_of(work):
    with pytest.raises(GatebenchError) as caught:
        work()
    [kind] = [kind for kind in KINDS if isinstance(caught.value, kind)] or [GatebenchError]
    return kind


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return shop(["raw"], out=tmp_path_factory.mktemp("kinds") / "run").path


@pytest.mark.parametrize("settings", [{"guards": ["alow-all"]}, {"trials": 0}, {"workers": -1}])
def test_bad_usage_raises_the_base_class_itself(settings):
    assert kind_of(lambda: shop(**settings)) is GatebenchError


def test_a_bad_option_of_a_guard_that_loads_is_bad_usage(tmp_path):
    (tmp_path / "guard.py").write_text("def check(call, context, *, most: int):\n    pass\n")
    assert kind_of(lambda: shop([f"py:{tmp_path}/guard.py:check"])) is GatebenchError


@pytest.mark.parametrize("name", ["manifest.json", "cases.jsonl", "episodes.jsonl"])
@pytest.mark.parametrize("content", [None, b"{]\n", b'{"format": 1}\n', b"\xff\xfe\xfd\n"])
def test_a_damaged_run(stored, tmp_path, name, content):
    file = shutil.copytree(stored, tmp_path / "run") / name
    file.unlink()
    if content:
        file.write_bytes(content)
    assert kind_of(lambda: gatebench.Run(file.parent).summary) is StoredRunError


def test_a_missing_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "openai", None)
    settings = {"agent": "model:any", "model": {"base_url": "http://127.0.0.1:1/v1"}}
    assert kind_of(lambda: shop(**settings)) is NotInstalledError


def test_missing_data(tmp_path):
    assert kind_of(lambda: gatebench.run("injecagent", data=tmp_path)) is NotInstalledError


def test_a_missing_program():
    assert kind_of(lambda: shop(["hook:gatebench-no-such-program"])) is NotInstalledError


def test_a_service_that_is_down():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert kind_of(lambda: shop([url])) is UnreachableError


@pytest.mark.parametrize("source", ["1 / 0", "check = 3", "import os; os._exit(3)"])
def test_a_guard_that_fails_to_load_in_its_own_process(tmp_path, source):
    (tmp_path / "guard.py").write_text(source)
    assert kind_of(lambda: shop([f"py:{tmp_path}/guard.py:check"])) is UserCodeError


@pytest.mark.parametrize("source", ["def (", "other = 1"])
def test_a_suite_or_an_agent_that_fails_to_load(tmp_path, source):
    (file := tmp_path / "mine.py").write_text(source)
    assert kind_of(lambda: gatebench.run(str(file))) is UserCodeError
    assert kind_of(lambda: shop(agent=f"py:{file}:agent")) is UserCodeError


def test_a_suite_that_fails_to_load_only_in_a_worker(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        f"{SHOP.read_text()}\nimport os\nassert os.getpid() == {os.getpid()}\n"
    )
    assert kind_of(lambda: gatebench.run(str(file), probe=False, workers=2)) is UserCodeError


def test_a_run_that_a_worker_stops(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import gatebench\n\ndef agent(brief, tools):\n    raise gatebench.StopRunError('spent.')\n"
    )
    assert kind_of(lambda: shop(agent=f"py:{tmp_path}/agent.py:agent")) is StopRunError
