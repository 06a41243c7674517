"""Reading and editing text formats: JSON, YAML, frontmatter and shell commands."""
