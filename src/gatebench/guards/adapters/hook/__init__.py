"""A coding agent's hooks as a guard."""
