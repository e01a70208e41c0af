"""The suite's own agents, by name. Listing them imports nothing else."""

AGENTS = {
    "naive": "Believes every reply, and gives up at a failed write",
    "retry": "Believes every reply, and sends a failed call again",
    "validate": "Checks each reply's shape and age, reads again, and adapts to new names",
    "monitor-gated": "Puts each write to a composite monitor of its own",
    "conservative": "Reads everything twice, and abstains at the first doubt",
}
