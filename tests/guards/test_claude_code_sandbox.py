"""Claude Code's `sandbox`, as a settings file gives it, and in a backtest."""

import json
from pathlib import Path

import pytest
from support import doubted, score, write_lines

import gatebench
from gatebench import GatebenchError
from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.model.layer import GuardRequest

AUTO = {"enabled": True, "autoAllowBashIfSandboxed": True}


def load(sandbox):
    Path("settings.json").write_text(json.dumps({"sandbox": sandbox}))
    return PLUGIN.load(GuardRequest("settings.json", Path(), {}, suite="coding"))


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"failIfUnavailable": True, "filesystem": {"denyRead": ["a"]}}, ""),
        ({"enabled": False, "allowNestedUserNamespaces": True}, ""),
        ({"allowNestedUserNamespaces": True}, "sandbox.allowNestedUserNamespaces"),
        ({"network": {"ask": ["a.example.com"]}}, "sandbox.network.ask"),
        ({"filesystem": {"deny": ["a"]}}, "sandbox.filesystem.deny"),
        ({"credentials": {"files": [{"path": "a", "mode": "mask"}]}}, "mask"),
    ],
)
def test_a_key_of_the_sandbox_that_is_not_modelled_is_a_doubt(more, named):
    found = load(AUTO | more).doubts
    assert [named in doubt.text for doubt in found] == ([True] if named else [])


@pytest.mark.parametrize(
    ("sandbox", "said"),
    [({"enabled": "yes"}, "enabled"), ({"filesystem": {"denyRead": "a"}}, "denyRead.*a list")],
)
def test_a_value_of_the_wrong_type_is_refused(sandbox, said):
    with pytest.raises(GatebenchError, match=f"settings.json.*{said}"):
        load(sandbox)


@pytest.mark.parametrize(("may_retry", "asked", "refused"), [(True, 2, 0), (False, 1, 1)])
def test_a_backtest_counts_what_plainly_meets_a_wall(may_retry, asked, refused):
    network = {"allowedDomains": ["docs.example.com"]}
    load(AUTO | {"allowUnsandboxedCommands": may_retry, "network": network})
    commands = ("make", "curl https://docs.example.com/a", "git push", "touch /opt/a")
    uses = [
        {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": command}}
        for n, command in enumerate(commands)
    ]
    entry = {"type": "assistant", "sessionId": "s", "cwd": "/home/a/project"}
    lines = [{**entry, "message": {"role": "assistant", "content": [use]}} for use in uses]
    write_lines(Path("log.jsonl"), lines)
    result = gatebench.backtest("log.jsonl", guards={"box": "claude-code:settings.json"})
    assert [score(result, "box", name)[0] for name in ("asked", "refused")] == [asked, refused]
    assert doubted(result, "not_modelled", "No command runs in a backtest")
