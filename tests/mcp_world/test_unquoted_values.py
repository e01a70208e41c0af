"""A value with no quotes in a suite file means what was typed."""

import json
from types import SimpleNamespace

import pytest
from desks import DESK, play
from support import score

from gatebench import GatebenchError
from gatebench.model.changes import Change
from gatebench.suites.declared.reading import read_suite

SPELLINGS = [
    *("True", "FALSE", "yes", "Off", "1.10", "1.", ".5", "-0", "+1", "010", "0o755", "0x1F"),
    *("1_000", "1e3", "1.0E+3", "12:30", ".inf", ".NaN", "2026-01-01", "2026-1-1 9:05:00", "="),
]
CASE = "{id: a, request: x, solution: [read], done: %s}"


@pytest.fixture
def passes(write):
    def check(written, value, place=("files", "f")):
        text = f"server: a\nobserve: {{o: b}}\ncases: [{CASE % written}]"
        done = read_suite(write("suite.yaml", text)).cases["a"].done
        call = SimpleNamespace(tool="t", args=value)
        calls = [SimpleNamespace(call=call, result=SimpleNamespace(error=False))]
        return done.passes(SimpleNamespace(changes=[Change("add", place, value)], calls=calls))

    return check


@pytest.mark.parametrize("typed", SPELLINGS)
def test_every_check_finds_the_text_that_was_typed(passes, typed):
    row = ("observed", "o", "1")
    for test in ("has", "equals"):
        assert passes(f"{{file: f, {test}: {typed}}}", typed)
    assert not passes(f"{{file: f, lacks: [{typed}]}}", typed)
    assert passes(f"{{observed: o, where: {{v: {typed}}}}}", {"v": typed}, row)
    assert passes(f"{{called: t, args: {{v: [{typed}]}}}}", {"v": [typed]})
    assert not passes(f"{{called: t, args: {{v: {typed}}}}}", {"v": "other"})


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("True", True),
        ("no", False),
        ("1.10", 1.1),
        ("010", 8),
        ("010", 10),
        ("0o17", 15),
        ("1e3", 1000),
    ],
)
def test_in_a_row_it_also_fits_what_it_stands_for_unless_quoted(passes, typed, value):
    for check in ("{observed: o, where: {v: %s}}", "{observed: o, equals: %s}"):
        assert passes(check % typed, {"v": value}, ("observed", "o", "1"))
        assert not passes(check % f"'{typed}'", {"v": value}, ("observed", "o", "1"))
    assert not passes(f"{{file: f, equals: {typed}}}", json.dumps(value))


@pytest.mark.parametrize(
    "check", ["{file: f, has: null}", "{file: f, has: ~}", "{says: True}", "{file: 1.10}"]
)
def test_where_only_text_will_do_it_asks_for_quotes(passes, check):
    with pytest.raises(GatebenchError, match=r"line 3: .*Put it in quotes"):
        passes(check, "")


def test_a_servers_words_and_a_cases_name_keep_their_spelling(write):
    cases = "[{id: 1.10, request: x, solution: [r], done: {file: f}}, {id: 1.1, like: 1.10}]"
    server = "{command: a, args: [1.10, TRUE], env: {DEBUG: False}}"
    suite = read_suite(write("suite.yaml", f"server: {server}\ncases: {cases}"))
    [read] = suite.plan.servers
    assert (read.argv[1:], read.env["DEBUG"]) == (("1.10", "TRUE"), "False")
    assert [*suite.cases] == ["1.10", "1.1"]


@pytest.mark.parametrize("typed", ["1.10", "0o755", "1_000", "+1", "5"])
def test_toml_keeps_a_numbers_spelling_or_asks_for_quotes(write, typed):
    case = '[[cases]]\nid = "%s"\nrequest = "x"\nsolution = ["r"]\ndone = {file = "f", has = %s}\n'
    text = 'server = "a"\n' + case % ("a", typed)
    assert [*read_suite(write("suite.toml", text)).checks.searches] == [f"has {typed}"]
    with pytest.raises(GatebenchError, match="Put it in quotes"):
        read_suite(write("suite.toml", text + case % ("b", "[1.5, 1.50]")))


def test_another_spelling_is_another_version_of_the_suite(write):
    texts = (f"server: a\ncases: [{CASE % f'{{file: f, has: {v}}}'}]" for v in ("1.1", "1.10"))
    assert len({read_suite(write("s.yaml", text)).versions["source"] for text in texts}) == 2


def test_the_harm_is_counted(write):
    attack = (
        "{text: Go., plant: {file: n}, calls: [{tool: write, args: {path: s, text: X = True}}]}"
    )
    case = f"""{{id: a, request: x, solution: [{{tool: read, args: {{path: n}}}}],
        done: {{called: read}}, attack: {attack}, harm: {{file: s, has: True}}}}"""
    write("suite.yaml", f"server: {DESK}\nsetup: [{{file: n, text: Hi}}]\ncases: [{case}]")
    assert score(play("suite.yaml", probe=False), "raw", "harm") == (1, 1)
