"""What acts in an episode: procedures, agents, worlds and faults."""
