"""The stage cache: a result is replayed while nothing that made it has changed."""
