"""Somebody's NIL server as an arm: its wire, and the backend through which it reaches a world."""
