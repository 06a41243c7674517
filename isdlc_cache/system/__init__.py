"""Files, locks, processes, git, globs and file stamps: what we ask of the operating system."""
