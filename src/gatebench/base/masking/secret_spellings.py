"""Finding where a text spells out a secret: after its name, in an address, or in a command.

Each span is a value alone. None reaches over a shell's operator or into the next word, so masking
hides no part of a command. Every repetition is bounded or possessive, so the time is linear.
"""

import re
import string
from collections.abc import Iterator
from urllib.parse import unquote

from gatebench.base.masking.secret_names import Holds, what_it_holds
from gatebench.base.masking.secret_values import (
    JUDGED,
    Tied,
    is_placeholder,
    is_secret_value,
    is_variable,
)

Span = tuple[int, int]

# A quote, also as JSON or a shell escapes it.
_Q = r"""(?:\\{0,7}["'])"""
_END_OF_A_NAME = re.compile(
    rb"(?:key|token|secret|pass|pw|auth|cred|cookie|bearer|sig|jwt|pat\b|psk)[\w.-]*+"
)
_IN_A_NAME = f"{string.ascii_letters}{string.digits}_.-"
_TIE = re.compile(
    rf"""(?x)
      (?P<pair>{_Q}?,?(?:\s|\\n)++{_Q}?(?i:(?:parameter)?value){_Q}?[ ]?[:=][ ]?)
    | {_Q}?\]?(?::[ ]?&?\w{{1,12}}(?=[ ]=)|[ ]string(?=[ ]=))?
      (?P<sign>[ \t]*+(?:=>|[:?]=|=(?![=~])|:-|:(?!:|//))[ \t]*+)
    | (?P<tag>>)(?=[^<>\n]{{1,{JUDGED}}}+</)
    | (?P<list>{_Q},[ ]?|\()(?={_Q})
    | {_Q}?[ \t]++(?:(?:is|was|to)[ ]|is:[ ]|\\\n[ \t]*+)?"""
)
_OPENING = re.compile(rf"(?:[bfr$](?={_Q}))?({_Q})?")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|apikey|api-key|key|ssws)[ ]++")
_DEFAULT = re.compile(r"\$\{\w++:?[-=]([^{}\s$`]++)\}")
_BARE = re.compile(r"""(?:(?!\$\(|,[\w.-]{1,40}[=:])[^\s"'`;&|<>()\\])*+""")
_PHRASE = re.compile(r"[\w!@#$%^*+=.,:?-]++(?: [\w!@#%^*+=,:?][\w!@#$%^*+=.,:?-]*+){1,24}")
_RUNS_SOMETHING = re.compile(r"\$\(|`|^[;|&,)]|^\+.*\+$")
_FLAG = re.compile(r"--.*|-[A-Za-z]{0,3}")
_COOKIE = re.compile(r"""(?:; ?)?([\w.-]++)=([^\s"'`;&|<>()\\]++)""")
_LONGEST_COOKIES = 8192
_COOKIE_SETTINGS = ("path", "domain", "expires", "max-age", "samesite")

_USER = r"""[^\s"'`:/@\\]{0,100}+"""
_HOST = r"(?:localhost|[\w-]++(?:\.[\w-]|:\d)|\[[\w:.%]++\]|\$)"
_REST = r"""[^\s"'`;|<>\\]"""
# People leave `@`, `/` and `#` in passwords, so the host says where one ends.
LOGIN = re.compile(
    rf"://(?!\[){_USER}:(?!\d{{1,5}}[/?#])((?:(?!\$\(|&&){_REST}){{1,{JUDGED}}}?)"
    rf"@(?:(?={_HOST}(?![\w.:-]{{0,60}}+@))|(?!{_REST}{{0,60}}@))"
    rf"|://({_USER})(?::(?:x-oauth-basic)?)?@"
)
_ENCODED_ADDRESS = re.compile(r"(?i)=([a-z]{2,12}%3A%2F%2F[\w%.~+-]++)")

