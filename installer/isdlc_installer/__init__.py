"""Plans and applies an install, and checks that it works."""
