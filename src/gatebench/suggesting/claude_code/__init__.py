"""The format `claude-code`: a settings file with narrow allow rules, and the sandbox."""
