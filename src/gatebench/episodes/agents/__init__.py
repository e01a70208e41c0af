"""Agents: the scripted one, replays of recordings, and live models."""
