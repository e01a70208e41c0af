"""EffectBench's submission format: writing it, and verifying it."""
