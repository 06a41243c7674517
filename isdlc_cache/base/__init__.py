"""Files, git, processes, formats, settings, errors and the paths of a project."""
