"""Cases that are written in TOML, YAML or JSON: reading their steps, calls and checks."""
