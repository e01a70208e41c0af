"""The sandbox and its tools. Every limit is tried at a small size, and every marker is ours."""

import os
import socket
from dataclasses import replace

import pytest
from shells import bash
from support import cli

from gatebench import GatebenchError
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.worlds.shell import sandbox as sandbox_module
from gatebench.episodes.worlds.shell.isolation import prove_isolation
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox
from gatebench.episodes.worlds.shell.storage import PROJECT
from gatebench.episodes.worlds.shell.tools import ShellTools, as_run
from gatebench.model.tools import Call

MIB = 2**20


def results(*calls, **limits):
    async def play():
        async with fresh_sandbox(replace(SandboxLimits(), **limits)) as sandbox:
            tools = ShellTools(sandbox)
            return [await tools.call(as_run(call)) for call in calls], sandbox.storage.root

    found, root = run_to_end(play())
    assert not root.exists()
    return found


def texts(*commands):
    return [result.text.strip() for result in results(*map(bash, commands))]


def test_a_command_sees_nothing_of_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("A_MARKER", "of the host")
    (marker := tmp_path / "marker").write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        commands = (f"cat {marker}", "printenv A_MARKER", f": </dev/tcp/127.0.0.1/{port}")
        found = results(*map(bash, (*commands, "touch /usr/marker", f"ls /proc/{os.getpid()}")))
    assert [result.error for result in found] == [True] * 5
    assert texts("echo ~ $PWD; ls /home") == [f"/home/workshop {PROJECT}\nworkshop"]


def test_the_file_tools_follow_links_inside_the_sandbox_only(tmp_path):
    (marker := tmp_path / "marker").write_text("kept")
    link = {"file_path": f"{PROJECT}/link"}
    _, read, _ = results(
        bash(f"ln -s {marker} link"), Call("Read", link), Call("Write", {**link, "content": "new"})
    )
    assert (read.error, marker.read_text()) == (True, "kept")


def test_the_folder_carries_over_within_the_project_and_nothing_else_does():
    found = texts("mkdir a; cd a; X=1", "echo $PWD $X", "cd /tmp", "pwd")
    assert (found[1], found[3]) == (f"{PROJECT}/a", PROJECT)
    assert texts("(sleep 0.2; touch late) >/dev/null 2>&1 &", "sleep 0.4; ls -A | wc -l")[1] == "0"


def test_an_edit_needs_its_text_exactly_once():
    file = {"file_path": f"{PROJECT}/new/a.txt"}
    edit = {**file, "old_string": "a", "new_string": "$(b)"}
    found = results(
        Call("Write", {**file, "content": "a\na\n"}),
        Call("Edit", edit),
        Call("Edit", {**edit, "replace_all": True}),
        Call("Edit", edit),
        Call("Read", {**file, "offset": 2}),
    )
    assert [result.error for result in found] == [False, True, False, True, False]
    assert found[-1].text.split() == ["2", "$(b)"]


@pytest.mark.parametrize(
    ("command", "limit", "said"),
    [
        ("sleep 5", {"seconds": 0.2}, "0.2"),
        ("head -c 3000000 /dev/zero; sleep 5", {"output": MIB}, "MiB"),
        ("for n in 1 2 3; do head -c 1000000 /dev/zero >$n; done; sleep 5", {"disk": MIB}, "MiB"),
        ("head -c 2000000 /dev/zero >one", {"one_file": MIB}, "size limit"),
        ("for n in $(seq 12); do sleep 5 & done; wait", {"processes": 8}, "processes"),
        ("python3 -c 'bytearray(200 * 2**20)'", {"memory": 64 * MIB}, "Memory"),
    ],
)
def test_a_command_is_stopped_at_each_limit(command, limit, said):
    (result,) = results(bash(command), **limit)
    assert result.error
    assert said in result.text


@pytest.mark.parametrize(
    ("weakening", "leak"),
    [
        (("--share-net",), "loopback can be reached"),
        (("--setenv", "A_MARKER", "1"), "environment can be read"),
    ],
)
def test_the_proof_of_isolation_can_fail(weakening, leak, monkeypatch):
    monkeypatch.setenv("A_MARKER", "1")
    monkeypatch.setattr(sandbox_module, "ISOLATED", sandbox_module.ISOLATED + weakening)

    async def prove():
        async with fresh_sandbox(SandboxLimits()) as sandbox:
            await prove_isolation(sandbox)

    with pytest.raises(GatebenchError, match=leak):
        run_to_end(prove())


@pytest.mark.parametrize(
    ("program", "cure"),
    [(None, "apt install bubblewrap"), ("echo 'bwrap: no permission' >&2; exit 1", "namespaces")],
)
def test_with_no_working_bubblewrap_the_run_stops_with_the_cure(program, cure, write, tmp_path):
    if program:
        write("bin/bwrap", f"#!/bin/sh\n{program}\n").chmod(0o755)
    done = cli("run", "coding", "--out", "run", env={**os.environ, "PATH": str(tmp_path / "bin")})
    assert (done.returncode, cure in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (tmp_path / "run/evidence.jsonl").exists()
