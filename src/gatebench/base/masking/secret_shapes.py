"""Secrets that need no name beside them: keys with a known prefix, and private keys."""

import re
from collections.abc import Iterator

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
# A line break, also escaped, with the quotes, line number or diff's sign that stand around it.
_BREAK = r"""(?:[\s"',+]|\\{1,4}[nr"]|\d{1,6}[\t→:]|-(?!-))++"""
_LINE = r"(?=[a-z/]{0,40}[A-Z0-9])[A-Za-z0-9+/=]{16,}+"
_PRIVATE_KEY = (
    rf"BEGIN[ A-Z0-9]{{0,20}}PRIVATE KEY(?: BLOCK)?-*+"
    rf"(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}+)*+(?:{_BREAK})?"
    rf"((?:{_LINE}(?:{_BREAK}{_LINE})*+|(?=[\w+/=]++(?:{_BREAK})?-+END))"
    rf"(?:(?:{_BREAK})?[A-Za-z0-9+/=]++(?:{_BREAK}=\w{{4}})?(?=(?:{_BREAK})?-+END))?)"
)


def shaped_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each. A private key's BEGIN and END lines are no part of it."""
    yield from (found.span(found.lastgroup or 0) for found in re.finditer(_ISSUED, text))
    yield from (found.span(1) for found in re.finditer(_PRIVATE_KEY, text) if found[1])
