"""Finding out whether context reaches the model, and what to do where it does not."""
