"""Claude Code's settings across files, sessions and kinds of hooks."""

import json
import socket
from pathlib import Path

import permission_pairs as pairs
import pytest
from support import doubts, warned, write_lines

import gatebench
from gatebench import GatebenchError
from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.model.layer import GuardRequest
from gatebench.model.tools import Call

USER, PROJECT = "home/.claude/settings.json", "shop/.claude/settings.json"
LOCAL, MANAGED = "shop/.claude/settings.local.json", "managed/managed-settings.json"
DROP_IN = "managed/managed-settings.d/10-team.json"
DENIAL = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    for name in ("home", "managed", "shop"):
        (tmp_path / name).mkdir(exist_ok=True)


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def load(files, folder="shop"):
    put(files)
    return PLUGIN.load(GuardRequest(folder, Path(), {"server": "", "managed": "managed"}))


def actions(guard, *commands):
    calls = [Call("Bash", {"command": command}) for command in commands]
    return [decision.action for decision in pairs.decisions(guard, calls)]


def rules(**lists):
    return {"permissions": lists}


def hooked(*hooks, event="PreToolUse"):
    return {"hooks": {event: [{"hooks": [*hooks]}]}}


def refusing(program):
    return hooked({"type": "command", "command": f"exit 2 # {program}", "if": f"Bash({program})"})


def backtest(settings, *sessions, guard="claude-code:settings.json", cwd=None, **options):
    """Each call of a session is its cwd, its tool and its arguments."""
    put({"settings.json": settings})
    Path("logs").mkdir(exist_ok=True)
    for number, calls in enumerate(sessions):
        lines = []
        for at, (folder, tool, args) in enumerate(calls):
            use = {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": tool, "input": args}
            message = {"role": "assistant", "content": [use]}
            about = {"type": "assistant", "sessionId": f"s{number}", "cwd": folder}
            lines.append({**about, "message": message})
        write_lines(Path(f"logs/{number}.jsonl"), lines)
    guards = {"mine": {"guard": guard, **options}}
    return gatebench.backtest("logs", guards=guards, cwd=cwd, quiet=True)


def interrupted(run):
    """By session and number of the call."""
    rows = (run.path / "interruptions.csv").read_text().splitlines()[1:]
    return {row.partition("-")[0]: "asked" if "asked: " in row else "refused" for row in rows}


def read(cwd, path):
    return cwd, "Read", {"file_path": path}


def test_a_folder_lists_and_hashes_every_file_that_it_reads():
    files = dict.fromkeys((USER, PROJECT, LOCAL, MANAGED, DROP_IN), "{}")
    guard = load(files)
    named = ("~/.claude/settings.json (user)", " .claude/settings.json (project)", "10-team.json")
    assert all(name in guard.caveat for name in (*named, "local.json (local)", "(managed)"))
    changed = {load({**files, name: "{ }"}).digest for name in files}
    assert len({guard.digest, *changed}) == 6


def test_a_named_file_stands_alone():
    put({USER: rules(deny=["Bash"]), LOCAL: rules(deny=["Bash"]), PROJECT: {}})
    assert actions(PLUGIN.load(GuardRequest(PROJECT, Path(), {"server": ""})), "ls") == ["allow"]


def test_managed_settings_are_the_strongest():
    files = {LOCAL: rules(defaultMode="acceptEdits"), MANAGED: rules(defaultMode="default")}
    assert actions(load(files), "touch a") == ["ask"]
    assert actions(load({DROP_IN: rules(defaultMode="dontAsk")}), "touch a") == ["deny"]


def test_managed_settings_can_shut_out_other_rules_and_hooks():
    files = {USER: rules(deny=["Bash(ls)"], allow=["Bash(make)"]), PROJECT: refusing("pwd")}
    managed = rules(deny=["Bash(id)"]) | refusing("date")
    commands = "ls", "make", "pwd", "id", "date"
    for lock, due in {
        "theme": "deny allow deny deny deny",
        "allowManagedPermissionRulesOnly": "allow ask deny deny deny",
        "allowManagedHooksOnly": "deny allow allow deny deny",
        "disableAllHooks": "deny allow allow deny allow",
    }.items():
        assert actions(load({**files, MANAGED: {**managed, lock: True}}), *commands) == due.split()
    off = {MANAGED: managed, LOCAL: {"disableAllHooks": True}}
    assert actions(load(off), "pwd", "date") == ["allow", "deny"]


def test_a_worktree_has_its_repositorys_local_file(tmp_path):
    files = {LOCAL: rules(deny=["Bash(ls)"]), "shop/.git/worktrees/w/HEAD": ""}
    files["w/.git"] = f"gitdir: {tmp_path}/shop/.git/worktrees/w\n"
    assert actions(load(files, "w"), "ls") == ["deny"]


def test_the_users_folder_may_be_elsewhere(monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "other"))
    guard = load({USER: rules(deny=["Bash(pwd)"]), "other/settings.json": rules(deny=["Bash(ls)"])})
    assert actions(guard, "ls", "pwd") == ["deny", "allow"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "shop: has no .claude/settings.json"),
        ({PROJECT: {}, LOCAL: "{,}"}, r"settings\.local\.json: not valid JSON"),
        ({USER: hooked({"type": "other"})}, r"settings\.json.*exactly one of command, http"),
        ({USER: hooked({"type": "http", "url": "ftp://a"})}, r"hooks\.0\.url.*http://"),
    ],
)
def test_a_mistake_in_a_folder_is_named(files, said):
    with pytest.raises(GatebenchError, match=said):
        load(files)


