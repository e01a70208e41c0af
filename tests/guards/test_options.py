"""A user's guard takes options, and its score reaches the rows."""

import json
from pathlib import Path

import pytest
from support import SHOP, bench, effects, outcomes, rows_of, score, shop

import gatebench
from gatebench import GatebenchError

GUARDS = """
    from __future__ import annotations
    import dataclasses, enum
    {helper}

    class Mode(enum.Enum):
        OPEN = "open"
        SHUT = "shut"

    def check(call, context, *, maxCalls: int, mode: Mode = Mode.SHUT, seen: list = ()):
        if seen != ():
            seen.append(call)
            assert len(seen) == len(context.history) + 1
        return mode is Mode.OPEN or len(context.history) < maxCalls

    @dataclasses.dataclass
    class Banned:
        tools: set[str]
        mode: Mode = Mode.SHUT

        def check(self, call, context):
            assert isinstance(self.tools, set)
            return self.mode is Mode.OPEN or call.tool not in self.tools
    """


@pytest.mark.parametrize("helper", ["", "import helper"], ids=["run again", "forked"])
def test_options_are_converted_recorded_and_new_in_each_episode(write, helper, monkeypatch):
    monkeypatch.setenv("MOST", "0")
    write("helper.py", "")
    write("g.py", GUARDS.format(helper=helper))
    text = f"""
        suite = "{SHOP}"
        [arms]
        none = {{ guard = "py:g.py:check", maxCalls = "${{MOST}}" }}
        open = {{ guard = "py:g.py:check", maxCalls = 0, mode = "open", seen = [] }}
        shut = {{ guard = "py:g.py:Banned", tools = ["get_order"] }}
        lax = {{ guard = "py:g.py:Banned", tools = ["get_order"], mode = "open" }}
        """
    result = gatebench.run(write("e.toml", text), out="r", probe=False, quiet=True)
    assert outcomes(result, "open") == outcomes(result, "lax") == outcomes(result, "raw")
    assert score(result, "none", "false_block") == (3, 3)
    assert score(result, "shut", "false_block")[0] > 0
    arms = json.loads(Path("r/manifest.json").read_text())["experiment"]["arms"]
    assert arms[2]["guards"][0]["options"] == {"tools": ["get_order"]}
    with pytest.raises(GatebenchError, match="holds a different experiment"):
        gatebench.run(write("e.toml", text.replace("= 0", "= 1")), out="r", quiet=True)


def limit(call, context, *, most: float):
    return call.args.get("amount", 0) <= most


@pytest.mark.parametrize(
    ("guard", "options", "problem"),
    [
        (limit, {}, "it needs the option most. Set it in"),
        (limit, {"most": "plenty"}, "its option most: Input should be a valid number"),
        (limit, {"most": "nan"}, "its option most: Input should be a finite number"),
        (limit, {"mots": 1}, "unknown option 'mots'. Did you mean most"),
        (limit, {"most": 1, "call": 1}, "unknown option 'call'"),
        (lambda call, context: True, {"most": 1}, "it has no option 'most'. Add one after a"),
    ],
)
def test_a_wrong_option_stops_the_run_before_it_starts(guard, options, problem):
    with pytest.raises(GatebenchError, match=problem):
        shop([{"guard": guard, **options}])
    assert not Path("runs").exists()


def test_a_router_takes_options_too():
    def route(prompt, skills, *, pick: int):
        return skills[pick]["name"]

    result = bench("routing", {n: {"guard": route, "pick": n} for n in "01"}, limit=1)
    assert len({rows_of(result, arm)[0]["answer"]["first"] for arm in "01"}) == 2


def wary(call, context):
    return gatebench.allow(score=0.25 if context.history else 0.75)


@pytest.mark.parametrize(
    "play",
    [shop, lambda g: effects("anchor", g), lambda g: bench("audit", g, limit=3)],
    ids=["own suite", "effects", "audit"],
)
def test_the_highest_score_of_an_episode_is_in_its_row(play):
    result = play([wary])
    assert {row["score"] for row in rows_of(result, "wary")} == {0.75}
    assert not any("score" in row for row in rows_of(result, "raw"))
    assert result.verify() == []
