"""Public data sets and slim installs: what is pinned, where it is found, and how it is fetched."""