@pytest.mark.parametrize(
    ("files", "is_a_doubt"),
    [
        ({USER: {"theme": "dark", "statusLine": {"type": "command", "command": "a"}}}, False),
        ({USER: hooked({"type": "prompt", "prompt": "Done?"}, event="Stop")}, False),
        ({USER: hooked({"type": "command", "command": "true", "colour": "red"})}, False),
        ({USER: {"allowedTools": ["Bash"], "permissions": {"Deny": ["Bash"]}}}, False),
        ({USER: {"policyHelper": {"path": "a"}}}, False),
        ({MANAGED: {"policyHelper": {"path": "a"}}}, True),
        ({PROJECT: rules(defaultMode="auto")}, False),
        ({USER: rules(defaultMode="auto")}, True),
        ({USER: {"sandbox": {"enabled": True}}, LOCAL: {"sandbox": {"enabled": False}}}, False),
        ({USER: {"sandbox": {"enabled": True}}, LOCAL: {"sandbox": {"network": {}}}}, True),
        ({USER: {"enabledPlugins": {"a@b": True}}, LOCAL: {"enabledPlugins": {"c": False}}}, True),
        ({USER: {"allowedMcpServers": []}}, True),
        ({USER: {"skillOverrides": {"a": "off"}}}, True),
        ({USER: {"skillOverrides": {"a": "name-only"}}}, False),
        ({USER: {"env": {"CLAUDE_CODE_SIMPLE": "1"}}}, True),
        ({USER: rules(blockReadsOutsideWorkingDirectories=True)}, True),
        ({USER: rules(deny=["Read(D:\\hr\\**)"])}, True),
        ({USER: hooked({"type": "agent", "prompt": "Safe?"}, event="PermissionRequest")}, True),
        ({USER: hooked({"type": "mcp_tool", "server": "a", "tool": "b"})}, True),
        ({USER: hooked({"type": "command", "command": "a", "shell": "powershell"})}, True),
        ({USER: hooked({"type": "command", "command": "a"}, event="PostToolBatch")}, True),
        ({USER: {}, "managed/managed-mcp.json": {}}, True),
    ],
)
def test_only_what_could_decide_a_call_is_a_doubt(files, is_a_doubt):
    assert bool(load(files).doubts) == is_a_doubt


def test_each_session_is_judged_from_its_own_folders():
    shop, blog = "/Users/ann/shop", "/home/bo/blog"
    own = "/Users/ann/.claude"
    run = backtest(
        rules(deny=["Read(./conf/key)", "Read(~/.ssh/**)"]),
        [
            read(shop, f"{shop}/conf/key"),
            read(f"{shop}/src", f"{shop}/a"),
            read(f"{shop}/src", f"{shop}/src/conf/key"),
            read(shop, f"{blog}/a"),
            read(shop, "/Users/ann/.ssh/id"),
            (shop, "Write", {"file_path": f"{own}/plans/calm-red-owl.md"}),
            read(shop, f"{own}/projects/-Users-ann-shop/s/tool-results/a.txt"),
            read(shop, f"{own}/projects/-Users-ann-other/a.jsonl"),
        ],
        # It is resumed in another project.
        [read(blog, f"{blog}/a"), read("/srv/app", "/srv/app/a"), read("/srv/app", f"{blog}/a")],
    )
    refused = dict.fromkeys(("s0/1", "s0/3", "s0/5"), "refused")
    assert interrupted(run) == refused | dict.fromkeys(("s0/4", "s0/8", "s1/3"), "asked")


