"""The names of the shifts, for a plug-in's `shifts`."""

from gatebench.episodes.faults.fault import RECORD_SHIFTS, SHIFTS

__all__ = ["RECORD_SHIFTS", "SHIFTS"]
