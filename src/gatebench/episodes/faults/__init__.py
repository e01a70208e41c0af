"""Faults: layers between the guards and the world, which make tools misbehave as real ones do."""
