"""Drafting a Cedar policy for the user's own tools."""
