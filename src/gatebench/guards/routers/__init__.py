"""Skill routers: ours, and adapters for the user's. Each also works as a guard on any suite."""
