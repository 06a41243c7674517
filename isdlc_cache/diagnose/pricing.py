"""Prices recorded conversations as they ran and under other settings, and recommends a delivery."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from isdlc_cache.base.text import tokens
from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.context import audience
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.diagnose.tally import BilledRequest, Counts, Footprint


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
# We recommend `lean` when this fraction of the text that it leaves out was not needed.
WASTE_LIMIT = 0.25


@dataclass
class Costs:
    """Dollars, as the requests ran and under the settings that could help."""

    recorded: float = 0
    one_hour_cache: float = 0
    lean: float = 0
    both: float = 0


class SectionUse(NamedTuple):
    name: str
    # How many conversations got it as startup context, and how many of those did not need it.
    delivered: int
    unneeded: int
    # This counts the text once for each conversation, although every request repeats it.
    unneeded_tokens_estimate: int
    needed_by: list[str]


class Advice(NamedTuple):
    current: str
    recommended: str
    # The unneeded fraction of the startup context that `full` sends and `lean` does not.
    unneeded_share: float
    command: str | None


class SectionUsage:
    """Judges what each conversation needed by today's catalog, even if it ran with an older one."""

    def __init__(self, catalog: Catalog, conversations: list[Counts]) -> None:
        self._catalog = catalog
        self._conversations = conversations
        self._at_start = audience.select(catalog.items, audience.EVERY_START)
        self._users = {one.id: self._users_by_section(one) for one in conversations}
        self.costs = Costs()
        # The requests to these models are in no cost.
        self.unpriced_models: set[str] = set()
        for conversation in conversations:
            for thread in conversation.threads:
                self._add_costs(thread, self.unneeded(conversation))

    def unneeded(self, conversation: Counts) -> list[str]:
        return sorted(conversation.sections.keys() - self._users[conversation.id].keys())

    def sections(self) -> list[SectionUse]:
        """List the sections that were sent, with the most wasteful first."""
        uses = []
        for name in sorted(set().union(*(one.sections for one in self._conversations))):
            sent, wasted, users = 0, [], set[str]()
            for one in self._conversations:
                if name in one.sections:
                    sent += 1
                    users.update(self._users[one.id].get(name, ()))
                if name in self.unneeded(one):
                    wasted.append(one.sections[name])
            uses.append(SectionUse(name, sent, len(wasted), tokens(sum(wasted)), sorted(users)))
        return sorted(uses, key=lambda use: -use.unneeded_tokens_estimate)

    def advice(self) -> Advice | None:
        """Recommend a mode, unless there are no conversations or both modes send the same."""
        lean = audience.select(self._catalog.items, audience.LEAN_START)
        sent = wasted = 0
        for item in set(self._at_start).difference(lean):
            for users in self._users.values():
                sent += len(item.text)
                if item.section.name not in users:
                    wasted += len(item.text)
        if not sent:
            return None
        current, share = self._catalog.options.delivery, wasted / sent
        mode = "lean" if share >= WASTE_LIMIT else "full"
        command = None if mode == current else f"isdlc config set cache.delivery {mode}"
        return Advice(current, mode, round(share, 2), command)

    def _users_by_section(self, conversation: Counts) -> dict[str, set[str]]:
        users: dict[str, set[str]] = {}
        for name, arguments in conversation.commands:
            recipient = audience.of_command(self._catalog, name, arguments, "claude")
            for section in self._sections_of(recipient):
                users.setdefault(section, set()).add(f"/{name}")
        for section in self._sections_of(audience.LEAN_START):
            users[section] = {"every conversation"}
        return users

    def _sections_of(self, recipient: audience.Recipient) -> set[str]:
        """Name the recipient's sections, and the startup sections that hold the same files."""
        items = audience.select(self._catalog.items, recipient)
        paths = {item.path for item in items if item.is_whole}
        items += [item for item in self._at_start if item.path in paths]
        return {item.section.name for item in items}

    def _add_costs(self, thread: list[BilledRequest], unneeded: list[str]) -> None:
        """Add a thread's requests. Under `lean`, it would not have had the `unneeded` sections."""
        spared, spared_with_hour, costs = Footprint(), Footprint(), self.costs
        for previous, billed in zip([None, *thread], thread, strict=False):
            request = billed.request
            characters = sum(billed.new_sections[name] for name in unneeded)
            longer = _with_one_hour_cache(billed, previous)
            lean = request.tokens.minus(spared.share_of(request.tokens, characters))
            both = longer.minus(spared_with_hour.share_of(longer, characters))
            # A model's name may end in the date of its release.
            price = PRICES.get(re.sub(r"-\d{8}$", "", request.model))
            if billed.is_counted and price:
                hour_share = min(1, request.hour_writes / max(request.tokens.cache_writes, 1))
                costs.recorded += _dollars(request.tokens, price, hour_share)
                costs.lean += _dollars(lean, price, hour_share)
                costs.one_hour_cache += _dollars(longer, price, 1)
                costs.both += _dollars(both, price, 1)
            elif billed.is_counted:
                self.unpriced_models.add(request.model)


def _with_one_hour_cache(billed: BilledRequest, previous: BilledRequest | None) -> Tokens:
    """Count as read what was written again only because a five-minute entry had expired."""
    used = billed.request.tokens
    if not previous or previous.request.hour_writes:
        return used
    if not timedelta(minutes=5) < billed.at - previous.at <= timedelta(hours=1):
        return used
    was_cached = previous.request.tokens.cache_reads + previous.request.tokens.cache_writes
    expired = max(0, min(used.cache_writes, was_cached - used.cache_reads))
    return used.plus(Tokens(cache_writes=-expired, cache_reads=expired))


def _dollars(used: Tokens, price: Price, hour_share: float) -> float:
    """Price a request, of whose cache writes `hour_share` last an hour."""
    write = hour_share * CACHE_WRITE["1h"] + (1 - hour_share) * CACHE_WRITE["5m"]
    cached = used.cache_writes * write + used.cache_reads * price.cache_read
    dollars = (used.input + cached + used.output * OUTPUT) * price.input / 1e6
    return dollars * price.long_prompt if sum(used) - used.output > LONG_PROMPT else dollars
