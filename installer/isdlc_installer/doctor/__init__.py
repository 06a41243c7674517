"""Checks whether context reaches the model, and says what to do if it does not."""
