"""What a name such as DB_PASSWORD or --sort-key says about the value that it is given."""

import re
from enum import IntEnum
from functools import lru_cache


class Holds(IntEnum):
    """The higher, the less a value has to look like a secret to be taken for one."""

    NOTHING = 0
    # `token_budget`, `password_hint`: only a value that looks random.
    RELATED = 1
    # `key`, `signature`: likewise, but any value in a setting.
    PERHAPS = 2
    # `auth`, `credentials`: these also take a mode or a name, such as `basic`.
    LIKELY = 3
    SECRET = 4
    # People choose these, so any word may be one.
    PASSWORD = 5


_LAST_WORDS = {
    Holds.PASSWORD: r"passw(?:or)?d|pass_?(?:phrase|code)|(?:\b|_|store|key|require|ssh|db)pass"
    r"|pwd|(?:\b|_)(?:root)?pw",
    Holds.SECRET: r"secret|token|bearer|authorization|(?:\b|_)jwt"
    r"|secret_(?:key_base|string)"
    r"|(?:api|access|secret|private|priv|auth|signing|encryption|master|licen[cs]e|account|app"
    r"|application|client|subscription|service|admin|shared|hmac)_?key(?:_data)?",
    Holds.LIKELY: r"(?:\b|_)(?:cli|master|ts_|basic)?auth|credentials?|creds|cookie|(?:\b|_)psk"
    r"|(?:secret|token|password|(?:api|secret|access)_?key)s",
    Holds.PERHAPS: r"key|key_id|signature|(?:\b|_)(?:sig|pat)",
}
_ENDS_IN = {holds: re.compile(rf"(?:{words})$") for holds, words in _LAST_WORDS.items()}
# API_KEY_PROD and TOKEN_2 hold what API_KEY and TOKEN do.
_COPY = re.compile(
    r"(?:_?\d+|_(?:prod|production|dev|development|stag(?:e|ing)|test|live|local|old|new|backup"
    r"|primary|secondary|value|raw|plain|b64|base64|v\d|confirm|confirmation))$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:env|var|file|path|dir|name|ref|arn|ur[il]|endpoint|type|count|limit|length|size|sock"
    r"|stdin|expiry|ttl|version|fingerprint)s?$|(?<!access_key)(?<!secret)_id$"
    r"|^(?:no|skip|require|use|enable|disable|has|is|ask|show|max|min|num)_"
    r"|(?:page|next|continuation|pagination|cursor|sync|resume|cancel|eos|bos|pad|unk|stop"
    r"|input|output|total|prompt|completion)_?tokens?$"
    r"|(?:idempotency|cache|sort|partition|primary|foreign|public|pub|publishable|object|s3|row"
    r"|routing|host|issue|project|dedupe?|lookup|recv)_?keys?$"
)
_LONGEST = 80


@lru_cache(maxsize=4096)
def what_it_holds(name: str) -> Holds:
    """Judge a name in any spelling: API_KEY, --apiKey, x-api-key, db.password."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.: /]", "_", name[-_LONGEST:].strip("-.")).lower()
    if name in ("PWD", "OLDPWD", "PASS") or _ABOUT_A_SECRET.search(words):
        return Holds.NOTHING
    own = _COPY.sub("", _COPY.sub("", words))
    holds = _by_last_word(own)
    if holds == Holds.PERHAPS and name.isupper() and own.endswith("_key"):
        return Holds.LIKELY
    earlier = (_by_last_word(own[: gap.start()]) for gap in re.finditer("_", own))
    if not holds and max(earlier, default=Holds.NOTHING) >= Holds.SECRET:
        return Holds.LIKELY if name.isupper() else Holds.RELATED
    return holds


def is_secret_name(name: str) -> bool:
    return what_it_holds(name) >= Holds.LIKELY


def _by_last_word(words: str) -> Holds:
    return next((holds for holds, end in _ENDS_IN.items() if end.search(words)), Holds.NOTHING)
