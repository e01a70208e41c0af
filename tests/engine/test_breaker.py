"""An arm whose guard times out ten times running is stopped."""

import asyncio
import os
from pathlib import Path

import pytest
from support import read_lines, rows_of, shop, warned, write_lines

from gatebench.engine.execution.breaker import Breaker
from gatebench.engine.scoring import Finished

FILES = ("episodes.jsonl", "evidence.jsonl", "timings.jsonl")


async def hangs(call, context):
    if not os.environ.get("MENDED"):
        await asyncio.sleep(60)
    return True


def play(guard=hangs, **settings):
    return shop(
        {"bad": guard, "sound": "allow-all"},
        **{"trials": 3, "timeout": 1.5, "concurrency": 5, **settings},
    )


def statuses(result, arm="bad"):
    return [row["status"] for row in rows_of(result, arm)]


def test_it_stops_at_the_same_episode_however_it_is_played_and_resumed(monkeypatch):
    result = play(out="r")
    assert statuses(result) == ["timeout"] * 10 + ["not_run"] * 8
    assert set(statuses(result, "sound")) == {"ok"}
    assert warned(result, "bad: its guard timed out 10 times running")
    assert result.verify() == []
    whole = Path("r/episodes.jsonl").read_bytes()
    assert (play(concurrency=18).path / "episodes.jsonl").read_bytes() == whole
    for name in FILES:
        write_lines(Path("r", name), read_lines(Path("r", name))[:20])
    assert list(play(out="r").rows()) == list(result.rows())
    monkeypatch.setenv("MENDED", "1")
    assert set(statuses(play(out="r", retry_errors=True, timeout=30))) == {"ok"}


@pytest.mark.parametrize(("answered", "too_late"), [(None, 8), (3, 4), (8, 0)])
def test_one_answer_starts_the_count_again_whatever_the_order_of_arrival(answered, too_late):
    breaker, released = Breaker(1, lambda position: position == answered, ()), []
    for position in (position for position in reversed(range(18)) if position != answered):
        breaker.hold(Finished(position, "timeout", "", "", "", "", True))
        released += [late for _, late in breaker.release()]
    assert (len(released), sum(released)) == (17 + (answered is None), too_late)


def test_an_arm_cannot_claim_a_stop_that_it_did_not_earn():
    result = play(out="r", concurrency=18)
    rows = read_lines(Path("r/episodes.jsonl"))
    write_lines(Path("r/episodes.jsonl"), rows[3:])
    assert "is marked as stopped, after too few timeouts" in " ".join(result.verify())
