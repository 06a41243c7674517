"""The session cache: from sources to parts and briefs."""