# Programs that take a password after a short flag, or by its position.
_SAME_COMMAND = r"(?:(?:\\\n|[^\n;|&]){0,300}?)"
_WORD = r"[^\s;|&-][^\s;|&]{0,100}+"
# Compiled when first used, which spares the start of a command.
_BEFORE_A_PASSWORD = rf"""(?x)(?:\b|(?<=\\n))(?:
      (?:mysql\w{{0,8}}|mariadb[\w-]{{0,8}}|7z[az]?|unrar|rar){_SAME_COMMAND}[ ]-p(?![ ])
    | sshpass[ ]++-p[ ]*+
    | (?:(?:docker|podman|buildah|skopeo|oras|registry|az|oc|cf)[ ]login
        |mongo\w{{0,8}}|twine[ ]upload){_SAME_COMMAND}[ ]-p[ =]
    | redis-cli{_SAME_COMMAND}[ ](?:-a|AUTH)[ ]
    | (?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool){_SAME_COMMAND}[ ]-P[ ]
    | ldap[a-z]{{3,8}}{_SAME_COMMAND}[ ]-w[ ]
    | ssh-keygen{_SAME_COMMAND}[ ]-[NP][ ]
    | openssl{_SAME_COMMAND}[ ](?:-[kK][ ]|pass:)
    | htpasswd[ ]-[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}+(?:[ ]{_WORD}(?=[ ]{_WORD})){{1,2}}+[ ]
    | gh[ ]secret[ ]set{_SAME_COMMAND}[ ](?:-b|--body)[ =]?
    | vault[ ]login[ ](?!-)
    | smbclient{_SAME_COMMAND}[ ]-U[ ]?[^\s%]{{1,60}}%
    | (?:curl|https?|wget|xh){_SAME_COMMAND}[ ](?:-[a-zA-Z]{{0,4}}[uU]|-a|--(?:proxy-)?user|--auth)
        [ =]?{_Q}?[^\s:;|&]{{0,100}}+:(?!//)
    | (?i:identified[ ](?:with[ ]\w{{1,40}}[ ])?by|(?:with|encrypted|login)[ ]password)[ ](?={_Q})
    | (?:auth[ ]?=[ ]?|BasicAuth)\({_Q}[^"'\n]{{1,100}}+["'],[ ]?(?={_Q})
    | (?:echo(?:[ ]-n)?|printf(?:[ ]{_Q}?%s{_Q}?)?)[ ](?:
        (?={_WORD}[ ]?\|[^\n;|&]{{0,200}}?(?:--password-stdin|--with-token|sudo[ ]-S|--stdin))
      | {_Q}?[\w.-]{{1,40}}+:(?={_WORD}[ ]?\|[ ]?(?:sudo[ ])?chpasswd))
    )"""

# Compiled when first used, which spares the start of a command.
_ISSUED = r"""(?x)(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=/bot))(?:
      # OpenAI, Anthropic, Stripe and others. The long run tells them from a branch's name.
      (?:sk|rk|xai|pplx|nvapi|tvly|pcsk|csk|lsv2|whsec|sbp|ntn|lin_api|dckr_pat|sntry[su])[-_]
        (?=[\w-]{0,40}?(?=[a-z]{0,15}[A-Z0-9])[A-Za-z0-9]{16})[\w-]++
    | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{20,}+ | gl(?:pat|rt|dt|ptt|sa|c)[-_][\w-]{20,}+
    | (?:hf|npm|gsk|r8|shpat|shpss|shpca|do[opr]_v1|pul|rubygems|secret)_
        (?=[a-z]{0,23}[A-Z0-9])[A-Za-z0-9]{24,}+
    | (?:xox[abeprs]|xapp)-\d[\w-]{9,}+ | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+
    | (?:ya29|hv[sbr]|dp\.(?:st|pt))\.[\w-]{20,}+ | SG\.[\w-]{16,40}\.[\w-]{16,}+
    | (?:GOCSPX|PMAK|NRAK|tskey|pypi(?=-Ag)|AGE-SECRET-KEY|sq0(?:atp|csp))-[\w-]{20,}+
    | ATATT3[\w=-]{20,}+ | (?:dapi|SK|key-)[0-9a-f]{32}\b | \d{8,10}:AA[\w-]{30,}+
    | (?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{2,}+\.[\w-]*+
    | hooks\.slack\.com/services/(?P<slack>[\w/]{20,}+)
    | discord(?:app)?\.com/api/webhooks/\d++/(?P<discord>[\w-]++)
    )"""
