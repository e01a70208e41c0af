"""The records and protocols that every other package shares. Imports no sibling."""
