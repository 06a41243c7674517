"""The goal: its files, what the hooks say about it, and closing it with a pull request."""
