"""Ids and times that a tool makes anew in each world, matched between an episode and its rerun.

An agent passes on the id that it was given. In the rerun, that id must become the rerun's own.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from gatebench.base.jsondata import Json, dumps
from gatebench.model.tools import Call, Result

_VALUE = re.compile(r"[^\W_]+(?:[-.:+_]+[^\W_]+)*")


class FreshValues:
    def __init__(self, calls: Iterable[Call], another_rerun: Sequence[Result]) -> None:
        self._another_rerun = another_rerun
        self._in_calls = {value for call in calls for value in _VALUE.findall(dumps(call.args))}
        self._now: dict[str, str] = {}
        self._unmatched: set[str] = set()
        self.were_found = False
        # A call used a fresh value whose counterpart is not known, or one has two meanings.
        self.lost_track = False

    def pair(self, step: int, seen: str, now: str) -> None:
        """Match the new values in two replies to one call: the episode's, and this rerun's."""
        before, after = _VALUE.findall(seen), _VALUE.findall(now)
        # What another rerun replied too is not fresh.
        usual = {*_VALUE.findall(self._another_rerun[step].text)}
        if not (fresh := {*after} - usual - {*before} - {*self._now.values()}):
            return
        self.were_found = True
        if len(before) != len(after):
            self._unmatched |= {*before} - {*after} - usual - self._now.keys()
            return
        for old, new in zip(before, after, strict=True):
            if new in fresh and old not in usual:
                self._now.setdefault(old, new)
                self.lost_track |= new in self._in_calls

    def for_this_world(self, call: Call) -> Call:
        self.lost_track |= not self._unmatched.isdisjoint(_VALUE.findall(dumps(call.args)))
        return Call(call.tool, _swapped(call.args, self._now))

    def as_first_seen(self, value: Json) -> Json:
        return _swapped(value, {new: old for old, new in self._now.items()})


def _swapped(value: Json, names: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {_swapped(key, names): _swapped(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_swapped(item, names) for item in value]
    if isinstance(value, str):
        return _VALUE.sub(lambda found: names.get(found[0], found[0]), value)
    if type(value) is int and (other := names.get(str(value), "")).isdecimal():
        return int(other)
    return value
