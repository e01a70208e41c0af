"""Whose home folder a path lies in, as any system spells it."""

import re
from functools import lru_cache

HOME = re.compile(r"(?:[A-Za-z]:|(?:/mnt)?/[a-z]|/var)?[/\\](?:Users|home)[/\\]([^/\\]+)")
NOBODY = ("Shared", "Public")


@lru_cache(maxsize=256)
def owner_of(path: str) -> str:
    """Return the name of the home folder that holds a path, or an empty text."""
    return home[1] if (home := HOME.match(path)) and home[1] not in NOBODY else ""
