"""One engine for every suite: plan, play, score and verify."""
