"""Plumbing that knows nothing of episodes: errors, JSON, text, masking, files and processes."""
