"""A settings file of Claude Code as a guard.

Its reading of permission rules is an approximation, which benchmarks/permission_rules.py measures.
"""
