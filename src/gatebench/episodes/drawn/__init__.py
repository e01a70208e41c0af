"""Drawing a public suite's wordings and values from a seed, so that none can be memorised."""
