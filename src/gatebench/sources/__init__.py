"""What comes from outside: agents' logs, and public data sets."""
