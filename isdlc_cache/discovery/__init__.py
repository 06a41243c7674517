"""`isdlc discover`: scans a codebase without a model, and writes the findings as skills."""
