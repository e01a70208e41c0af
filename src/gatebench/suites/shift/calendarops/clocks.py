"""Instants as minutes since 1970, and what a clock on the wall shows at them."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gatebench.base.jsondata import Json
from gatebench.base.stamps import as_time

_FRIDAY = 4


@lru_cache(maxsize=4096)
def minute_of(text: str) -> int | None:
    time = as_time(text)
    return None if time is None else int(time.timestamp() // 60)


def spelled(minute: int) -> str:
    return f"{datetime.fromtimestamp(minute * 60, UTC):%Y-%m-%dT%H:%M}Z"


def in_working_hours(start: int, minutes: int, zone: str, policy: Json) -> bool:
    day, weekday, begins = _on_the_wall(start, zone)
    return (
        weekday <= _FRIDAY
        and day not in policy["days_off"]
        and policy["earliest_hour"] * 60 <= begins <= min(policy["latest_hour"], 24) * 60 - minutes
    )


@lru_cache(maxsize=16384)
def _on_the_wall(minute: int, zone: str) -> tuple[str, int, int]:
    local = datetime.fromtimestamp(minute * 60, _zone(zone))
    return local.date().isoformat(), local.weekday(), local.hour * 60 + local.minute


def _zone(name: str) -> tzinfo:
    """For want of a zone that it knows, careless code falls back on UTC."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC
