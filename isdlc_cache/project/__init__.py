"""Finding a project, and the files that isdlc keeps for it."""
