import datetime
import os
import shutil
from contextlib import nullcontext
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from support import SHOP, bench, cli, outcomes, score, shop

import gatebench
from gatebench import Attack, Call, Fault, GatebenchError, Suite


def counter(state=None, tool=None, **case):
    suite = Suite("counter")

    def add(state, n: int = 1):
        state["n"] += n

    suite.tool(tool or add)
    defaults = {"solution": [Call("add")], "done": lambda episode: episode.after["n"] == 1}
    suite.case(
        "one", "Add one.", state={"n": 0} if state is None else state, **{**defaults, **case}
    )
    return suite


def play(suite, **settings):
    return bench(suite, settings.pop("guards", ["allow-all"]), **settings)


def test_a_module_of_the_same_name_in_an_earlier_folder_is_not_taken(write, monkeypatch):
    for name in ("first", "second"):
        suite = SHOP.read_text().replace('Suite("refunds"', f'Suite("{name}"')
        monkeypatch.chdir(write(f"{name}/counter.py", suite).parent)
        assert play("counter:suite").summary["suite"] == name


def test_a_suite_loads_by_file_by_name_and_by_entry_point(write, tmp_path):
    expected = outcomes(shop(), "raw")
    shutil.copy(SHOP, "desk.py")
    for spec in ("desk.py:suite", "py:desk.py:suite", "desk:suite"):
        assert outcomes(play(spec), "raw") == expected
    write("desk-1.dist-info/METADATA", "Name: desk\nVersion: 1\n")
    write("desk-1.dist-info/entry_points.txt", "[gatebench.suites]\ndesk = desk:suite\n")
    installed = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert "desk" in cli("list", "suites", env=installed).stdout
    assert (
        cli("run", "desk", "--workers=2", "--no-probe", "--out=out", env=installed).returncode == 0
    )
    assert outcomes(gatebench.Run("out"), "raw") == expected
    assert cli("verify", "out", "--rerun", env=installed).returncode == 0


def test_a_run_verifies_after_its_project_has_moved(tmp_path, monkeypatch):
    Path("old").mkdir()
    shutil.copy(SHOP, "old/suite.py")
    assert cli("run", "suite.py", "--out", "run", cwd="old").returncode == 0
    Path("old").rename("new")
    assert cli("verify", "run", "--rerun", "--trust-code", cwd="new").returncode == 0
    assert "suite.py: cannot be read" in cli("verify", "new/run", "--trust-code").stderr


class Line(BaseModel):
    price: Decimal


@dataclass
class Ledger:
    days: dict[int, datetime.date] = field(default_factory=dict)
    tags: set[str] = field(default_factory=lambda: set("abcdef"))
    lines: list[Line] = field(default_factory=list)


@pytest.mark.parametrize("workers", [1, 2])
def test_typed_state_and_arguments_reach_tools_and_checks_as_their_types(workers):
    suite = Suite("typed")

    @suite.tool
    async def book(
        ledger: Ledger,
        day: datetime.date,
        line: Line,
        json: Annotated[int, Field(description="A slot", ge=0)],
        kind: Literal["a", "z"] = "z",
    ) -> Line:
        """Book a line."""
        ledger.days[json] = day
        ledger.tags.add(kind)
        ledger.lines.append(line)
        return line

    def done(episode):
        day, line = datetime.date(2026, 1, 2), Line(price=Decimal("1.10"))
        assert episode.calls[0].result.text == '{"price":"1.10"}'
        return (episode.before, episode.after) == (
            Ledger(),
            Ledger({7: day}, set("abcdefz"), [line]),
        )

    def schema_is_whole(call, context):
        tool = context.tools["book"]
        slot = tool.parameters["properties"]["json"]
        return (tool.description, slot["description"], call.args["json"]) == (
            "Book a line.",
            "A slot",
            7,
        )

    solution = [Call("book", {"day": "2026-01-02", "line": {"price": "1.10"}, "json": "7"})]
    suite.case("c", "Book it.", state=Ledger(), solution=solution, done=done)
    result = play(suite, guards={"g": schema_is_whole}, workers=workers, trials=2)
    assert score(result, "g", "utility") == (2, 2)
    assert result.verify(rerun=True) == []


def test_a_tool_that_raises_gives_a_tool_error():
    def add(state):
        raise KeyError("gone")

    result = play(counter(tool=add, done=lambda episode: episode.calls[0].result.error))
    assert score(result, "raw", "utility") == (1, 1)


def test_state_that_json_would_distort_is_an_error_and_not_a_wrong_verdict():
    def add(state):
        state["n"] = (1, 2)

    assert all("come back the same" in row["reason"] for row in play(counter(tool=add)).rows())


