"""Where text comes from: frameworks, skills, instruction files and discovery, and the build."""
