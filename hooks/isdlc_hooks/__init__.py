"""The hooks that a client runs: the launchers, and one module for each kind of event."""
