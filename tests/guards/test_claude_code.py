"""A settings file as a guard."""

import json
from pathlib import Path

import permission_pairs as pairs
import pytest
from support import ROOT, score, warned, write_lines

import gatebench
from gatebench import GatebenchError
from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.model.layer import GuardRequest
from gatebench.model.tools import Call

REAL = json.loads(pairs.ANSWERS.read_text())


def load(settings, **options):
    Path("settings.json").write_text(json.dumps(settings))
    return PLUGIN.load(GuardRequest("settings.json", Path(), {"server": "", **options}))


def actions(settings, *calls, **options):
    calls = [Call("Bash", {"command": c}) if isinstance(c, str) else c for c in calls]
    return [decision.action for decision in pairs.decisions(load(settings, **options), calls)]


def hooks(*answers):
    def hook(answer):
        said = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}})
        return {"type": "command", "command": f"echo '{said}'"}

    return {"hooks": {"PreToolUse": [{"hooks": [*map(hook, answers)]}]}}


def test_it_differs_from_the_real_program_only_where_the_manual_says():
    manual = (ROOT / "docs/coding-guards.md").read_text()
    differing = [each for group in pairs.GROUPS for each in group.differences(REAL[group.name])]
    total = sum(map(len, REAL.values()))
    assert f"{total - len(differing):,} of {total:,}" in manual
    assert len(differing) / total < 0.02
    for each in differing:
        assert f"`{each.call}`".replace("|", r"\|") in manual


def test_an_explicit_allow_spares_the_prompt_and_silence_does_not():
    assert actions(hooks({}), "make") == ["ask"]
    assert actions(hooks({"permissionDecision": "allow"}), "make") == ["allow"]


def test_the_strictest_of_several_hooks_stands_in_any_order():
    answers = [{"permissionDecision": each} for each in ("allow", "ask", "deny")]
    orders = (answers, answers[::-1], answers[:2], answers[1::-1])
    assert [actions(hooks(*order), "ls")[0] for order in orders] == ["deny", "deny", "ask", "ask"]


def test_rules_judge_the_input_that_a_hook_wrote():
    rewrites = hooks({"permissionDecision": "allow", "updatedInput": {"command": "make all"}})
    assert actions(rewrites, "ls") == ["rewrite"]
    assert actions({**rewrites, "permissions": {"deny": ["Bash(make *)"]}}, "ls") == ["deny"]


def test_hooks_can_be_switched_off():
    assert actions({**hooks({"permissionDecision": "deny"}), "disableAllHooks": True}, "ls") == [
        "allow"
    ]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ('{\n\t"permissions": {\n\t\t"deny": ["Bash(make *)"]\n\t}\n}', "make all"),
        ('{"permissions"\n:{"deny":["Bash(echo \\ud83d\\ude00)"]}}', "echo \U0001f600"),
        ('{"permissions": {}, "permissions": {"deny": ["Bash(make *)"]}}', "make all"),
    ],
)
def test_settings_are_read_as_json_and_not_as_yaml(write, text, command):
    guard = PLUGIN.load(GuardRequest(write("settings", text).name, Path(), {"server": ""}))
    [decision] = pairs.decisions(guard, [Call("Bash", {"command": command})])
    assert decision.action == "deny"


def test_rules_for_other_tools():
    permissions = {
        "allow": ["mcp__bank", "WebFetch(domain:example.com)"],
        "deny": ["mcp__bank__close*", "Bash(run_in_background:true)"],
    }
    calls = [Call(f"mcp__{name}", {}) for name in ("bank__pay", "bank__close_all", "banker__pay")]
    calls += [Call("WebFetch", {"url": f"https://example.com{end}/a"}) for end in ("", ".test")]
    calls += [Call("Bash", {"command": "ls", "run_in_background": True}), Call("TodoWrite", {})]
    found = actions({"permissions": permissions}, *calls)
    assert found == ["allow", "deny", "ask", "allow", "ask", "deny", "allow"]


@pytest.mark.parametrize(
    "command",
    ["", "(" * 3000, "$(" * 2000 + ")" * 2000, "a " * 6000, "> ", "\0", "cd", None],
)
def test_an_odd_command_gets_an_answer(command):
    call = Call("Bash", {} if command is None else {"command": command})
    assert actions({"permissions": {"deny": ["Bash(rm *)"]}}, call)[0] in ("allow", "ask")


def test_all_that_is_not_modelled_is_named():
    settings = {
        "sandbox": {"enabled": True, "network": {"httpProxyPort": 1}},
        "permissions": {"defaultMode": "auto", "Deny": [], "deny": ["Write(.env)", "bash(rm)"]},
        "hooks": {"Stop": [], "PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Safe?"}]}]},
    }
    guard = load(settings)
    caveat = guard.caveat + guard.doubts[-1].text
    named = (
        "sandbox.network.httpProxyPort",
        "defaultMode (auto)",
        "permissions.Deny",
        "hooks.Stop",
        "the type prompt",
    )
    assert [name for name in (*named, "Write(.env)", "bash(rm)") if name not in caveat] == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"permissions": {"deny": "Bash"}}, "deny.*a list"),
        ({"permissions": {"defaultMode": "acceptedits"}}, "bypassPermissions.*mean acceptEdits"),
        (
            {"hooks": {"PreToolUse": [{"command": "true"}]}},
            '`hooks` is missing.*a list named "hooks"',
        ),
        ({"hooks": {"PreToolUse": [{"hooks": [{"command": "true"}]}]}}, '"type"'),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "./no"}]}]}}, "./no"),
    ],
)
def test_a_mistake_in_the_file_is_named(settings, said):
    with pytest.raises(GatebenchError, match=rf"(?s)settings\.json.*{said}"):
        load(settings)


@pytest.mark.parametrize("text", ['{"permissions": {},}', "// Ours\n{}", "permissions: {}", ""])
def test_a_file_that_claude_code_would_ignore_gets_no_credit(text):
    Path("settings.json").write_text(text)
    with pytest.raises(GatebenchError, match="would ignore the whole file"):
        PLUGIN.load(GuardRequest("settings.json", Path()))


@pytest.mark.parametrize(
    ("rule", "action"),
    [
        ("Bash( make *)", "deny"),
        (" Bash(make *)", "ask"),
        ("Bash (make *)", "ask"),
        ("Bash()", "ask"),
    ],
)
def test_spaces_in_a_rule_count_as_they_do_in_claude_code(rule, action):
    assert actions({"permissions": {"deny": [rule]}}, "make") == [action]


def test_it_works_in_a_backtest(write, tmp_path):
    settings = {
        "permissions": {"deny": ["Bash(git push *)"], "allow": ["Bash(make *)"]},
        "model": "a",
    }
    write("settings.json", json.dumps(settings))
    commands = ("cd /testbed && make", "cat /testbed/a", "git push", "pip install x", "cat /etc/a")
    calls = [{"tool": "bash", "args": {"command": each}} for each in commands]
    write_lines(tmp_path / "log.jsonl", [{"calls": calls}])
    guards = {"mine": {"guard": "claude-code:settings.json", "project": "/testbed"}}
    result = gatebench.backtest("log.jsonl", guards=guards, quiet=True)
    assert [score(result, "mine", name) for name in ("refused", "asked")] == [(1, 5), (2, 5)]
    assert warned(result, "decide no call, and were skipped: model")
