"""Measures what past conversations read and cost, for `isdlc stats`."""
