"""A coding agent's world: a project, a home folder and a remote, behind a real shell."""
