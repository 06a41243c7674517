"""What the client runs: one module per event, behind the launchers."""