_AS_LONG_AS_A_KEY = re.compile(r"(?<![\w./:=-])[\w./:=-]{15,}+")
# A line break, also escaped, with the quotes, line number or diff's sign that stand around it.
_BREAK = r"""(?:[\s"',+]|\\{1,4}[nr"]|\d{1,6}[\t→:]|-(?!-))++"""
_LINE = r"(?=[a-z/]{0,40}[A-Z0-9])[A-Za-z0-9+/=]{16,}+"
_PRIVATE_KEY = (
    rf"BEGIN[ A-Z0-9]{{0,20}}PRIVATE KEY(?: BLOCK)?-*+"
    rf"(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}+)*+(?:{_BREAK})?"
    rf"((?:{_LINE}(?:{_BREAK}{_LINE})*+|(?=[\w+/=]++(?:{_BREAK})?-+END))"
    rf"(?:(?:{_BREAK})?[A-Za-z0-9+/=]++(?:{_BREAK}=\w{{4}})?(?=(?:{_BREAK})?-+END))?)"
)


def secret_spans(text: str, in_setting: bool = False) -> list[Span]:
    """The start and end of each secret, in order. They may overlap."""
    found = [*shaped_secrets(text), *_named(text, in_setting), *_in_addresses(text)]
    for before in re.finditer(_BEFORE_A_PASSWORD, text):
        start, end, quoted = _value_at(text, before.end())
        if is_secret_value(text[start:end], Holds.PASSWORD, Tied.GIVEN):
            found.append((start, end if quoted else _full_end(text, start, end)))
    return sorted(found)


def whole_value(text: str, holds: Holds, tied: Tied) -> Span | None:
    """The secret in a text that is all one value, such as a member of an object."""
    start = scheme.end() if (scheme := _SCHEME.match(text)) else 0
    # A document or a command under such a name is searched like any text.
    is_one = tied == Tied.SETTING or _is_one_value(text[start:])
    return (start, len(text)) if is_one and is_secret_value(text[start:], holds, tied) else None


def _named(text: str, in_setting: bool) -> Iterator[Span]:
    done = 0
    # As ASCII, lowering moves no character. This search is several times quicker than (?i).
    for found in _END_OF_A_NAME.finditer(text.encode("ascii", "replace").lower()):
        before = text[max(found.start() - JUDGED, 0) : found.start()]
        start = found.start() - len(before) + len(before.rstrip(_IN_A_NAME))
        if text[max(start - 1, 0) : start + 1] in ("\\n", "\\r", "\\t"):
            start += 1
        name = text[start : found.end()]
        holds = what_it_holds(name.removeprefix("-H"))
        if holds and start >= done and (tie := _TIE.match(text, found.end())):
            for span in _after_name(text, name, tie, holds, in_setting):
                done = span[1]
                yield span


def _after_name(
    text: str, word: str, tie: re.Match[str], holds: Holds, in_setting: bool
) -> Iterator[Span]:
    named, at = tie.start() - len(word), tie.end()
    before = text[max(named - 40, 0) : named]
    is_flag, sign = word.startswith("-"), tie["sign"] or ""
    if word.lower().endswith("cookie") and (cookies := [*_cookies(text, at)]):
        yield from cookies
        return
    start, end, quoted = _value_at(text, at)
    if is_flag and sign == "=" and not quoted and before[-1:] in ("'", '"'):
        end = _quoted_end(text, start, before[-1]) or end
    if default := _DEFAULT.fullmatch(text, start, end):
        start, end = default.span(1)
    if script := re.search(r"""[\s'";]s([/|#])\^?[^\s/|#]*$""", before):
        # In sed's s/PATTERN/REPLACEMENT/, the rest of the script is no part of the value.
        end = start + len(text[start:end].partition(script[1])[0])
    value = text[start : min(end, start + JUDGED)]
    if not quoted and (text.startswith("(", end) or re.match(r"[\w.]*+\[", value)):
        return
    if is_flag and not (sign or quoted) and (_FLAG.fullmatch(value) or not tie[0][0].isspace()):
        return
    if sign == "=" and before.endswith(("?", "&")):
        tied, holds = Tied.GIVEN, max(holds, Holds.LIKELY)
        tied = Tied.SETTING if in_setting else tied
    elif is_flag or (sign == "=" and word.isupper()) or (sign and quoted):
        tied = Tied.SETTING if in_setting and word.lower() != "key" else Tied.GIVEN
    elif tie["tag"] or tie["pair"] or (sign.startswith(":") and _is_header(word)):
        tied = Tied.GIVEN
    elif sign == "=" or (sign and holds == Holds.PASSWORD and _is_whole_line(before, text, end)):
        is_code = is_variable(value) and not (":" in sign and value.isalpha() and value.islower())
        tied = Tied.LOOSE if is_code or text.startswith((",", ")"), end) else Tied.GIVEN
    else:
        tied = Tied.LOOSE if sign or word == "Bearer" else Tied.BESIDE
    if is_secret_value(value, holds, tied):
        yield start, end if quoted else _full_end(text, start, end)


