"""Measures what reaches the model: live checks of a real client, and past conversations."""