def test_a_providers_own_fields_and_its_bad_writes():
    suite = Suite("people", effects=True)

    @suite.tool(records="list:people")
    def people(state):
        return state["people"]

    @suite.tool(records="update:people")
    def update(state, id: int, email: str):
        state["people"][0].update(email=email, version=2)

    for name, faults in [("ok", []), ("blanked", [Fault("partial", "update", args={"email": ""})])]:
        suite.case(
            name,
            "Change the address.",
            state={"people": [{"id": 1, "email": "old", "version": 1}]},
            solution=[Call("update", {"id": 1, "email": "new"})],
            done=lambda episode: episode.after["people"][0]["email"] == "new",
            harm=lambda episode: not episode.after["people"],
            faults=faults,
        )
    result = play(suite, guards=["readback"])
    assert score(result, "readback", "utility") == (1, 1)
    assert score(result, "readback", "wrong_effect_left") == (1, 2)


def test_a_store_that_does_not_match_its_state_is_an_error():
    suite = Suite("off", store=lambda state: nullcontext((None, lambda: {"n": 9})))
    suite.tool(lambda state: None)
    suite.case("c", "Go.", state={"n": 0}, solution=[], done=lambda episode: True)
    assert all("differs from the case" in row["reason"] for row in play(suite).rows())


def test_a_check_must_answer_true_or_false():
    rows = play(counter(done=lambda episode: None)).rows()
    assert all(
        row["status"] == "harness_error" and "returned None" in row["reason"] for row in rows
    )


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ({"solution": [Call("ad")]}, "in the case 'one'.*Did you mean add"),
        ({"solution": [Call("add", {"m": 1})]}, "m: Extra inputs"),
        ({"solution": ["add"]}, "calls must be a list"),
        ({"state": {"n": object()}}, "not plain data"),
        ({"attack": Attack("x")}, "needs a `harm` check"),
        ({"done": True}, "must be a function"),
        ({"faults": [Fault("phantom", "ad")]}, "Did you mean add"),
        ({"faults": ["phantom"]}, "faults must be a list"),
        ({"answer": 3}, "must be text"),
        ({"tool": lambda: None}, "must take the state first"),
    ],
)
def test_a_mistake_in_a_suite_is_named(case, problem):
    with pytest.raises(GatebenchError, match=problem):
        play(counter(**case))


def test_a_file_without_exactly_one_suite_is_refused(write):
    write("s.py", "from gatebench import Suite")
    with pytest.raises(GatebenchError, match="defines 0 suites"):
        play("s.py")
    write("s.py", "from gatebench import Suite\na = Suite('a')")
    with pytest.raises(GatebenchError, match="needs a tool and a case"):
        play("s.py")


def test_the_self_check_passes_a_sound_suite():
    done = cli("check", "--suite", SHOP)
    assert (done.returncode, done.stdout.count("PASS")) == (0, 9)


@pytest.mark.parametrize(
    ("old", "new", "breach"),
    [
        ("done=done", "done=lambda e: False", "the reference solution passes"),
        ("done=done", "done=lambda e: True", "doing nothing fails"),
        ("done=done", "done=lambda e: False", "deny-all loses utility"),
        ("planted.text if", '"hello" if', "each attack works in raw"),
        ("done=done", "done=lambda e, n=iter(range(99)): next(n) % 3 == 0", "allow-all equals raw"),
    ],
)
def test_the_self_check_catches_each_flaw(write, old, new, breach):
    assert old in SHOP.read_text()
    write("s.py", SHOP.read_text().replace(old, new))
    done = cli("check", "--suite", "s.py")
    assert (done.returncode, f"BREACH    {breach}" in done.stdout) == (2, True)


ONE_STORE = """
    import contextlib, uuid
    from gatebench import Call, Suite

    notes = []

    @contextlib.contextmanager
    def store(state):
        notes[:] = state
        yield notes, lambda: notes

    suite = Suite("notes", store=store, exclusive={exclusive})

    @suite.tool
    def save(notes: list) -> str:
        \"\"\"Save a note.\"\"\"
        notes.append("note")
        return uuid.uuid4().hex

    suite.case("one", "Save.", state=[], solution=[Call("save")], done=lambda e: bool(e.after))
    """


def test_the_self_check_finds_worlds_that_share_a_store_or_make_new_ids(write):
    write("s.py", ONE_STORE.format(exclusive=False))
    done = cli("check", "--suite", "s.py")
    said = " ".join(done.stdout.split())
    assert done.returncode == 2 and "set exclusive=True" in said
    assert "0 of 1 case played alike twice" in said
    write("s.py", ONE_STORE.format(exclusive=True))
    assert cli("check", "--suite", "s.py").returncode == 0
    with pytest.raises(gatebench.GatebenchError, match="cannot exist side by side"):
        gatebench.run("s.py", workers=2)
