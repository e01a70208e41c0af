"""A world made of real MCP servers, on a fresh copy of their files."""
