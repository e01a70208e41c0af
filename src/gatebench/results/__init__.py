"""What a run leaves: its folder, and the figures that are computed from its rows."""
