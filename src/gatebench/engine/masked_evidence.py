"""Comparing stored evidence, in which secrets may be masked, with fresh evidence."""

from gatebench.base.jsondata import Json, respelled, strings
from gatebench.base.masking.redaction import REDACTED


def agree_but_for_masks(stored: Json, fresh: Json) -> bool:
    """Say whether two JSON values are the same, apart from what one of them has masked."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        return stored.keys() == fresh.keys() and all(
            agree_but_for_masks(item, fresh[key]) for key, item in stored.items()
        )
    if isinstance(stored, list) and isinstance(fresh, list):
        return len(stored) == len(fresh) and all(map(agree_but_for_masks, stored, fresh))
    if isinstance(stored, str) and isinstance(fresh, str):
        return _fits(stored, fresh) or _fits(fresh, stored)
    return bool(stored == fresh)


def with_masks_filled(stored: Json, fresh: Json) -> Json:
    """Return `fresh` with the clear text wherever it copied a mask from `stored`."""
    pairs = zip(strings(stored), strings(fresh), strict=True)
    in_clear = {old: new for old, new in pairs if old != new and _fits(old, new)}
    return respelled(fresh, lambda text: in_clear.get(text, text))


def _fits(with_masks: str, text: str) -> bool:
    first, *rest = with_masks.split(REDACTED)
    if not rest or not (text.startswith(first) and text.endswith(rest[-1])):
        return with_masks == text
    done = len(first)
    for part in rest:
        if (found := text.find(part, done)) < 0:
            return False
        done = found + len(part)
    return True
