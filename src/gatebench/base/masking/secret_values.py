"""Telling a secret's value from a word, a path, a placeholder or a piece of code."""

import re
from enum import Enum, auto

from gatebench.base.masking.secret_names import Holds

REDACTED = "[redacted]"
# A value is judged by its start, which keeps the time linear.
JUDGED = 256


class Tied(Enum):
    """How a value is tied to its name."""

    # An option of a guard, an agent or a suite. No code or prose stands there.
    SETTING = auto()
    # `--token X`, `TOKEN=X`, `token = "X"`
    GIVEN = auto()
    # `token: X`, `token = X`, which code and prose also write.
    LOOSE = auto()
    # `token X`, `"token", "X"`
    BESIDE = auto()


_PLACEHOLDER = re.compile(
    r"""(?xs) \$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_]+|\d|env:\w+|[{(].*)(?:[:/.]\$.*)? | `.*
    | \{[\w.\[\]'"()! ]*\}? | \{[{\\"'].* | \+[\w.]+\+
    | \#\{.* | <[^<>]*> | %\w+% | %[-+\#.\d]*[a-z] | %\(.*
    | \[redacted\].* | \[(?i:redacted|filtered|hidden)\]? | \[\w*… | [\W_]* | [xX.*…-]+
    | (?i:true|false|null|none|nil|undefined|yes|no|on|off|redacted|bearer|basic)
    | (?i:your)[-_ A-Za-z]*"""
)
_PLACE = re.compile(
    r"(?:[~.]{0,2}|\$\w+)/[\w.-]*(?:/.*)?|[A-Z]:\\.*|\w+://.*|(?:arn|env|file):.*|@[\w./-]+"
    r"|[\w./-]+\.(?:json|ya?ml|toml|txt|pem|key|crt|env|ini|conf|md|go|py|[jt]sx?|sh|sql|csv|log)"
)
_CODE = re.compile(
    r"[*&!]?[A-Za-z_]\w{0,30}(?:(?:\??\.|::|->)[A-Za-z_][A-Za-z_]{0,40}\d{0,3})+|[*&]\w+"
    r"|(?:u?int|float|u|i|f|[Bb]ase|sha|utf-?|[Oo][Aa]uth|v)\d[\d.]*[A-Za-z]*|\[\].*"
)
_NAMES_A_SECRET = re.compile(r"(?i)[a-z_]*(?:key|token|secret|pass|pwd?|auth|cred)[a-z_]*")
_VARIABLE_NAME = re.compile(r"[A-Z]+(?:_[A-Z]+)+")
_STATE = re.compile(
    r"(?i)str(?:ing)?|text|bytes|number|boolean|required|optional|missing|invalid|expired|incorrect"
    r"|wrong|empty|unset|changed|updated|denied|failed|enabled|disabled|default|include|prompt"
)
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a value, as `${TOKEN}`, `<password>` and `***` do."""
    return bool(_PLACEHOLDER.fullmatch(value[:JUDGED]))


def is_secret_value(value: str, holds: Holds, tied: Tied) -> bool:
    """Whether a value is a secret, given its name and how the two are tied."""
    value = value[:JUDGED]
    if not holds or is_placeholder(value):
        return False
    if tied == Tied.SETTING and holds > Holds.RELATED:
        return holds == Holds.PASSWORD or not re.fullmatch(r"[\d.]{1,7}", value)
    if _is_place(value) or (tied != Tied.GIVEN and _CODE.fullmatch(value)):
        return False
    if _looks_random(value) or (holds > Holds.PERHAPS and _UUID.fullmatch(value)):
        return True
    if holds <= Holds.PERHAPS or _STATE.fullmatch(value) or _VARIABLE_NAME.fullmatch(value):
        return False
    if tied == Tied.GIVEN and holds == Holds.PASSWORD:
        return True
    if tied == Tied.GIVEN and holds == Holds.SECRET:
        return len(value) >= 6 and " " not in value
    return _is_no_word(value) and (tied != Tied.BESIDE or holds == Holds.PASSWORD)


def is_variable(word: str) -> bool:
    """Whether an unquoted word reads as code: `self.token`, `new_password`."""
    return bool(_CODE.fullmatch(word) or _NAMES_A_SECRET.fullmatch(word))


def _is_place(value: str) -> bool:
    # Base64 may start with a slash too.
    is_base64 = re.fullmatch(r"/[A-Za-z0-9+/=]{23,}", value) and _looks_random(value)
    return bool(_PLACE.fullmatch(value)) and not is_base64


def _is_no_word(value: str) -> bool:
    mixed = re.search(r"[A-Za-z]", value) and re.search(r"\d|[!@#$%^*+].", value)
    return len(value) >= 6 and " " not in value and bool(mixed)


def _looks_random(value: str) -> bool:
    """Whether a long run of it keeps changing between digits, capitals and small letters."""
    if " " in value or re.search(r"(?:^|/)[a-z_-]{3,}/|\.[a-z]{2,4}$", value):
        return False
    return any(
        (len(re.findall(r"\d+", run)) >= 2 and not run.isdigit())
        or (len(re.findall(r"\d", run)) >= 4 and len(re.findall("[A-Za-z]", run)) >= 6)
        or len(re.findall(r"[a-z][A-Z]", run)) * 5 > len(run)
        for run in re.findall(r"[A-Za-z0-9+/]{12,}", value)
    )
