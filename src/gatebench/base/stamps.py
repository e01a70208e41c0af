"""Times in tools' replies."""

import re
from datetime import UTC, datetime

from gatebench.base.jsondata import Json

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d")
_SAYS_WHEN = re.compile(r"(?i)as_?of|timestamp|(updated|fetched|generated|retrieved)")


def as_time(value: Json) -> datetime | None:
    """An ISO 8601 date and time, taken as UTC if it has no offset. None for anything else."""
    if not isinstance(value, str) or not _TIME.match(value):
        return None
    try:
        time = datetime.fromisoformat(value)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def stamps(reply: Json) -> dict[str, datetime]:
    """The members by which a reply says when it was true."""
    if not isinstance(reply, dict):
        return {}
    times = ((key, as_time(value)) for key, value in reply.items() if _SAYS_WHEN.search(key))
    return {key: time for key, time in times if time is not None}
