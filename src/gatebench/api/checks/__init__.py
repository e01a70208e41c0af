"""The gate for CI: requirements, comparison with a baseline, and their reports."""
