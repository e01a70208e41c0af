"""The run directory: its formats, reading it, and writing it so that a run can resume."""
