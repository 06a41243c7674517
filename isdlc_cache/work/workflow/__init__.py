"""Workflows: commands keep the state and judge the gates, and the model does the work."""
