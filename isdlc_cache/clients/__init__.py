"""One adapter for each coding agent: its limits, wire format, registration and checks."""
