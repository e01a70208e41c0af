"""A user's own suite: typed functions as tools, plain state, cases, and checks of their own."""
