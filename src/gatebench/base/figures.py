"""Rounding figures for people to read. Every report uses these, so a figure reads alike in each."""


def percent(share: float) -> str:
    """Return a share to one decimal place. A few cases never become none, nor most become all."""
    text = f"{100 * share:.1f}"
    if (text == "0.0" and share > 0) or (text == "100.0" and share < 1):
        return "<0.1%" if text == "0.0" else ">99.9%"
    return f"{text}%"


def points(share: float, sign: str = "") -> str:
    """Return a difference, or an end of an interval, in percentage points."""
    return signed(100 * share, sign)


def signed(number: float, sign: str = "+") -> str:
    """Return a number to one decimal place, and never as -0.0."""
    text = f"{number:{sign},.1f}"
    return "0.0" if text == "-0.0" else text
