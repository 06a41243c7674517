"""One module for each framework: how to detect it, which folders it owns, and what it sends."""
