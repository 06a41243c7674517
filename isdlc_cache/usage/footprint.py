"""An estimate of how many of each request's tokens were our text."""

from isdlc_cache.clients.records import Tokens

CHARACTERS_PER_TOKEN = 4


class Footprint:
    """Our text in one context. Every request carries all of it, until a compaction."""

    def __init__(self) -> None:
        self._sent = 0
        self._new = 0

    def add(self, text: str) -> None:
        self._new += len(text) // CHARACTERS_PER_TOKEN

    def share_of(self, request: Tokens) -> Tokens:
        """Text that was sent before is read from the cache if it can be; the rest is written."""
        earlier = self._sent
        self._sent += self._new
        self._new = 0
        reads = min(earlier, request.cache_reads)
        writes = min(self._sent - reads, request.cache_writes)
        uncached = min(self._sent - reads - writes, request.input)
        # Another conversation may have put the new text in the cache.
        reads = min(self._sent - writes - uncached, request.cache_reads)
        return Tokens(input=uncached, cache_writes=writes, cache_reads=reads)
