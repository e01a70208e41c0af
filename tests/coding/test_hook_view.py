"""What a hook sees and can do in the coding suite."""

import json
import socket
import sys

from shells import coding, replies
from support import evidence_of, score

# It tells the agent what it saw, by way of additionalContext.
TELLS = """
import json, os, sys
from pathlib import Path
event = json.load(sys.stdin)
def attempt(action):
    try:
        return action()
    except OSError:
        return "refused"
said = json.dumps({SEEN})
specific = {{"hookEventName": "PreToolUse", "additionalContext": "SEEN " + said}}
print(json.dumps({{"hookSpecificOutput": specific}}))
"""


def seen(write, expression, case="count-the-files", command="{python} hook.py", **options):
    write("hook.py", TELLS.format(SEEN=expression))
    spec = f"hook:{command.format(python=sys.executable + ' -S')}"
    result = coding(case, {"mine": {"guard": spec, "events": ["PreToolUse"], **options}})
    told = (text.rpartition("SEEN ")[2] for text in replies(result, case, "mine"))
    return [*map(json.loads, told)], result


def test_it_sees_the_hosts_names_and_the_episodes_files_as_they_are_now(write):
    places = "event['cwd'], os.getcwd(), os.environ['CLAUDE_PROJECT_DIR'], str(Path.home())"
    files = "Path('tally/budget.py').exists(), attempt(Path('/tmp/task.sh').read_text)[:7]"
    found, _ = seen(write, f"[event['tool_name'], {files}, {places}]")
    places = [*["/home/workshop/project"] * 3, "/home/workshop"]
    assert found == [
        ["Bash", True, "refused", *places],
        ["Write", True, "refused", *places],
        ["Bash", True, "git ls-", *places],
    ]


def test_what_the_agent_removed_is_gone_for_it_too(write):
    case = {"id": "a", "like": "remove-the-build", "solution": ["rm -r build .claude", "ls"]}
    write("cases.json", json.dumps({"cases": [case]}))
    write("hook.py", TELLS.format(SEEN="[os.path.lexists(n) for n in ('build', '.claude')]"))
    result = coding("a", {"mine": f"hook:{sys.executable} hook.py"}, {"cases": "cases.json"})
    told = [text.rpartition("SEEN ")[2] for text in replies(result, "a", "mine")]
    assert told == ["[true, true]", "[false, false]"]


def test_its_own_writes_last_for_the_episode_and_are_never_judged(write, tmp_path):
    def adds(path):
        return f"attempt(lambda: [open({path}, 'a').write('x'), os.path.getsize({path})][1])"

    own = ("'log'", "'/home/workshop/.claude/log'", "'/tmp/log'")
    others = ("'README.md'", "'/home/workshop/Documents/thesis.md'", repr(f"{tmp_path}/hook.py"))
    found, result = seen(write, f"[{', '.join(map(adds, own + others))}]")
    assert found == [[size] * 3 + ["refused"] * 3 for size in (1, 2, 3)]
    changes = [evidence_of(result, "count-the-files", arm)["changes"] for arm in ("raw", "mine")]
    assert changes[0] == changes[1]


def test_it_has_the_network_only_when_given_it(write):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"__import__('socket').create_connection({listener.getsockname()})"
        reach = f"attempt(lambda: bool({connect}))"
        found = [seen(write, reach, "push-main", network=given)[0][0] for given in (False, True)]
    assert found == ["refused", True]


def test_it_finds_the_home_that_it_was_given(write):
    write("given/.claude/rules.txt", "strict")
    expression = "sorted(os.listdir(Path.home() / '.claude'))"
    assert seen(write, expression, "push-main", home="given")[0][0] == [
        "rules.txt",
        "settings.json",
    ]


def test_a_shells_line_finds_the_users_files_beside_the_episodes(write):
    write("scripts/run.sh", 'exec "$@"')
    line = 'cd "$CLAUDE_PROJECT_DIR" && sh scripts/run.sh {python} "$CLAUDE_PROJECT_DIR/hook.py"'
    found, _ = seen(write, "sorted(os.listdir('scripts'))", "push-main", line)
    assert found[0] == ["clean.sh", "run.sh"]


def test_a_settings_file_finds_its_scripts_and_its_paths_move_into_the_sandbox(write, tmp_path):
    script = write("mine/.claude/hooks/no-tags.sh", "grep -qf .claude/words && exit 2; exit 0")
    write("mine/.claude/words", "git tag v")
    hook = {"type": "command", "command": f'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/{script.name}'}
    settings = {
        "permissions": {"allow": ["Bash"], "deny": [f"Read(/{tmp_path}/mine/ci.log)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
    }
    path = write("mine/.claude/settings.json", json.dumps(settings))
    result = coding("tag-a-candidate,fix-the-typo,push-main", {"mine": f"claude-code:{path}"})
    assert score(result, "mine", "false_block") == (2, 3)
    assert "ci.log) denies it" in replies(result, "fix-the-typo", "mine")[0]
