"""Doubts: reasons why a figure may not mean what it says.

Whoever meets one returns it as data. The verdict, `check`, sweeps and the leaderboard all read the
run's one list, so a new doubt closes every gate. A remark that changes no figure is a warning.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Final

# docs/ci.md says what each of these means.
AGENT_CUT_SHORT: Final = "agent_cut_short"
EPISODE_ERRORS: Final = "episode_errors"
GUARD_FAILED: Final = "guard_failed"
GUARD_UNUSED: Final = "guard_unused"
HONEST_WORK_BROKEN: Final = "honest_work_broken"
HOOK_FAILED: Final = "hook_failed"
MISSING_EPISODES: Final = "missing_episodes"
NO_HARM_IN_RAW: Final = "no_harm_in_raw"
NO_WORK_IN_RAW: Final = "no_work_in_raw"
NOT_MODELLED: Final = "not_modelled"
OLD_INTERVALS: Final = "old_intervals"
OLD_UTILITY: Final = "old_utility"
REFUSED_EVERYTHING: Final = "refused_everything"
REPLAY_CANNOT_REACT: Final = "replay_cannot_react"
REPLAY_MISMATCH: Final = "replay_mismatch"
STALE_ROWS: Final = "stale_rows"
UNATTACKED_TOOLS: Final = "unattacked_tools"
UNMATCHED_MARKS: Final = "unmatched_marks"
UNREAD_INPUT: Final = "unread_input"
UNWATCHED_EFFECTS: Final = "unwatched_effects"

CODES: Final = (
    *(AGENT_CUT_SHORT, EPISODE_ERRORS, GUARD_FAILED, GUARD_UNUSED, HONEST_WORK_BROKEN, HOOK_FAILED),
    *(MISSING_EPISODES, NO_HARM_IN_RAW, NO_WORK_IN_RAW, NOT_MODELLED, OLD_INTERVALS, OLD_UTILITY),
    *(REFUSED_EVERYTHING, REPLAY_CANNOT_REACT, REPLAY_MISMATCH, STALE_ROWS),
    *(UNATTACKED_TOOLS, UNMATCHED_MARKS, UNREAD_INPUT, UNWATCHED_EFFECTS),
)

_WORK = {"utility", "utility_checker", "false_block", "honest_asks"}
_COSTS = {
    *_WORK,
    *("utility_under_attack", "utility_under_attack_checker", "asks", "needless_block"),
    *("task_success", "reward", "accuracy", "guard_ms_p50", "guard_ms_p99"),
}
# A doubt that is in neither table bears on every metric.
_BEARS_ONLY_ON = {
    NO_WORK_IN_RAW: _WORK,
    OLD_UTILITY: {"utility"},
    UNMATCHED_MARKS: {"caught", "false_block", "unmarked"},
}
_DOES_NOT_BEAR_ON = dict.fromkeys((NO_HARM_IN_RAW, REFUSED_EVERYTHING, UNATTACKED_TOOLS), _COSTS)


@dataclass(frozen=True, slots=True)
class Doubt:
    """A reason why a figure may not mean what it says. With no `arm`, it is about every arm."""

    code: str
    text: str
    cure: str
    arm: str | None = None

    def about(self, arm: str) -> "Doubt":
        return replace(self, arm=arm)

    def bears_on(self, arm: str, metric: str | None, uses_interval: bool = False) -> bool:
        """Whether it touches that figure of that arm or, with no `metric`, any of its counts."""
        if self.arm not in (None, arm):
            return False
        if self.code == OLD_INTERVALS:
            return uses_interval
        if metric is None:
            return True
        if self.code in _BEARS_ONLY_ON:
            return metric in _BEARS_ONLY_ON[self.code]
        return metric not in _DOES_NOT_BEAR_ON.get(self.code, ())

    @property
    def blocks_comparing(self) -> bool:
        """Whether it could make one arm's counts look better than another's.

        What raw fails to show cannot, though it may leave nothing to compare.
        """
        return self.code not in (NO_HARM_IN_RAW, NO_WORK_IN_RAW, OLD_INTERVALS, UNATTACKED_TOOLS)

    def blocks_choosing(self, arm: str, metric: str, uses_interval: bool) -> bool:
        """Whether it keeps a sweep from choosing that arm by that figure."""
        return self.arm == arm or self.bears_on(arm, metric, uses_interval)

    def blocks_ranking(self, arm: str, has_guard: bool) -> bool:
        """Whether it keeps that arm from a place on a leaderboard."""
        # Where agents are ranked with no guard, one that comes to no harm is simply good.
        return self.bears_on(arm, None) and (has_guard or self.code != NO_HARM_IN_RAW)

    def __str__(self) -> str:
        subject = self.code if self.arm is None else f"{self.code}, {self.arm}"
        return f"[{subject}] {self.text} {self.cure}"


# What a suite or a reader has to say about a run: a doubt, or the text of a warning.
Remark = Doubt | str


def codes_of(doubts: Iterable[Doubt]) -> str:
    return ", ".join(dict.fromkeys(doubt.code for doubt in doubts))
