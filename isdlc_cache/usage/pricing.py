"""Prices recorded conversations, as they ran and under other settings."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.usage.tally import Footprint, Step

# Multiples of the price of uncached input, which is the unit of every cost here.
CACHE_READ = 0.1
CACHE_WRITE = {"5m": 1.25, "1h": 2.0}
OUTPUT = 5.0

_SHORT, _LONG = timedelta(minutes=5), timedelta(hours=1)


class Costs(NamedTuple):
    recorded: float = 0
    one_hour_cache: float = 0
    lean: float = 0
    both: float = 0

    def plus(self, more: "Costs") -> "Costs":
        return Costs(*map(sum, zip(self, more, strict=True)))


def of_thread(steps: Sequence[Step], unneeded: Collection[str]) -> Costs:
    """Price the requests of a main conversation or a subagent, between two compactions.

    `unneeded` names the sections that it would never have been sent under `lean`.
    """
    costs = Costs()
    spared, spared_with_hour = Footprint(), Footprint()
    previous = None
    for step in steps:
        characters = sum(step.new_sections[name] for name in unneeded)
        spared.add(characters)
        spared_with_hour.add(characters)
        longer = _with_one_hour_cache(step, previous)
        write = _write_price(step)
        recorded, with_hour = _price(step.tokens, write), _price(longer, CACHE_WRITE["1h"])
        lean = recorded - _price(spared.share_of(step.tokens), write)
        both = with_hour - _price(spared_with_hour.share_of(longer), CACHE_WRITE["1h"])
        if step.is_counted:
            costs = costs.plus(Costs(recorded, with_hour, lean, both))
        previous = step
    return costs


def _with_one_hour_cache(step: Step, previous: Step | None) -> Tokens:
    """Count as read what was written again only because a five-minute entry had expired."""
    tokens = step.tokens
    if not previous or previous.hour_writes or not _SHORT < step.at - previous.at <= _LONG:
        return tokens
    was_cached = previous.tokens.cache_reads + previous.tokens.cache_writes
    expired = max(0, min(tokens.cache_writes, was_cached - tokens.cache_reads))
    return tokens._replace(
        cache_writes=tokens.cache_writes - expired, cache_reads=tokens.cache_reads + expired
    )


def _write_price(step: Step) -> float:
    """Return the mean price of a request's cache writes, of which some may be for an hour."""
    share = min(1, step.hour_writes / max(step.tokens.cache_writes, 1))
    return share * CACHE_WRITE["1h"] + (1 - share) * CACHE_WRITE["5m"]


def _price(tokens: Tokens, write: float) -> float:
    cached = tokens.cache_writes * write + tokens.cache_reads * CACHE_READ
    return tokens.input + cached + tokens.output * OUTPUT
