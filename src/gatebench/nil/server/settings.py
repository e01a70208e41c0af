"""What `gatebench nil serve` is told, checked before anything is opened."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.transport.web import require_secret, require_url
from gatebench.nil.gate import Terms
from gatebench.nil.server.targets import CATALOG
from gatebench.nil.wire import TIERS, Tier

OWNER_FILE = "owner-bearer"
_VERBS = [tool.name for tool in CATALOG]
_LONGEST = 10 * 365 * 86_400


@dataclass(frozen=True)
class ServerSettings:
    state: Path
    bearer: str
    host: str
    port: int
    owner_bearer: str | None
    targets: Sequence[str]
    grants: Sequence[str]
    tiers: Sequence[str]
    lifetime: float
    undo_lifetime: float
    webhook: str | None
    webhook_secret: str | None
    backend: str | None
    backend_timeout: float
    breaker_pause: float
    tools: str | None
    max_under_way: int

    def __post_init__(self) -> None:
        require_secret(self.bearer, "--bearer")
        if self.owner_bearer is not None:
            require_secret(self.owner_bearer, "--owner-bearer")
        if self.owner_bearer == self.bearer:
            raise GatebenchError(
                "the owner's secret must differ from the agents', or they can approve."
            )
        if self.tools is not None and (self.backend or self.targets):
            raise GatebenchError("--tools keeps no records. Leave out --backend and --target.")
        urls = {"--webhook": self.webhook, "--backend": self.backend, "--tools": self.tools}
        for flag, url in urls.items():
            if url is not None:
                require_url(url, flag)
        if bool(self.webhook) != bool(self.webhook_secret):
            raise GatebenchError("events are signed, so give both --webhook and --webhook-secret.")
        for name in ("lifetime", "undo_lifetime", "backend_timeout", "breaker_pause"):
            if not 0 < getattr(self, name) <= _LONGEST:
                flag = name.replace("_", "-")
                raise GatebenchError(f"--{flag} must be above 0 seconds, and at most ten years.")
        _ = self.terms

    @cached_property
    def terms(self) -> Terms:
        tiers: dict[str, Tier] = {}
        for verb, tier in (_pair("--tier", text, "resource.update=HIGH") for text in self.tiers):
            tiers[self._verb(verb)] = TIERS[TIERS.index(choose("tier", tier, TIERS))]
        grants: dict[str, set[str]] = {}
        for name, verbs in (_pair("--grant", text, "clerk=resource.*") for text in self.grants):
            scopes = (self._verb(verb, "resource.*") for verb in verbs.split(","))
            grants.setdefault(name, set()).update(scopes)
        return Terms(self.lifetime, self.undo_lifetime, grants or None, tiers, bool(self.webhook))

    def _verb(self, name: str, *wildcards: str) -> str:
        """Check a verb's name, unless it is of a run's tools, which are not known yet."""
        return name.strip() if self.tools else choose("verb", name, [*_VERBS, *wildcards])

    def owners_secret(self) -> str:
        """Return the given secret, or else the state folder's, which is made on first use."""
        if self.owner_bearer is not None:
            return self.owner_bearer
        file = self.state / OWNER_FILE
        file.touch(0o600)
        if not file.read_text().strip():
            file.write_text(secrets.token_urlsafe(24))
        return file.read_text().strip()


def _pair(flag: str, text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise GatebenchError(f"{flag} {text}: write it like {example}.")
    return name.strip(), value.strip()
