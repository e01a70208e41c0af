"""What the command line and `gatebench.run` both do."""
