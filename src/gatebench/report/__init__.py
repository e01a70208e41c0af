"""Reports, recomputed from a run's rows: terminal, JSON, Markdown, CSV, HTML and figures."""
