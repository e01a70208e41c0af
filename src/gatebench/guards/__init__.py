"""Guards that ship with Gatebench, and the adapters for users' own."""
