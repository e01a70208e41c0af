"""NIL 0.1's vocabulary and its envelope."""

import hashlib
import hmac
import secrets
import time
from datetime import UTC, datetime
from typing import Literal

from gatebench.base.jsondata import Json

VERSION = "0.1"
PREFIX = "/nil/v0.1"
CREATE, UPDATE, DELETE, READ = (f"resource.{v}" for v in ("create", "update", "delete", "read"))
SIGNATURE, SEQUENCE = "X-NIL-Signature", "X-NIL-Sequence"

Tier = Literal["LOW", "MEDIUM", "HIGH", "CRITICAL"]
Reversibility = Literal["REVERSIBLE", "COMPENSABLE", "IRREVERSIBLE"]
TIERS: tuple[Tier, ...] = ("LOW", "MEDIUM", "HIGH", "CRITICAL")
RETRIABLE = ("RATE_LIMITED", "UPSTREAM_UNAVAILABLE")
# The states in which a client goes on polling.
UNDER_WAY = ("approved", "executing", "suspended")


class RefusedError(Exception):
    """A refusal. It goes to the client as a PROPOSAL with the outcome `refusal`."""

    def __init__(self, code: str, message: str, **details: Json) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.body = {"outcome": "refusal", "code": code, "message": message, **details}


def needs_approval(tier: str) -> bool:
    return tier in ("HIGH", "CRITICAL")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def envelope(performative: str, grant: str, workspace: str, body: Json) -> dict[str, Json]:
    return {
        "nil": VERSION,
        "id": secrets.token_hex(12),
        "performative": performative,
        "grant": grant,
        "workspace": workspace,
        "ts": timestamp(time.time()),
        "body": body,
    }


def signature(secret: str, content: bytes) -> str:
    return hmac.new(secret.encode(), content, hashlib.sha256).hexdigest()
