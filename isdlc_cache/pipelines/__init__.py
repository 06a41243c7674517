"""Pipelines of prompts and commands, and the stage cache that replays their results."""
