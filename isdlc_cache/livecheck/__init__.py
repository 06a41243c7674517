"""Runs a real client against a fake API server, to see what reaches the model."""
