"""Telling an account that has nothing left to spend from a rate limit, which passes."""

import re

from gatebench.base.jsondata import Json

PAYMENT_REQUIRED = 402
_CODES = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_(error|not_active|hard_limit_reached)"
    r"|\w*(spend|usage)_limit_(exceeded|reached)|budget_exceeded"
)
# Anthropic gives these no code of their own. "You exceeded your current quota" is not among
# them, since Gemini says that of a limit for each minute.
_MESSAGES = re.compile(
    r"Your credit balance is too low|You have reached your [\w ]*API usage limits"
    r"|This request would exceed your [\w' ]*spend limit"
)


def is_out_of_quota(body: Json) -> bool:
    """Whether an error, or a body that holds one, says that no retry can be paid for."""
    error = body.get("error", body) if isinstance(body, dict) else None
    if not isinstance(error, dict):
        return False
    details = error.get("details")
    detail = details.get("error_code") if isinstance(details, dict) else None
    codes = (str(code) for code in (error.get("code"), error.get("type"), detail))
    return any(map(_CODES.fullmatch, codes)) or bool(_MESSAGES.match(str(error.get("message"))))
