"""Drafting a guard's configuration from logs, and measuring it on sessions that it has not seen."""
