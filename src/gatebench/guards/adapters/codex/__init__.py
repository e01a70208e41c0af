"""`codex:FILE`: the sandbox, approvals and hooks of Codex's config.toml."""
