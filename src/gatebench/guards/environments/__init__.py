"""Guards that change a coding agent's world, and are enforced by the kernel or by git."""
