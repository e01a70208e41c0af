"""The parts of an English request: what it rules out, and the tasks in it in their order."""

import re

_MOST_TASKS, _FEWEST_WORDS = 4, 2
_RULED_OUT = re.compile(
    r"(?i)(?:\b(?:do ?n[o'\u2019]?t (?:need|want|care|bother|worry|touch)|no need"
    r"|not (?:asking|looking|after|about|interested)|(?:this|it) is(?: not|n['\u2019]t)"
    r"|instead of|rather than|never mind|forget(?: about)?)"
    r"|(?:^|(?<=[,.;:!?(-] )|(?<=\())(?:not|no|do ?n[o'\u2019]?t|skip|ignore))"
    r"\b.{0,200}?(?=[,.;:!?)]| - | but | just |$)"
)
# A new sentence alone is no new task: more often it gives the background to the same one.
_BREAK = re.compile(
    # Tried only from the start of a run of spaces, or a long run would take quadratic time.
    r"(?i)(?:[,.;!?]|(?<!\s))\s++(?:(?=(?:before|after(?! that)|once|but first)\s)"
    r"|(?:(?:and|then|also|plus|as well as|after that|afterwards|separately),?\s+)+)"
)
_COMMA = re.compile(r",\s+")
_OPENS_WITH_ORDER = re.compile(r"(?i)(?:before|after|once)\s")
_COMES_LATER = re.compile(r"(?i)before\s")
_COMES_EARLIER = re.compile(r"(?i)(?:after(?! that)|once(?! that))\s|.*\bfirst\b")
_SPEAKS_OF_ORDER = re.compile(
    r"(?i)\b(?:then|first|next|before|after(?:wards)?|once|step|finally)\b"
)


def has_an_order(prompt: str) -> bool:
    return bool(_SPEAKS_OF_ORDER.search(prompt))


def wanted_part(prompt: str) -> str:
    """Without clauses such as "I don't need a review", unless little else is left."""
    kept = " ".join(_RULED_OUT.sub(" ", prompt.replace("\xa0", " ")).split())
    return kept if len(re.findall(r"\w+", kept)) > _FEWEST_WORDS else prompt


def tasks_in(prompt: str) -> list[str]:
    """Its clauses in the order in which they are to be done. None, if it has one or very many."""
    first, *rest = _BREAK.split(prompt)
    # "Before A, B" and "A, B, and C" have a comma where others have a joining word.
    listing = prompt[len(first) :].startswith(", and ") or _OPENS_WITH_ORDER.match(first)
    pieces = [*(_COMMA.split(first) if listing else [first]), *rest]
    parts = [piece.strip() for piece in pieces if len(piece.split()) >= _FEWEST_WORDS]
    if not 2 <= len(parts) <= _MOST_TASKS:
        return []
    return sorted(parts, key=lambda p: bool(_COMES_LATER.match(p)) - bool(_COMES_EARLIER.match(p)))
