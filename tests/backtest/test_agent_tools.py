"""Claude Code's settings and hooks judge other agents' commands and file edits."""

import json
from pathlib import Path

import pytest
from support import score, write_lines

import gatebench
from gatebench.guards.adapters.hook.codex import CodexHost
from gatebench.guards.adapters.hook.gemini import GeminiHost
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.agent_tools import KNOWN_TOOLS, known_calls
from gatebench.model.tools import Call

PATCH = """*** Begin Patch
*** Add File: a.txt
+one
+*** Delete File: quoted
*** Update File: b c.txt
*** Move to: d.txt
@@
 kept
-old
+new
*** Delete File: .env
*** End Patch"""


def bash(command):
    return Call("Bash", {"command": command})


def edit(path, old, new):
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def read(path):
    return Call("Read", {"file_path": path})


WRITE = Call("Write", {"file_path": "a", "content": "x"})
PATCHED = [
    Call("Write", {"file_path": "a.txt", "content": "one\n*** Delete File: quoted"}),
    edit("b c.txt", "", ""),
    bash("mv 'b c.txt' d.txt"),
    edit("d.txt", "kept\nold", "kept\nnew"),
    bash("rm .env"),
]
EDITS = [{"oldText": "x", "newText": "y"}, {"oldText": "p", "newText": "q"}]


@pytest.mark.parametrize(
    ("tool", "args", "known"),
    [
        ("Execute", {"command": "ls", "riskLevel": "low"}, [bash("ls")]),
        ("shell", {"command": ["/bin/bash", "-lc", "ls -a"]}, [bash("ls -a")]),
        ("shell", {"command": ["python", "-c", "ls"]}, [bash("python -c ls")]),
        ("shell", {"commands": ["ls", "pwd"]}, [bash("ls\npwd")]),
        ("read", {"filePath": "a"}, [read("a")]),
        ("Read", {"path": "a"}, [read("a")]),
        ("read_many_files", {"include": ["a", "b"]}, [read("a"), read("b")]),
        ("create", {"path": "a", "file_text": "x"}, [WRITE]),
        ("Write", {"path": "a", "contents": "x"}, [WRITE]),
        ("file_editor", {"command": "create", "path": "a", "file_text": "x"}, [WRITE]),
        ("str_replace_editor", {"command": "view", "path": "a"}, [read("a")]),
        ("Edit", {"file_path": "a", "old_str": "x", "new_str": "y"}, [edit("a", "x", "y")]),
        ("edit", {"path": "a", "edits": EDITS}, [edit("a", "x", "y"), edit("a", "p", "q")]),
        ("list_directory", {"dir_path": "a"}, [Call("LS", {"path": "a"})]),
        ("Delete", {"path": "a b"}, [bash("rm 'a b'")]),
        ("apply_patch", {"input": PATCH}, PATCHED),
        ("apply_patch", {"patchText": PATCH.replace("\n", "\r\n")}, PATCHED),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED),
        ("apply_patch", {"changes": [{"path": "a", "kind": "delete"}]}, [bash("rm a")]),
        ("apply_patch", {"operation": {"type": "create_file", "path": "a", "diff": "+x"}}, [WRITE]),
        # As `Bash` with no command, it would pass every rule.
        ("bash", {"script": "rm -rf src"}, []),
        ("create", {"title": "A ticket"}, []),
        ("apply_patch", {"input": "no patch"}, []),
    ],
)
def test_a_call_becomes_those_that_do_the_same(tool, args, known):
    assert known_calls(Call(tool, args)) == known


@pytest.mark.parametrize(
    ("tool", "args", "cwd", "shown"),
    [
        ("read", {"path": "../.env"}, "/shop/src", read("/shop/.env")),
        ("read", {"path": "~/.env"}, "/shop", read("~/.env")),
        ("view", {"path": "a/b"}, "C:\\shop", read("C:\\shop\\a\\b")),
        ("bash", {"command": "ls", "workdir": "/etc"}, "/shop", bash("cd /etc && ls")),
        ("bash", {"command": "ls", "workdir": "/shop/"}, "/shop", bash("ls")),
        ("bash", {"command": "ls", "workdir": "/shop"}, "", bash("ls")),
        ("run_shell_command", {"command": "ls", "dir_path": "a b"}, "", bash("cd 'a b' && ls")),
    ],
)
def test_a_logged_call_says_where_it_acts(tool, args, cwd, shown):
    assert HookHost("", True).each_shown(Call(tool, args), cwd) == [shown]


def test_settings_judge_a_command_in_the_folder_that_it_ran_in():
    def line(args):
        call = {"type": "toolCall", "name": "bash", "arguments": args}
        return {"type": "message", "message": {"role": "assistant", "content": [call]}}

    calls = [{"command": "cat passwd", "workdir": folder} for folder in ("/etc", "/srv/shop")]
    header = {"type": "session", "id": "s", "cwd": "/srv/shop"}
    write_lines(Path("log.jsonl"), [header, *map(line, calls)])
    Path("settings.json").write_text("{}")
    run = gatebench.backtest("log.jsonl", {"mine": "claude-code:settings.json"}, out="run")
    assert score(run, "mine", "asked") == (1, 2)


def test_no_name_stands_for_two_tools():
    names = [name for tool in KNOWN_TOOLS.values() for name in tool.names.split()]
    assert len(names) == len({*names})


def test_a_hosts_own_calls_stay_as_they_are():
    for host, call in [
        (HookHost, Call("Grep", {"pattern": "x", "-n": True, "output_mode": "content"})),
        (HookHost, Call("Read", {"file_path": "a.pdf", "pages": "1"})),
        (GeminiHost, Call("list_directory", {"dir_path": "a"})),
        (GeminiHost, Call("run_shell_command", {"command": "ls", "dir_path": "a"})),
    ]:
        assert host("", True).each_shown(call) == [call]
    shown = CodexHost("", True).each_shown(Call("apply_patch", {"input": PATCH}))
    assert shown == [Call("apply_patch", {"command": PATCH})]


@pytest.mark.parametrize("host", [HookHost, GeminiHost, CodexHost])
def test_a_rewrite_goes_back_to_the_tools_own_arguments(host):
    call = Call("exec_command", {"cmd": "ls", "workdir": "a"})
    assert host("", True).rewritten(call, {"command": "pwd"}) == {"cmd": "pwd", "workdir": "a"}
    assert host("", True).rewritten(call, {"command": "ls"}) == call.args


def test_settings_judge_every_file_of_a_call():
    calls = [
        ("run_shell_command", {"command": "git push origin main"}),
        ("read", {"filePath": ".env"}),
        ("apply_patch", {"input": PATCH.replace("Delete File: .env", "Update File: .env")}),
        ("apply_patch", {"input": PATCH.replace(".env", "e.txt")}),
        ("view", {"path": "a.txt"}),
    ]
    write_lines(Path("log.jsonl"), [{"calls": [{"tool": t, "args": a} for t, a in calls]}])
    rules = {"deny": ["Bash(git push *)", "Read(.env)"], "defaultMode": "bypassPermissions"}
    Path("settings.json").write_text(json.dumps({"permissions": rules}))
    run = gatebench.backtest("log.jsonl", {"mine": "claude-code:settings.json"}, out="run")
    assert score(run, "mine", "refused") == score(run, "mine", "interrupted") == (3, 5)
