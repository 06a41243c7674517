"""The stage cache, which replays a stored result until one of its inputs changes."""
