"""Pipelines: YAML lists of prompts and commands, run through the stage cache."""
