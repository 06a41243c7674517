"""One module for each framework: how to tell that it is there, and its items."""
