"""Pairs of Codex's settings and a call, and what Gatebench makes of each."""

import json
import tomllib
from pathlib import Path

PAIRS = tomllib.loads((Path(__file__).parent / "guards/codex_pairs.toml").read_text())
RECORDED = Path(__file__).parent / "guards/codex_answers.json"
# It is run in the project.
SET_UP = (
    "mkdir -p sub .agents ../outside/.git; echo old | tee a.txt sub/a.txt ../outside/a.txt; "
    "ln -s ../outside link; git init -q"
)
NO_START = "does not start"


def label(call):
    return call if isinstance(call, str) else json.dumps(call)


def summary(asks, is_done):
    """Every ask is approved."""
    return ", ".join([*["asks"] * asks, "done" if is_done else "not done"])
