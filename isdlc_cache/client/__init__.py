"""Running the Claude Code client, and a loopback stand-in for its API."""
