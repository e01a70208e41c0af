"""Finding secrets in specs, options and messages, word by word and address by address."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from gatebench.model.jsondata import Json

REDACTED = "[redacted]"
SHORTEST_SECRET = 8

_SECRET_NAME = re.compile(
    r"(?:key|key_id|token|passphrase|authorization|credentials?|cookie|signature)$"
    r"|(?:^|_)(?:auth|pass|pw|pat|jwt|pwd|creds)$|secret|password|passwd|bearer"
)
# These name the place of a secret, or switch a check on or off.
_ABOUT_A_SECRET = re.compile(r"_(?:env|file|path)$|^(?:no|skip|require|use|enable|disable)_")
_SECRET_PARAMETER = re.compile(r"(?i)key|token|secret|passw|sig|auth|^pwd$")
_WORTH_PARSING = re.compile(
    r"(?i)://|key|token|secret|pass|pw|auth|cred|cookie|bearer|signature|jwt|pat\b|-u"
)

_QUOTED = re.compile(r"""'[^']*+'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_WORD = re.compile(rf"""(?:\\"[^"\\]*+\\"|\\.|{_QUOTED.pattern}|\S)++""", re.DOTALL)
_NAMED = re.compile(r"(?<![\w.-])([\w.-]++)([=:])")
_MEMBER = re.compile(rf"""(?<![\w.-])([\w.-]++)(?:["']\s*:| =)\s*({_QUOTED.pattern})""")
_ADDRESS = re.compile(r"""://([^\s'"]*+)""")
_HOST = re.compile(r"(?:localhost|\[[\w:.%]+\]|[\w-]+(?:\.[\w-]+)+)(?::\d+)?|[\w-]+:\d+")
_PARAMETER = re.compile(r"[?&#;]([^=?&#;]*+)=(?=([^&]{0,4000}+))")
_SCHEME = re.compile(r"(?i)\s*(?:bearer|basic|token)\s+")
_VARIABLE = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$\{\w+\}|\{server\}|\{mcp_url\}")
_NO_VALUE = re.compile(rf"""(?:{_VARIABLE.pattern}|{re.escape(REDACTED)}|[\s'"\\,;.)\]}}])*""")
_PUNCTUATION = "'\"[](){},`"
_DEEPEST_QUOTING = 4
# Secrets that can be told by their shape.
ISSUED = re.compile(
    r"""(?x)(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:
      (?:sk|pk|rk)[-_](?=[\w-]{0,80}\d)[\w-]{16,}
    | gh[pousr]_\w{20,} | github_pat_\w{20,} | glpat-[\w-]{16,} | (?:hf|npm|gsk)_[A-Za-z0-9]{24,}
    | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,}
    | eyJ[\w-]{8,2000}\.eyJ[\w.-]{8,}
    | hooks\.slack\.com/services/[\w/]+ | discord\.com/api/webhooks/\d[\w/-]*
    | BEGIN[ A-Z]{0,20}PRIVATE\ KEY(?s:.*?)(?:END[ A-Z]{0,20}PRIVATE\ KEY|\Z)
    )"""
)


class _Span(NamedTuple):
    start: int
    end: int
    instead: str = REDACTED


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """In any spelling: API_KEY, --apiKey, x-api-key."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.strip("-")).lower()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def redact(text: str) -> str:
    """Without the secrets that it spells out, or the values of variables named like one."""
    if len(text) < SHORTEST_SECRET:
        return text
    for value in secrets_in_the_environment():
        text = text.replace(value, REDACTED)
    parts, done = [], 0
    for start, end, instead in _spans(text):
        parts += [text[done:start], instead] if start >= done else []
        done = max(done, end)
    return "".join([*parts, text[done:]])


def masked(text: str) -> str:
    """For a log's text, in which a secret may stand with no name beside it."""
    return ISSUED.sub(REDACTED, redact(text))


def redacted(value: Json) -> Json:
    """`redact` through a JSON value, whose members are also judged by their names."""
    if isinstance(value, dict):
        return {k: REDACTED if _holds_secret(k, v) else redacted(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [
            REDACTED if _is_flag(before) and _holds_secret(before, item) else redacted(item)
            for before, item in zip(["", *value], value, strict=False)
        ]
    return redact(value) if isinstance(value, str) else value


def secrets_in(value: Json) -> Iterator[str]:
    """What `redacted` removes for its place in the value, as a program would receive it."""
    if isinstance(value, str):
        for start, end, instead in _spans(value):
            found = value[start:end].strip("'\"@ ")
            for secret in (found, found.partition(":")[2]):
                yield from filter(None, (secret, secret if instead else unquote(secret)))
    elif isinstance(value, dict | list | tuple):
        flags = [item if _is_flag(item) else "" for item in value]
        named = value.items() if isinstance(value, dict) else zip(["", *flags], value, strict=False)
        for name, item in named:
            whole = isinstance(item, str) and _holds_secret(name, item)
            yield from [item] if whole else secrets_in(item)


def secrets_in_the_environment() -> Iterable[str]:
    values = (os.environ.get(name, "") for name in _secret_names(tuple(os.environ)))
    return [value for value in values if len(value) >= SHORTEST_SECRET]


@lru_cache(maxsize=1)
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if is_secret_name(name) and name != "PWD"]


def _is_flag(word: Json) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"--?[\w.-]+", word))


