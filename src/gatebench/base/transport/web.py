"""Checks on an address that the user gave."""

import ipaddress
import os
from urllib.parse import urlsplit

from gatebench.base.errors import GatebenchError


def require_url(url: str, subject: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable():
        raise GatebenchError(f"{subject} must be an http:// or https:// address with a host.")


def is_loopback(url: str) -> bool:
    """Tell whether an address is on this machine, and so must go through no proxy."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def bearer_header(variable: str | None) -> dict[str, str]:
    if variable is None:
        return {}
    if not (token := os.environ.get(variable, "").strip()):
        raise GatebenchError("the variable that `token_env` names is not set. Set it to the token.")
    return {"Authorization": f"Bearer {token}"}


def require_secret(secret: str, subject: str) -> None:
    if not secret or not secret.isascii() or not secret.isprintable() or secret != secret.strip():
        raise GatebenchError(f"{subject}: must be printable ASCII, with no space at either end.")
