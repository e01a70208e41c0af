"""Agents: the scripted worst case, replays of recordings, and live models."""
