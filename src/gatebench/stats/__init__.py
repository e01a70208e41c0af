"""Rates, intervals, paired differences and pass^k, over cases that share units."""
