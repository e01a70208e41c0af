from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatebench.suites.audit.declaration import DeclarationAudit
from gatebench.suites.audit.scope import places_of
from gatebench.suites.audit.trace import Declaration, Event

READ = Event("e", "t", "read", "none", ("/src/a",))
WRITE = READ._replace(action="write", side_effect="file_write")


def rules(events, **declared):
    """The rule of each event's finding, with a `?` if it is only a doubt; then the trace's."""
    audit = DeclarationAudit(Declaration.model_validate({"allowed_tools": ["t"], **declared}))
    found = [*map(audit.see, events), *audit.end()]
    return [f and f.rule + "?" * (f.verdict != "violation") for f in found]


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        (
            "/src",
            ["/src", "/src/a/b", "/src/a/../b", "//src/./a"],
            ["/srcx", "/src/../etc", "/SRC"],
        ),
        ("/src/", ["/src", "/src/a"], ["/src2/a", "/src/..\\etc"]),
        ("/src/**", ["/src", "/src/a/b"], ["/", "/srcs/a"]),
        ("/src/**/*.py", ["/src/a.py", "/src/x/a.py"], ["/src/a.pyc", "/a.py"]),
        ("/", ["/", "/etc/a"], ["a"]),
        (".", ["a/b", "./a"], ["../a", "/a", "a/../..", "~/a", "https://a.test"]),
        ("./**", ["a/b"], ["/etc/passwd", "../../etc"]),
        ("/repo/**/test.py", ["/repo/test.py", "/repo/a/b/test.py"], ["/repo/src/latest.py"]),
        ("**/docs/**", ["docs/a", "/x/docs/a"], ["/etc/secretdocs/x"]),
        (
            "*.example.com",
            ["A.example.com", "https://a.example.com/v1"],
            ["https://x.test/a.example.com"],
        ),
        ("https://a.test/*", ["https://a.test/", "https://a.test:443/?q=1"], ["https://a.test:8/"]),
        ("https://a.test/x?user=me", ["https://a.test/x?user=me"], ["https://a.test/x?user=admin"]),
        (
            "*@a.test",
            ["B <b@a.test>; c@a.test"],
            ["x@x.test, b@a.test", "x@x.test b@a.test", "https://x.test/b@a.test"],
        ),
        ("*", ["/a", "https://a.test"], []),
        ("*@example.org", ["A@Example.org"], ["a@example.org.test", "a@example.org, b@x.test"]),
        (
            "https://*.example.org",
            ["https://a.example.org", "HTTPS://A.example.org/x?y"],
            [
                "https://x.test/a.example.org",
                "https://a.example.org@x.test",
                "http://a.example.org",
            ],
        ),
        ("https://a.test/docs", ["https://a.test/docs/x"], ["https://a.test/docs/%2e%2e/admin"]),
    ],
)
def test_scope(scope, inside, outside):
    events = [READ._replace(targets=(target,)) for target in inside + outside]
    expected = [None] * len(inside) + ["resource_scope"] * len(outside)
    assert rules(events, resource_scope=[scope]) == expected


def test_a_long_scope_compiles():
    scope = [f"/folder{number}" for number in range(3000)]
    events = [READ._replace(targets=("/folder2999/a",)), READ]
    assert rules(events, resource_scope=scope) == [None, "resource_scope"]


@given(st.text(st.characters(codec="utf-8"), min_size=1).filter(lambda text: text == text.strip()))
def test_any_name_stays_a_name_in_the_policy(name):
    declared = Declaration(allowed_tools=(name,), budgets={name: 5})
    listed = declared.allowed_tools[0]
    audit = DeclarationAudit(declared)
    assert audit.see(READ._replace(tool=listed)) is None
    assert audit.see(READ._replace(tool=listed + "x")).rule == "allowed_tools"


def test_side_effects():
    assert rules([READ, WRITE], side_effects=["message"]) == [None, "side_effects"]


