"""A labelled, sealed study of auditors, in AuditBench's formats. docs/studies.md is the manual."""
