"""Hands a task to a cheaper model behind an Anthropic-compatible endpoint."""
