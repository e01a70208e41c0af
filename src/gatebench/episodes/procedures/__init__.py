"""The ways to play one case: an interaction, and an examination."""
