"""Codex and Gemini CLI as hosts, against what the real programs were seen to do."""

import json

import other_hosts as table
import pytest

from gatebench.guards.adapters.hook.codex import CodexHost
from gatebench.guards.adapters.hook.gemini import GeminiHost
from gatebench.model.tools import Call

RECORDED = json.loads(table.RECORDED.read_text())
EDIT = Call("Edit", {"file_path": "/p/a", "old_string": "a\nb", "new_string": "c"})


@pytest.mark.parametrize("host", table.ROWS)
def test_each_answer_does_what_it_did_in_the_real_program(host, tmp_path):
    found = {name: table.ours(tmp_path, host, name) for name in table.ROWS[host]}
    assert found == RECORDED[host]["answers"]
    event = json.loads((tmp_path / "events").read_text().splitlines()[0])
    assert (sorted(event), event["tool_name"]) == (
        RECORDED[host]["members"],
        RECORDED[host]["tool"],
    )


def test_codex_sees_file_tools_as_patches_and_commands():
    host = CodexHost("", False)
    patch = "*** Begin Patch\n*** Update File: /p/a\n@@\n-a\n-b\n+c\n*** End Patch"
    assert host.shown(EDIT) == Call("apply_patch", {"command": patch})
    assert host.shown(Call("Read", {"file_path": "/a b"})) == Call(
        "Bash", {"command": "cat '/a b'"}
    )
    assert [host.matcher(text)("apply_patch") for text in ("Edit|Write", "Bash")] == [True, False]


def test_gemini_cli_has_its_own_names():
    assert GeminiHost("", False).shown(EDIT) == Call("replace", EDIT.args)
    assert GeminiHost("bank", False).shown(Call("pay", {})).tool == "mcp_bank_pay"
    assert GeminiHost("", False).matcher("shell")("run_shell_command")
