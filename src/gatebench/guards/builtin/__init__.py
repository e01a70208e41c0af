"""Our own guards."""
