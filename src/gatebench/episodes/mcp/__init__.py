"""Tools over MCP: serving them, calling them, and converting their records."""