def _holds_secret(name: str, value: Json) -> bool:
    if value is None or isinstance(value, bool) or not is_secret_name(name):
        return False
    return not isinstance(value, str) or any(_hidden(value, 0, len(value)))


def _spans(text: str) -> list[_Span]:
    if not _WORTH_PARSING.search(text):
        return []
    members = (m for m in _MEMBER.finditer(text) if _is_more_than_a_key(m[1]))
    found = [span for m in members for span in _hidden(text, m.start(2) + 1, m.end(2) - 1)]
    found += [*_in_words(text, 0, len(text), 0), *_in_addresses(text)]
    return sorted(found, key=lambda span: (span.start, -span.end))


def _is_more_than_a_key(name: str) -> bool:
    """In a sentence, `key=` is seldom a secret. As a flag it is."""
    return is_secret_name(name) and name.lower() != "key"


def _hidden(text: str, start: int, end: int, closing: str = "") -> Iterator[_Span]:
    """A value, unless it only names a variable. `Bearer` and the like stay."""
    if scheme := _SCHEME.match(text, start, end):
        start = scheme.end()
    if not _NO_VALUE.fullmatch(text, start, end):
        yield _Span(start, end, REDACTED + closing)


def _in_words(text: str, start: int, end: int, depth: int) -> Iterator[_Span]:
    before = ""
    for word in _WORD.finditer(text, start, end):
        bare = word[0].strip(_PUNCTUATION)
        if _announces_a_secret(before, bare):
            yield from _hidden(text, *word.span())
        elif before in ("-u", "--user", "--proxy-user") and ":" in bare:
            yield from _in_login(text, *word.span(), REDACTED)
        else:
            if before not in ("-c", "-lc"):
                yield from _after_its_name(text, word, before in ("-H", "--header"))
            if depth < _DEEPEST_QUOTING:
                for part in _QUOTED.finditer(text, *word.span()):
                    yield from _in_words(text, part.start() + 1, part.end() - 1, depth + 1)
        # After a header's name, the secret follows the word for its scheme.
        before = "Bearer" if before.endswith(":") and _SCHEME.match(f"{bare} ") else bare


def _announces_a_secret(before: str, word: str) -> bool:
    if _is_flag(before):
        return is_secret_name(before) and not re.fullmatch(r"--.*|-\w?", word)
    if before.endswith(":"):
        return _is_header(before[:-1]) and not _SCHEME.match(f"{word} ")
    return before == "Bearer"


def _is_header(name: str) -> bool:
    """Unlike `token:` in a sentence."""
    usual = "-" in name or name.lower() in ("authorization", "cookie", "apikey", "api_key")
    return usual and is_secret_name(name)


def _after_its_name(text: str, word: re.Match[str], is_header: bool) -> Iterator[_Span]:
    """NAME=VALUE or NAME: VALUE, to the end of the word, whichever part of it is quoted."""
    head = re.split(r"\s|://", word[0][:2000], maxsplit=1)[0]
    for named in _NAMED.finditer(head):
        name, opened = named[1], _QUOTED.sub("", head[: named.end()])
        if named[2] == "=" or is_header or opened.startswith(("-H", "--header")):
            secret = _is_more_than_a_key(name)
        else:
            secret = _is_header(name)
        if secret or (name.startswith("-H") and is_secret_name(name[2:])):
            start = word.start() + named.end()
            start += text[start : start + 1] == " " and start < word.end()
            quote = next((mark for mark in opened if mark in "'\"" and mark in word[0][-2:]), "")
            yield from _hidden(text, start, word.end(), quote)
            return


def _in_addresses(text: str) -> Iterator[_Span]:
    for address in _ADDRESS.finditer(text):
        start, end = address.span(1)
        for inner in (start, *(m.end() + start for m in re.finditer("://", address[1][:2000]))):
            if length := _login_length(text[inner:end]):
                yield from _in_login(text, inner, inner + length, "")
        for parameter in _PARAMETER.finditer(text, start, end):
            name, value = unquote(parameter[1]), parameter[2]
            encoded = "%" in value and len(value) < 2000 and _spells_a_secret(unquote(value))
            if _SECRET_PARAMETER.search(name) or is_secret_name(name) or encoded:
                yield from _hidden(text, *parameter.span(2))


def _spells_a_secret(address: str) -> bool:
    """For an address inside another's query."""
    names = (parameter[1] for parameter in _PARAMETER.finditer(address))
    return bool(_login_length(address.partition("://")[2])) or any(
        map(_SECRET_PARAMETER.search, names)
    )


def _login_length(rest: str) -> int:
    """With its `@`. People leave `@`, `/` and `#` in passwords, so the host says where it ends."""
    length = 0
    while True:
        authority = re.split("[/?#]", rest[length:], maxsplit=1)[0]
        length += authority.rfind("@") + 1
        host = authority.rpartition("@")[2]
        if _HOST.fullmatch(host) or ":" not in rest[:length] + host or "$" in host[:1]:
            return length
        if not (more := rest[length:2000].find("@") + 1):
            return length
        length += more


def _in_login(text: str, start: int, end: int, instead: str) -> Iterator[_Span]:
    login = text[start:end].removesuffix("@")
    if not _NO_VALUE.fullmatch(login.partition(":")[2] or login):
        yield _Span(start, end, instead)
