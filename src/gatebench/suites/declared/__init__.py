"""A suite in TOML or YAML, whose world is the user's own MCP servers."""
