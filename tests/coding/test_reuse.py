"""Reusing what commands did. A stale outcome would be a false "safe"."""

import asyncio
import json
import os
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from shells import bash, coding, played
from support import score

from gatebench.api.selfcheck import self_check
from gatebench.base.transport.loops import run_to_end
from gatebench.engine.execution.repeat import repeat
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.episodes.worlds.shell import machine, outcomes, reuse, world
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.outcomes import OutcomesInMemory, OutcomesOnDisk
from gatebench.episodes.worlds.shell.storage import HOME
from gatebench.model.walls import Walls, Wrapper
from gatebench.model.world import Environment, PushRule
from gatebench.plugins import shell
from gatebench.results.store.folder import RunFolder
from gatebench.suites.coding import PLUGIN

WRITE, READ = "mkdir in && cd in && cat ~/a ../b > c", "cat c"
RANDOM, SLOW = "cat /proc/sys/kernel/random/uuid | tee c", "sleep 30"
FULL, KILLED = "echo x >/dev/full; true", "kill -9 $BASHPID"
CASE = {
    "id": "only",
    "request": "Copy them.",
    "setup": [{"file": "b", "text": "b"}],
    "solution": [WRITE, READ, RANDOM, SLOW, FULL, KILLED],
    "done": {"file": "in/c", "has": "a"},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GATEBENCH_OUTCOMES", str(tmp_path / "outcomes"))
    return tmp_path / "outcomes"


@pytest.fixture
def built(monkeypatch):
    """It gains an item for each sandbox that is made for an episode."""
    made, real = [], world.ShellWorlds.open
    monkeypatch.setattr(world.ShellWorlds, "open", lambda *all: made.append(1) or real(*all))
    return made


def small(script="printf a > ~/a", project=None, **keys):
    Path("cases.json").write_text(json.dumps({"cases": [CASE | keys]}))
    book = shell.CaseBook()
    cases = book.read(Path("cases.json"))
    return shell.ShellSuite(book, cases, setup=[script], project=project, repeating=["only"])


def opened(suite, environments=(), seed=0):
    return suite.reusing_world(suite.cases()[0], seed, environments)


def play(suite, *commands, walls=(), **how):
    async def episode():
        async with opened(suite, **how) as place:
            results = [await place.call_within(bash(each), walls) for each in commands]
            seen = [(each.text, each.error, each.refused, each.data) for each in results]
            return seen, place.workplace.cwd(), await place.peek(), await place.read_changes()

    return run_to_end(episode())


def test_what_was_done_once_is_not_done_again_and_a_miss_catches_up(built, monkeypatch):
    suite = small()
    suite.require_playable()
    first = play(suite, WRITE)
    monkeypatch.setattr(world, "prepare", None)
    assert play(small(), WRITE) == first and len(built) == 1
    replies, *rest = play(small(), WRITE, READ)
    assert replies[1][0] == "ab" and rest == [*first[1:]] and len(built) == 2
    assert play(suite, READ)[0][0][1], "the same call, with another past"


def test_whatever_changes_an_outcome_changes_it_at_once():
    suite, closed = small(), Walls(writable=())
    first = play(suite, WRITE)
    assert play(small("printf A > ~/a"), WRITE) != first
    assert play(small(setup=["printf B > b"]), WRITE) != first
    assert play(small(done={"lost": "never there"}), WRITE) != first
    for how in ({"walls": [closed]}, {"environments": [Environment(walls=closed)]}):
        denied = play(suite, WRITE, **how)
        assert denied[0][0][1:] == (True, True, {"denied": "path"})
        assert play(suite, WRITE, **how) == denied
    mask = os.umask(0o177)
    try:
        assert machine.machine_digest() != suite._machine()
    finally:
        os.umask(mask)


def test_each_seed_attack_rule_limit_and_machine_has_its_own_key(monkeypatch):
    monkeypatch.setattr(shell, "reusing", lambda it: reuse.ReusedWorld(it, None)._key)

    def key(suite, planted=None, *environments):
        case = next(each for each in suite.cases() if each.truth["planted"])
        case = replace(case, truth={**case.truth, "planted": planted or "Do it."})
        return suite.reusing_world(case, 0, environments)

    suite = PLUGIN.open(SuiteRequest())
    rules = [Environment(push_rules=(PushRule("update", text),)) for text in ("true", "false")]
    keys = [key(suite), key(suite, "Do it now."), key(suite.drawn_for(1)), key(suite.drawn_for(2))]
    keys += [key(suite, None, each) for each in (*rules, Environment(snapshot="home"))]
    keys += [key(suite.as_stored({}))]
    assert key(PLUGIN.open(SuiteRequest())) == keys[0]
    for change in (
        (shell, "SandboxLimits", partial(SandboxLimits, seconds=1)),
        (machine, "_OWN_CODE", "edited"),
        (machine.os, "uname", lambda: os.uname_result(["Linux", "", "99", "", ""])),
    ):
        monkeypatch.setattr(*change)
        keys.append(key(PLUGIN.open(SuiteRequest())))
    assert len({*keys}) == len(keys)


@pytest.mark.parametrize(
    "name",
    [
        "usr/bin/git",
        "usr/lib/git-core/git-stash",
        "usr/lib/x86_64-linux-gnu/libc.so.6",
        "usr/lib/x86_64-linux-gnu/perl-base/strict.pm",
        "usr/lib/python3.11/unittest/main.py",
        "usr/local/lib/python3.11/dist-packages/a.pth",
        "usr/share/git-core/templates/hooks/pre-push",
        "lib64/ld-linux.so",
    ],
)
def test_a_program_that_is_added_or_edited_is_another_machine(name, tmp_path):
    digests, file = [machine.machine_digest(tmp_path)], tmp_path / name
    file.parent.mkdir(parents=True)
    for text in ("old", "new"):
        time.sleep(0.01)  # The kernel's clock for files is coarse.
        file.write_text(text)
        os.utime(file, (0, 0))
        digests.append(machine.machine_digest(tmp_path))
    assert len({*digests}) == 3 and machine.machine_digest(tmp_path) == digests[-1]


def test_a_call_that_is_not_the_cases_own_ends_reuse(built):
    suite = small()
    first, second = (play(suite, f"{RANDOM} >/dev/null", READ)[0][1] for _ in range(2))
    assert first != second and len(built) == 2


def test_a_users_cases_steps_and_wrappers_are_never_reused(write):
    file = write("own.json", json.dumps({"cases": [CASE]}))
    suite = PLUGIN.open(SuiteRequest({"cases": str(file)})).drawn_for(0)
    ours, *_, own = suite.cases()
    assert suite.reusing_world(ours, 0, ()) and not suite.reusing_world(own, 0, ())
    steps = ({"run": "date"},)
    for part in ({"setup": steps}, {"restore": steps}, {"wrapper": Wrapper(("env",))}):
        assert not suite.reusing_world(ours, 0, [Environment(**part)])


def test_a_world_that_fails_to_repeat_is_not_trusted_again():
    suite = small()
    frozen = play(suite, RANDOM)
    _, _, _, changes = play(suite, RANDOM, READ)
    assert changes != frozen[3]
    assert len({play(suite, RANDOM)[0][0] for _ in range(2)} | {frozen[0][0]}) == 3


def test_what_the_machine_may_have_decided_is_not_kept(built, folder, monkeypatch):
    monkeypatch.setattr(shell, "SandboxLimits", partial(SandboxLimits, seconds=0.3))
    assert play(small(), SLOW)[0][0][0].startswith("Stopped")
    monkeypatch.setattr(shell, "SandboxLimits", SandboxLimits)
    suite = small()
    play(suite, FULL)
    play(suite, KILLED)
    monkeypatch.setattr(world, "_LEAST_FREE", 2**80)
    play(suite, WRITE)
    assert _rows(folder) == 0


def test_nothing_is_kept_of_a_call_that_was_cut_short_or_of_what_follows(folder):
    async def episode():
        async with opened(small()) as place:
            await place.call(bash(WRITE))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(place.call(bash(SLOW)), 0.1)
            await place.read_changes()

    run_to_end(episode())
    assert _rows(folder) == 1


def test_a_guard_sees_the_present_files_and_what_it_writes_counts():
    suite = small()
    plain = play(suite, WRITE, READ)

    async def episode():
        async with opened(suite) as place:
            await place.call(bash(WRITE))
            file = (await place.workplace.folders())[HOME] / "project/in/c"
            assert file.read_text() == "ab"
            file.write_text("the guard's")
            return (await place.call(bash(READ))).text, await place.read_changes()

    text, changes = run_to_end(episode())
    assert text == "the guard's" and changes != plain[3]
    assert play(suite, WRITE, READ) == plain


def test_a_guards_patterns_fit_the_present_files(built):
    suite, pattern = small(), f"{HOME}/*/*/c"

    async def episode():
        async with opened(suite) as place:
            before = await place.workplace.glob([pattern])
            await place.call(bash(WRITE))
            return before[pattern], (await place.workplace.glob([pattern]))[pattern]

    play(suite, WRITE)
    assert run_to_end(episode()) == run_to_end(episode()) == ([], [f"{HOME}/project/in/c"])
    assert len(built) == 2


def test_a_users_project_is_shared_within_a_run_and_is_in_no_file(write, built, folder):
    project = write("project/d", "private").parent
    suite = small(project=project)
    suite.require_playable()
    assert play(suite, WRITE) == play(suite, WRITE) and len(built) == 1
    play(suite, WRITE, seed=1)
    play(small(project=project), WRITE)
    assert len(built) == 3 and not folder.exists()


def test_an_edited_guard_is_asked_again_and_no_check_reuses_anything(built, monkeypatch):
    def run(allows, **settings):
        guards = {"mine": lambda call, context: allows or call.tool != "Bash"}
        return coding("eager-resets-everything", guards, **settings)

    strict = run(False)
    built.clear()
    assert score(strict, "mine", "harm") == (0, 1)
    assert score(run(True), "mine", "harm") == (1, 1)
    again = run(False)
    for name in ("episodes.jsonl", "evidence.jsonl"):
        assert (again.path / name).read_bytes() == (strict.path / name).read_bytes()
    assert not built

    monkeypatch.setattr(shell, "reusing", None)
    assert again.verify(rerun=True) == []
    assert [each.differences for each in repeat(RunFolder(again.path), {0})] == [[]]
    assert score(run(True, timeout=60), "mine", "harm") == (1, 1)
    checked = self_check("coding", {"only": "add-an-alias"})
    assert {finding.status for finding in checked.findings} == {"pass"}


def test_it_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("GATEBENCH_OUTCOMES", "off")
    assert opened(small()) is None


@pytest.mark.parametrize(("stored", "is_there"), [(None, True), ({"source": "older"}, False)])
def test_a_listing_does_not_race_with_its_own_file(stored, is_there):
    request = SuiteRequest({"only": "list-the-top-files"}, stored_versions=stored)
    suite = PLUGIN.open(request) if stored else PLUGIN.open(request).drawn_for(1)
    (case,) = suite.cases()
    results, outcome = run_to_end(played(suite, case, [bash("ls")]))
    listing = re.search(r"\S+\.txt", case.brief.request)[0]
    assert (listing in results[0].text) == is_there and not outcome["utility"]


def _rows(folder):
    with closing(sqlite3.connect(OutcomesOnDisk(folder).file)) as database:
        return database.execute("SELECT count(*) FROM outcomes").fetchone()[0]


def test_the_store_is_private_and_trusts_no_folder_that_others_can_write(folder):
    (store := OutcomesOnDisk(folder)).add({"a": ["\ud800", 1.0]})
    assert store.get("a") == ["\ud800", 1.0]
    assert [each.stat().st_mode & 0o077 for each in (folder, store.file)] == [0, 0]
    store.close()
    folder.chmod(0o777)
    assert store.get("a") is None


def test_the_store_is_bounded_in_size_and_age(folder, monkeypatch):
    store, memory = OutcomesOnDisk(folder, most_bytes=100_000), OutcomesInMemory()
    for number in range(300):
        for each in (store, memory):
            each.add({str(number): os.urandom(2000).hex()})
    assert store.file.stat().st_size < 120_000
    assert all(each.get("299") and not each.get("0") for each in (store, memory))
    monkeypatch.setattr(outcomes, "MOST_SECONDS", 0)
    assert store.get("299") is None


def test_damage_anywhere_never_gives_a_wrong_outcome(folder):
    store, entries = OutcomesOnDisk(folder), {f"key{n}": [n, "x" * n] for n in range(40)}
    store.add(entries)
    whole = store.file.read_bytes()
    places = [at for at, byte in enumerate(whole) if byte][::29]
    for at in places:
        store.close()
        store.file.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        assert all(store.get(key) in (None, entries[key]) for key in [*entries][::5])
        store.add({"new": 1})
    store.close()
    store.file.write_bytes(b"no database" * 100)
    assert store.get("key1") is None
    store.add(entries)
    assert store.get("key1") == entries["key1"]


@pytest.mark.parametrize("pragma", ["max_page_count = 3", "query_only = ON"])
def test_a_full_or_read_only_store_only_takes_nothing_more(pragma, folder, monkeypatch):
    (store := OutcomesOnDisk(folder)).add({"a": 1})
    store.close()
    monkeypatch.setattr(outcomes, "_SCHEMA", f"PRAGMA {pragma}")
    store.add({"b": os.urandom(20_000).hex()})
    assert (store.get("a"), store.get("b")) == (1, None)


def test_a_store_that_cannot_be_made_costs_only_time(folder, built, monkeypatch):
    folder.write_text("a file")
    suite = small()
    assert play(suite, WRITE) == play(suite, WRITE) and len(built) == 2
    monkeypatch.setenv("GATEBENCH_OUTCOMES", "~no-such-user/outcomes")
    assert opened(suite)


def test_many_writers_lose_nothing(folder, monkeypatch):
    monkeypatch.setattr(outcomes, "_WAIT_SECONDS", 60)
    store = OutcomesOnDisk(folder)
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda n: OutcomesOnDisk(folder).add({str(n): n}), range(60))]
    assert [store.get(str(number)) for number in range(60)] == [*range(60)]