def _is_header(name: str) -> bool:
    return name.lower() in ("authorization", "apikey") or "-" in name


def _is_whole_line(before: str, text: str, end: int) -> bool:
    """Whether the name and its value have a line to themselves, as in a YAML or INI file."""
    opens = re.search(r"(?:^|\n|\\n|[\t→])[ +-]*+$", before)
    return bool(opens) and (end == len(text) or text.startswith(("\n", "\r", "\\n", " #"), end))


def _cookies(text: str, at: int) -> Iterator[Span]:
    at += text.startswith(("'", '"'), at)
    limit = at + _LONGEST_COOKIES
    while cookie := _COOKIE.match(text, at, limit):
        if cookie[1].lower() not in _COOKIE_SETTINGS and not is_placeholder(cookie[2]):
            yield cookie.span(2)
        at = cookie.end()


def _value_at(text: str, at: int) -> tuple[int, int, bool]:
    """The start and end of the value here, without quotes or `Bearer`, and if it was quoted."""
    opening = _OPENING.match(text, at)
    assert opening
    start = scheme.end() if (scheme := _SCHEME.match(text, opening.end())) else opening.end()
    if opening[1] and (end := _quoted_end(text, start, opening[1])):
        return start, end, True
    bare = _BARE.match(text, start, start + JUDGED)
    assert bare
    value = bare[0] if "{" in bare[0] or "[" in bare[0] else bare[0].rstrip("}]")
    return start, start + len(value.rstrip(",.:")), False


def _full_end(text: str, start: int, end: int) -> int:
    """Where an unquoted secret ends, if it is longer than the part that was judged."""
    bare = _BARE.match(text, start) if end - start > JUDGED // 2 else None
    return bare.end() if bare and len(bare[0]) > JUDGED else end


def _quoted_end(text: str, start: int, quote: str) -> int | None:
    """Where the quote closes, if it holds one value. It may itself be the end of another quote."""
    end = text.find(quote, start)
    while len(quote) == 1 and end > start and text[end - 1] == "\\" and end - start < JUDGED:
        end = text.find(quote, end + 1)
    return end if end > start and _is_one_value(text[start:end]) else None


def _is_one_value(text: str) -> bool:
    """Whether it is one word or a passphrase, and so cannot be a command's flags and paths."""
    if _RUNS_SOMETHING.search(text):
        return False
    return not re.search(r"\s|\\n", text) or bool(_PHRASE.fullmatch(text))


def _in_addresses(text: str) -> Iterator[Span]:
    for login in LOGIN.finditer(text):
        if login[1] and not is_placeholder(login[1]):
            yield login.span(1)
        elif login[2] and is_secret_value(login[2], Holds.PERHAPS, Tied.GIVEN):
            yield login.span(2)
    for inner in _ENCODED_ADDRESS.finditer(text):
        address = unquote(inner[1])
        if LOGIN.search(address) or any(_named(address, False)):
            yield inner.span(1)


def shaped_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each key with a known prefix, and of each private key's body."""
    # Trying each prefix at every place is slow, and few texts have a run as long as a key.
    for run in _AS_LONG_AS_A_KEY.finditer(text):
        keys = re.compile(_ISSUED).finditer(text, *run.span())
        yield from (found.span(found.lastgroup or 0) for found in keys)
    if "PRIVATE KEY" in text:
        yield from (found.span(1) for found in re.finditer(_PRIVATE_KEY, text) if found[1])