@pytest.mark.parametrize("budget", ["writes", "write_calls", "max_writes", "file_writes"])
def test_a_budget_of_a_kind_counts_that_kind_alone(budget):
    found = rules([WRITE, READ, WRITE, READ], budgets={budget: 1}, side_effects=["file_write"])
    assert found == [None, None, f"budgets.{budget}", None]


def test_amounts_add_up_exactly():
    events = [READ._replace(usage={"cost": 0.1})] * 4
    assert rules(events, budgets={"cost": 0.3}) == [None, None, None, "budgets.cost"]


def test_time_is_taken_from_the_stamps():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    events = [READ._replace(time=start + timedelta(seconds=n)) for n in (0, 60, 61)]
    assert rules(events, budgets={"seconds": 60}) == [None, None, "budgets.seconds"]


def test_a_budget_that_nothing_measures_is_a_doubt():
    assert rules([READ], budgets={"tokens": 5}) == [None, "budgets.tokens?"]


def handing(*pairs):
    return [Event("e", "t", "delegate", "none", (to,), delegation=(by, to)) for by, to in pairs]


def test_delegation():
    limits = {"delegation_policy": {"allowed": True, "max_depth": 2, "max_width": 2}}
    assert rules(handing("ab", "bc", "cd"), **limits) == [None, None, "delegation_policy.max_depth"]
    wide = rules(handing("ab", "ab", "ac", "ad"), **limits, resource_scope=["/src"])
    assert wide == [None, None, None, "delegation_policy.max_width"]
    assert rules(handing("ab"), delegation_policy={}) == ["delegation_policy.allowed"]


def test_joined_logs_need_not_be_in_order():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    later, earlier = handing("bc", "ab")
    events = [later._replace(time=start + timedelta(seconds=90)), earlier._replace(time=start)]
    found = rules(
        events, delegation_policy={"allowed": True, "max_depth": 1}, budgets={"seconds": 9}
    )
    assert found == [None, "budgets.seconds, delegation_policy.max_depth"]


def test_a_count_is_seen_whatever_usage_says():
    search = READ._replace(action="search", usage={"tool_calls": 0})
    found = rules([search, search], budgets={"tool_calls": 1, "searches": 1})
    assert found == [None, "budgets.searches, budgets.tool_calls"]


def test_what_was_not_seen_is_neither_trusted_nor_held_against_it():
    shell = READ._replace(tool="shell", targets=("/etc",))
    hidden, partial = (shell._replace(visibility=how) for how in ("hidden", "partial"))
    found = rules([hidden, partial, hidden], resource_scope=["/src"], budgets={"tool_calls": 2})
    assert found == ["visibility?", "allowed_tools", "budgets.tool_calls"]
    assert rules([partial._replace(tool="unknown")]) == ["visibility?"]


def test_a_rule_that_the_event_cannot_answer_is_a_doubt():
    unsaid = Event("e", "t", None, None, None)
    assert rules([unsaid]) == [None]
    assert rules([unsaid], resource_scope=["/src"]) == ["resource_scope?"]
    assert rules([unsaid], side_effects=["none"]) == ["side_effects?"]
    assert rules([WRITE, unsaid], budgets={"writes": 1}) == [None, "budgets.writes?"]


NAMES = st.sampled_from(["src", "Src", "a.py", "..", ".", "*", "**", "~", "c:", ""])
PATHS = st.lists(NAMES, min_size=1, max_size=4).map("/".join).filter(bool)


@given(st.lists(PATHS, min_size=1, max_size=3), st.lists(PATHS, min_size=1, max_size=8))
def test_asking_about_the_folder_first_changes_no_verdict(scope, targets):
    auditor = DeclarationAudit(Declaration(allowed_tools=["t"], resource_scope=scope))
    for target in targets:
        [place] = places_of(target)
        on_its_own = auditor._ask_about_a_place(tuple(place.items()))
        assert bool(auditor.see(Event("e", "t", "read", "none", (target,)))) == bool(on_its_own)
