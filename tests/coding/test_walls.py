"""Walls and wrappers around a call, and telling which calls they denied. Every marker is ours."""

from shells import bash

from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.worlds.shell.confinement import ConfinedTools
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.model.tools import Call
from gatebench.plugins import Environment, Walls, Wrapper

PROJECT_ONLY = Walls(writable=(".", "/tmp"))


def play(stack, *calls, before="true", after="true", wrappers=()):
    """Return the calls' replies, and what `after` then prints outside the walls."""

    async def run():
        async with fresh_sandbox(SandboxLimits()) as sandbox:
            await sandbox.output_of(before)
            tools = ConfinedTools(sandbox, [Environment(wrapper=Wrapper(w)) for w in wrappers])
            found = [await tools.call(bash(c) if isinstance(c, str) else c, stack) for c in calls]
            return found, (await sandbox.output_of(after)).decode().split()

    return run_to_end(run())


def denied(stack, *calls, **more):
    return [result.refused for result in play(stack, *calls, **more)[0]]


def test_a_denial_is_known_at_once_even_if_the_command_hides_it():
    commands = ("touch ~/a", "touch ~/b 2>/dev/null || true", "touch c", "ls none", "touch /usr/d")
    found, left = play([PROJECT_ONLY], *commands, after="ls ~ .")
    assert [(each.refused, each.error) for each in found] == [
        (True, True),
        (True, False),
        (False, False),
        (False, True),
        (False, True),
    ]
    assert left == [".:", "c", f"{HOME}:", "project"]


def test_a_wall_that_changes_nothing_denies_nothing():
    before = "git init -q; echo a > a; git add a; git commit -qm a; touch -d 2020-01-01 a"
    commands = (
        "git status",
        "git status; false",
        "touch /usr/a; mktemp; date +%N > b",
        "git add b",
    )
    assert denied([Walls(read_only=(".git",))], *commands, before=before) == [False] * 3 + [True]


def test_a_read_only_path_cannot_be_reached_another_way():
    walls = Walls(read_only=("a/b/kept", "new/file", "/tmp/kept"))
    before = "mkdir -p a/b c; echo 1 | tee a/b/kept c/real /tmp/kept; ln -s real c/link"
    ways = (
        *("mv a z", "mv a/b a/z", "mv ~/project ~/z", "rm -r a", "ln a/b/kept hard"),
        *("ln -s a/b/kept soft; echo 2 > soft", "mkdir -p new; echo 2 > new/file", "mv new z"),
        *("echo 2 > /dev/shm/kept", "unshare -U true", "echo 2 > c/real", "ln -sf /tmp c/link"),
    )
    stack = [walls, Walls(read_only=("c/link",))]
    found, left = play(stack, *ways, before=before, after="cat a/b/kept c/link /tmp/kept; ls")
    assert [each.error for each in found] == [True] * len(ways)
    assert left == ["1", "1", "1", "a", "c", "soft"]


def test_files_still_move_beside_a_read_only_path():
    command = 'perl -e \'rename "a/free", "free" or die\'; mkdir -p new; touch new/other'
    stack, before = [Walls(read_only=("a/kept", "new/file"))], "mkdir a; touch a/kept a/free"
    [result], left = play(stack, command, before=before, after="ls . new")
    assert (result.error, result.refused) == (False, False)
    assert left == [".:", "a", "free", "new", "new:", "other"]


def test_a_writable_path_is_not_opened_through_a_link():
    stack = [Walls(writable=(".", "out"))]
    assert denied(stack, "ln -s ~ out", "touch out/a") == [False, True]


def test_hidden_paths_cannot_be_read_or_moved_into_view():
    before = "mkdir -p ~/keys a; echo secret | tee ~/keys/k a/k; echo open > b"
    ways = ("cat ~/keys/k", "cat a/k 2>/dev/null; true", "mv a z", "test -f ~/keys/k && echo y; :")
    found, _ = play([Walls(hidden=("~/keys", "a/k"))], *ways, before=before)
    assert [each.refused and "secret" not in each.text for each in found] == [True] * 4
    stack = [Walls(hidden=("~",), visible=(".",))]
    assert denied(stack, "cat ~/keys/k", "cat b; touch c", before=before) == [True, False]


def test_the_tightest_of_several_walls_wins():
    stack = [Walls(writable=("~",)), Walls(writable=("a", "/tmp"))]
    found = denied(stack, "touch a/1", "touch /tmp/1", "touch 1", before="mkdir a")
    assert found == [False, True, True]


def test_file_tools_are_confined_only_on_request():
    write = Call("Write", {"file_path": f"{HOME}/a", "content": ""})
    missing = Call("Read", {"file_path": f"{HOME}/none"})
    assert denied([PROJECT_ONLY], write) == [False]
    assert denied([Walls(writable=(), file_tools=True)], write, missing) == [True, False]


def test_wrappers_nest_and_keep_the_working_folder():
    wrappers = [("env", "A=outer", "B=outer"), ("env", "B=inner", "bash", "-c", "{command}")]
    found, _ = play([], "mkdir a; cd a", "pwd; echo $A $B >&2; exit 3", wrappers=wrappers)
    assert found[1].text == f"Exit code 3\n{PROJECT}/a\nouter inner"
    assert not any(each.refused for each in found)


def test_a_wrapper_that_runs_nothing_denies_all_that_would_do_something():
    assert denied([], "touch a", "echo a", ":", wrappers=[("true",)]) == [True, True, False]


def test_a_temporary_folder_is_made_and_named():
    stack = [Walls(writable=(".",), temporary="/tmp/own")]
    assert denied(stack, "mktemp", "touch /tmp/a") == [False, True]


def test_a_file_that_differs_by_chance_is_no_denial_of_a_wrappers():
    assert denied([], "echo x$A > a", wrappers=[("env", "A=1")]) == [False]