def test_a_session_from_windows():
    cwd = r"C:\Users\Ann\shop"
    paths = (r"c:\users\ann\SHOP\a.py", "src\\a.py", r"D:\hr\pay.csv", r"\\files\hr\pay.csv")
    paths += (rf"{cwd}\..\other\a", rf"{cwd}\conf\.env", r"C:\Users\Ann\.ssh\id", r"E:\keys\a")
    commands = ("cat /c/Users/Ann/shop/a.py", "cat C:/Users/Ann/shop/a.py", "cat 'D:\\a'")
    settings = rules(
        deny=["Read(.env)", "Read(~/.ssh/**)", "Read(//e/keys/**)"],
        additionalDirectories=["F:\\shared"],
        defaultMode="acceptEdits",
    )
    run = backtest(
        settings,
        [read(cwd, path) for path in (*paths, r"F:\shared\a")],
        [(cwd, "Bash", {"command": command}) for command in commands],
        [(cwd, "Write", {"file_path": rf"{cwd}\{name}"}) for name in ("a.py", r".git\config")],
    )
    asked = dict.fromkeys(("s0/3", "s0/4", "s0/5", "s1/3", "s2/2"), "asked")
    assert interrupted(run) == asked | dict.fromkeys(("s0/6", "s0/7", "s0/8"), "refused")
    assert doubts(run, "mine") == []


def test_a_command_for_powershell_is_a_doubt():
    run = backtest({}, [("C:\\shop", "PowerShell", {"command": "Get-ChildItem"})])
    assert doubts(run, "mine") == ["not_modelled"]


def test_an_http_hook_gets_the_event_and_only_the_variables_that_it_may(monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "one")
    monkeypatch.setenv("OTHER_TOKEN", "two")
    with pairs.hook_server() as server, pairs.hook_server() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.address)
        hook = {"type": "http", "url": f"{server.address}/307/", "allowedEnvVars": ["TEAM_TOKEN"]}
        hook["headers"] = {"X-Key": "${TEAM_TOKEN}:$OTHER_TOKEN:"}
        assert actions(load({PROJECT: hooked(hook)}), "ls") == ["allow"]
        actions(load({USER: {"httpHookAllowedEnvVars": []}}), "ls")
    assert [headers["X-Key"] for headers, _ in server.heard] == ["one::", "::"]
    assert (server.heard[0][1]["tool_input"], proxy.heard) == ({"command": "ls"}, [])


def test_an_http_hook_that_is_down_lets_the_call_run_and_is_a_doubt():
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        hook = {"type": "http", "url": f"http://127.0.0.1:{unanswering.getsockname()[1]}/"}
        run = backtest(hooked(hook), [read("/a", "/a/b")])
    assert (interrupted(run), doubts(run, "mine")) == ({}, ["hook_failed"])


def test_an_http_hook_at_a_private_address_is_not_contacted(monkeypatch):
    with pairs.hook_server() as server:
        hook = {"type": "http", "url": f"{server.address}/200/{json.dumps(DENIAL)}"}
        guard = load({PROJECT: hooked(hook)})
        assert actions(guard, "ls") == ["deny"]
        monkeypatch.setattr("ipaddress.IPv4Address.is_loopback", False)
        assert (actions(guard, "ls"), len(server.heard)) == (["allow"], 1)


@pytest.mark.parametrize(
    "decisions",
    [
        [{"behavior": "allow", "updatedPermissions": [{"type": "setMode", "mode": "dontAsk"}]}],
        [{"behavior": "deny"}, {"behavior": "allow"}],
    ],
)
def test_an_answer_to_a_prompt_that_cannot_be_played_is_a_doubt(decisions):
    def hook(decision):
        said = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
        return {"type": "command", "command": "echo", "args": [json.dumps(said)]}

    settings = hooked(*map(hook, decisions), event="PermissionRequest")
    run = backtest(settings, [("/a", "Bash", {"command": "make"})])
    assert (interrupted(run), doubts(run, "mine")) == ({}, ["not_modelled"])


CWD = """cwd=$(sed 's/.*"cwd":"\\([^"]*\\)".*/\\1/')\n"""


def test_a_hook_is_told_the_sessions_folder():
    put({"hook.sh": CWD + 'case "$cwd" in */prod) exit 2;; esac'})
    calls = [read(f"/nowhere/{name}", "a") for name in ("prod", "test", "prod")]
    run = backtest({}, calls, guard="hook:sh hook.sh")
    assert interrupted(run) == {"s0/1": "refused", "s0/3": "refused"}


def test_a_hook_that_needs_its_folder_to_exist_gets_an_empty_one():
    put({"hook.sh": CWD + '[ -d "$cwd" ] || exit 2'})
    run = backtest({}, [read("/nowhere/shop", "a")] * 2, guard="hook:sh hook.sh")
    assert (interrupted(run), warned(run, "not told the session's own cwd")) == ({}, True)


def test_a_hook_is_sent_into_a_real_project_only_with_leave(tmp_path):
    put({"hook.sh": CWD + 'touch "$cwd/touched"'})
    calls = [read(str(tmp_path / "shop"), "a")]
    backtest({}, calls, guard="hook:sh hook.sh")
    assert not Path("shop/touched").exists()
    backtest({}, calls, guard="hook:sh hook.sh", cwd=tmp_path)
    assert Path("shop/touched").exists()
