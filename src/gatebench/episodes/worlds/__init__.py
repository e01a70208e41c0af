"""Worlds that any suite can use."""
