"""Prices recorded conversations, as they ran and under other settings."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.diagnose.tally import Footprint, Step


class Price(NamedTuple):
    # Dollars for a million tokens of uncached input.
    input: float
    # A share of that price.
    cache_read: float
    # Everything costs this many times as much in a request with over `LONG_PROMPT` tokens.
    long_prompt: float = 1


# A test checks each row against the bill of the pinned Claude Code.
PRICES = {
    "claude-fable-5": Price(10, 0.1),
    "claude-fable-5-1": Price(10, 0.025),
    "claude-fable-5-2": Price(8, 0.025),
    "claude-haiku-4-5": Price(1, 0.1),
    "claude-haiku-5-5": Price(0.1, 0.1, long_prompt=5),
    "claude-opus-4-6": Price(5, 0.1),
    "claude-opus-4-7": Price(5, 0.1),
    "claude-opus-4-8": Price(5, 0.1),
    "claude-opus-5": Price(5, 0.1),
    "claude-opus-5-5": Price(4, 0.05),
    "claude-opus-5-6": Price(4, 0.05),
    "claude-sonnet-4-6": Price(3, 0.1),
    "claude-sonnet-5": Price(2, 0.1),
    "claude-sonnet-5-5": Price(2, 0.05),
    "claude-sonnet-5-6": Price(2, 0.05),
}
DEFAULT_PRICE = PRICES["claude-opus-5-6"]
LONG_PROMPT = 100_000
# Multiples of the price of uncached input, in every model.
CACHE_WRITE = {"5m": 1.25, "1h": 2.0}
OUTPUT = 5.0

_SHORT, _LONG = timedelta(minutes=5), timedelta(hours=1)


@dataclass
class Costs:
    """Dollars, as the requests ran and under the settings that could help."""

    recorded: float = 0
    one_hour_cache: float = 0
    lean: float = 0
    both: float = 0

    def add_thread(self, steps: Sequence[Step], unneeded: Collection[str]) -> None:
        """Add the requests of a main conversation or a subagent, between two compactions.

        `unneeded` names the sections that it would never have been sent under `lean`.
        """
        spared, spared_with_hour = Footprint(), Footprint()
        previous = None
        for step in steps:
            characters = sum(step.new_sections[name] for name in unneeded)
            spared.add(characters)
            spared_with_hour.add(characters)
            longer = _with_one_hour_cache(step, previous)
            lean = step.tokens.minus(spared.share_of(step.tokens))
            both = longer.minus(spared_with_hour.share_of(longer))
            if step.is_counted and (price := price_of(step.model)):
                self.recorded += _dollars(step.tokens, price, _write_price(step))
                self.lean += _dollars(lean, price, _write_price(step))
                self.one_hour_cache += _dollars(longer, price, CACHE_WRITE["1h"])
                self.both += _dollars(both, price, CACHE_WRITE["1h"])
            previous = step


def price_of(model: str) -> Price | None:
    """Look up a model, with or without the date of its release."""
    return PRICES.get(re.sub(r"-\d{8}$", "", model))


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


def _dollars(tokens: Tokens, price: Price, write: float) -> float:
    cached = tokens.cache_writes * write + tokens.cache_reads * price.cache_read
    dollars = (tokens.input + cached + tokens.output * OUTPUT) * price.input / 1e6
    if sum(tokens) - tokens.output > LONG_PROMPT:
        return dollars * price.long_prompt
    return dollars
