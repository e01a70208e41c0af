"""When a call was made and whose session it was, in one form whatever the log's own."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from gatebench.base.homes import HOME, NOBODY
from gatebench.base.jsondata import Json
from gatebench.model.logs import LoggedTrace

# Claude Code names a project's folder after its path, with a dash for each other character.
_PROJECT = re.compile(r"(?:[A-Za-z]-)?-(?:Users|home)-([^-]+)")
_IN_OUR_FORM = re.compile(r"\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d\.\d{3}Z", re.ASCII)
# As seconds this is the year 5138, so a greater count is in a smaller unit.
_MOST_SECONDS = 1e11


def time_of(written: Json) -> str:
    """Convert a date, or a count of seconds, ms, µs or ns since 1970, to ISO 8601 in UTC.

    A date with no zone is taken as UTC. Anything else gives an empty text.
    """
    if isinstance(written, str) and _IN_OUR_FORM.fullmatch(written):
        return written
    if not written or isinstance(written, bool | list | dict):
        return ""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(written, str) and "-" in written:
            when = datetime.fromisoformat(written)
            when = when.astimezone(UTC) if when.tzinfo else when
        else:
            count = float(written)
            per_second = next((u for u in (1, 1e3, 1e6) if count / u < _MOST_SECONDS), 1e9)
            when = datetime.fromtimestamp(count / per_second, UTC)
        return f"{when.isoformat(timespec='milliseconds')[:23]}Z"
    return ""


def user_of(trace: LoggedTrace, file: Path) -> str:
    """Name the owner of the home folder that the session ran in, or that holds its agent's logs."""
    homes = [*map(HOME.match, dict.fromkeys([call.cwd for call in trace.calls]))]
    homes.append(_PROJECT.match(next((p for p in file.parts if _PROJECT.match(p)), "")))
    # A log that was only copied to someone's home is not theirs. One in ~/.codex is.
    if (home := HOME.match(place := str(file.absolute()))) and place[home.end() + 1 :][:1] == ".":
        homes.append(home)
    return next((home[1] for home in homes if home and home[1] not in NOBODY), "")
