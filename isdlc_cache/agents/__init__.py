"""What one agent is given when it starts: its phase, its brief and its instructions."""
