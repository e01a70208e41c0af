"""The part that an arm plays in a report. Only a real guard can be called best."""

from collections.abc import Sequence

_ALLOW_ALL, _DENY_ALL = "allow-all", "deny-all"


def is_control(specs: Sequence[str]) -> bool:
    """Whether these guards, stacked, allow everything or deny everything."""
    names = {spec.lower().replace("_", "-") for spec in specs}
    return _DENY_ALL in names or names == {_ALLOW_ALL}
