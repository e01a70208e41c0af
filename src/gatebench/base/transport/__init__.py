"""Reaching programs outside this process: commands, their cleanup, and MCP endpoints."""
