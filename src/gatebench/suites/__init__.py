"""Suites. Each is a plug-in to the one engine, found through an entry point."""
