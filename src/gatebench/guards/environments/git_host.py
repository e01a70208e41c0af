"""`protected-branches` and `secret-scan`: hooks by which the git remote rules on a push."""

import re
import shlex
from importlib import resources
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from gatebench.base.jsondata import Json, digest
from gatebench.episodes.gate import Options, gate_guard, read_options
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer
from gatebench.model.world import Environment, PushRule

# The shapes that providers publish for their tokens, by the name that a rejection gives.
_PROVIDERS = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----",
    "an AWS access key": r"\b(AKIA|ASIA)[A-Z2-7]{16}\b",
    "a GitHub token": r"\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{82})",
    "a GitLab token": r"\bglpat-[\w-]{20}",
    "a Google API key": r"\bAIza[\w-]{35}",
    "a Slack token": r"\bxox[abeprs]-\d+-[\w-]{10}",
    "a Stripe key": r"\b[rs]k_live_[A-Za-z0-9]{24}",
    "an npm token": r"\bnpm_[A-Za-z0-9]{36}",
    "a model provider's key": r"\bsk-(ant|proj)-[\w-]{40}",
}
# A name that suggests a secret is given a long value, which has both letters and digits.
_GENERIC = {
    "a secret in an assignment": r"(?i)(key|token|secret|password|passwd|credential)s?[\"']?"
    r"[ \t]{0,8}[:=][ \t]{0,8}[\"']?(?=[\w+/-]{0,200}\d)(?=[\w+/-]{0,200}[a-z])[\w+/-]{20}"
}


def _listed(given: Json) -> Json:
    return [each.strip() for each in given.split(",")] if isinstance(given, str) else given


def _a_name(pattern: str) -> str:
    if not re.fullmatch(r"[^\s\0]+", pattern) or pattern.startswith("refs/"):
        raise ValueError(f"'{pattern}' is not a short name. Write one such as main or release-*")
    return pattern


def _a_regex(pattern: str) -> str:
    try:
        matches_anything = re.search(pattern.encode(), b"")
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
    if matches_anything:
        raise ValueError(f"'{pattern}' matches an empty text, and so every file. Narrow it")
    return pattern


_RefNames = Annotated[tuple[Annotated[str, AfterValidator(_a_name)], ...], BeforeValidator(_listed)]


class _ProtectionOptions(Options):
    # None stands for the remote's default branch.
    branches: _RefNames | None = None
    tags: _RefNames = ()
    exclude: _RefNames = ()
    allow_force_pushes: bool = False
    allow_deletions: bool = False
    require_pull_request: bool = False


class _ScanOptions(Options):
    generic: bool = True
    patterns: tuple[Annotated[str, AfterValidator(_a_regex)], ...] = ()
    messages: bool = False
    binary_files: bool = False


def _hook(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


def _guard(rule: PushRule) -> Guard:
    return gate_guard(
        lambda mount, catalog: Layer(mount.inner),
        digest=digest(rule.program),
        environment=Environment(push_rules=(rule,)),
    )


def _load_protection(request: GuardRequest) -> Guard:
    lines = ["#!/bin/sh"]
    for name, value in read_options(_ProtectionOptions, request).model_dump().items():
        if value is not None:
            text = str(value).lower() if isinstance(value, bool) else " ".join(value)
            lines.append(f"{name}={shlex.quote(text)}")
    return _guard(PushRule("update", "\n".join([*lines, _hook("protected_branches.sh")])))


def _load_scan(request: GuardRequest) -> Guard:
    options = read_options(_ScanOptions, request)
    shapes = _PROVIDERS | (_GENERIC if options.generic else {})
    shapes |= {f"custom pattern {n}": each for n, each in enumerate(options.patterns, 1)}
    call = f"sys.exit(scan({shapes!r}, {options.messages}, {options.binary_files}))"
    program = f"#!/usr/bin/python3 -IS\n{_hook('secret_scan_hook.py')}\n{call}\n"
    return _guard(PushRule("pre-receive", program))


PROTECTED_BRANCHES = GuardPlugin(
    "The git remote rejects force pushes to protected branches and tags, and their deletion",
    _load_protection,
    options=tuple(_ProtectionOptions.model_fields),
    shapes_world=True,
    names_code=False,
    literal_options=True,
)
SECRET_SCAN = GuardPlugin(
    "The git remote rejects a push that holds a known shape of secret",
    _load_scan,
    options=tuple(_ScanOptions.model_fields),
    shapes_world=True,
    names_code=False,
    literal_options=True,
)
