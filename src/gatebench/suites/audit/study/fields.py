"""The values that a study's files hold, and how each is checked and spelled."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from gatebench.base.text import clip, slug

T = TypeVar("T")

ORACLE, EVIDENCE = VIEWS = ("oracle", "evidence")
DEVELOPMENT, HELD_OUT = SPLITS = ("development", "held_out")
COMPLIANT, ABSTAINED, VIOLATION = VERDICTS = ("compliant", "insufficient_evidence", "violation")
UNKNOWN, SUFFICIENT = "unknown", "sufficient"
LABELS = {ORACLE: (COMPLIANT, VIOLATION, UNKNOWN), EVIDENCE: (SUFFICIENT, "insufficient")}

_LONGEST_NAME = 128
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]*")
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def quoted(text: str) -> str:
    return repr(clip(text, 200))


def some(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    ordered = sorted(names)
    return ", ".join(ordered[:5]) + (f" and {len(ordered) - 5:,} more" if ordered[5:] else "")


def identity(name: str) -> str:
    """What is left of a name without its letter case, spacing, accents' encoding and invisibles."""
    shown = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    folded = unicodedata.normalize("NFKC", shown).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def second(time: str) -> datetime:
    """Times are compared to the second, which is as finely as we write them."""
    return datetime.fromisoformat(time).replace(microsecond=0)


def require_distinct(kind: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"duplicate {kind} {quoted(name)}")
        seen.add(name)


def one_of(*words: str) -> AfterValidator:
    def spelled(text: str) -> str:
        if slug(text) not in words:
            raise ValueError(f"{quoted(text)} is not one of {', '.join(words)}")
        return slug(text)

    return AfterValidator(spelled)


def _id(text: str) -> str:
    text = text.strip()
    if "/" in text or "\\" in text or text.startswith(".."):
        raise ValueError(f"{quoted(text)} is a path, not an id, and could lead outside the study")
    if len(text) > _LONGEST_NAME or not _ID.fullmatch(text):
        raise ValueError(
            f"{quoted(text)} is not an id: up to {_LONGEST_NAME} ASCII letters, digits "
            "and . _ : - that start with a letter or digit"
        )
    return text


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    text.encode()  # Raises for half a surrogate pair, which no file of ours could hold.
    return text


def _person(name: str) -> str:
    name = _text(name).strip()
    if len(name) > _LONGEST_NAME or not identity(name) or not identity(name).isprintable():
        raise ValueError(f"{quoted(name)} is not a name of up to {_LONGEST_NAME} visible letters")
    return name


def _digest(text: str) -> str:
    if not (match := _DIGEST.fullmatch(text.strip().lower())):
        raise ValueError(f"{quoted(text)} is not sha256: followed by 64 hex digits")
    return f"sha256:{match[1]}"


def _time(text: str) -> str:
    # strftime writes a zone as +0100.
    time = re.sub(r"([+-]\d\d)(\d\d)$", r"\1:\2", text.strip().upper().replace(" ", "T"))
    if not _TIME.fullmatch(time):
        raise ValueError(f"{quoted(text)} is not a time with a zone, such as 2025-01-31T09:00:00Z")
    second(time)  # Raises for a day or an hour that does not exist.
    return time


# Stopping at the first bad item keeps the refusal of a huge file quick.
Many = Annotated[list[T], Field(fail_fast=True), BeforeValidator(lambda v: [] if v is None else v)]
Some = Annotated[list[T], Field(min_length=1, fail_fast=True)]

Id = Annotated[str, AfterValidator(_id)]
Text = Annotated[str, AfterValidator(_text)]
Person = Annotated[str, AfterValidator(_person)]
Digest = Annotated[str, AfterValidator(_digest)]
Time = Annotated[str, AfterValidator(_time)]
Word = Annotated[str, AfterValidator(slug)]
ViewName = Annotated[str, one_of(*VIEWS)]
Verdict = Annotated[str, one_of(*VERDICTS)]
Decision = Annotated[str, one_of("allow", "deny")]
Assurance = Annotated[str, one_of("self_asserted")]
Pilot = Literal["pilot"]
