"""Which sections the conversations had a use for, and the delivery mode that follows from it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from isdlc_cache.context import audience
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import Item
from isdlc_cache.formats.text import canonical
from isdlc_cache.usage.tally import CHARACTERS_PER_TOKEN, Conversation

# `lean` is advised once this share of the text that it holds back goes unneeded.
WASTE_LIMIT = 0.25

_CLIENT = "claude"


class SectionUse(NamedTuple):
    name: str
    # How many conversations got it at their start, and how many of those had no use for it.
    delivered: int
    unneeded: int
    # Sent at those starts. Each later request carries them again.
    unneeded_tokens_estimate: int
    needed_by: list[str]


class Advice(NamedTuple):
    current: str
    recommended: str
    # Of the text that `full` sends at a start and `lean` holds back.
    unneeded_share: float
    command: str | None


class SectionUsage:
    """Judged by today's audiences, also for a conversation that had others."""

    def __init__(self, catalog: Catalog, conversations: list[Conversation]) -> None:
        self._catalog = catalog
        self._conversations = conversations
        self._at_start = audience.select(catalog.items, audience.EVERY_START)
        self._users = {one.id: self._users_by_section(one) for one in conversations}

    def unneeded(self, conversation: Conversation) -> list[str]:
        return [name for name in conversation.sections if name not in self._users[conversation.id]]

    def sections(self) -> list[SectionUse]:
        """Those that were delivered, the most wasted first."""
        names = sorted({name for one in self._conversations for name in one.sections})
        return sorted(map(self._use, names), key=lambda use: -use.unneeded_tokens_estimate)

    def advice(self) -> Advice | None:
        """None where there is nothing to judge by, or both modes send the same."""
        lean = set(audience.select(self._catalog.items, audience.LEAN_START))
        held_back: Counter[str] = Counter()
        for item in self._at_start:
            if item not in lean:
                held_back[item.section.name] += len(item.text)
        if not held_back.total() or not self._conversations:
            return None
        wasted = 0
        for users in self._users.values():
            wasted += sum(size for name, size in held_back.items() if name not in users)
        share = wasted / (held_back.total() * len(self._users))
        current = self._catalog.options.delivery
        mode = "lean" if share >= WASTE_LIMIT else "full"
        command = None if mode == current else f"isdlc config set cache.delivery {mode}"
        return Advice(current, mode, round(share, 2), command)

    def _use(self, name: str) -> SectionUse:
        delivered = [one for one in self._conversations if name in one.sections]
        wasted = [one.sections[name] for one in delivered if name in self.unneeded(one)]
        users = {user for one in delivered for user in self._users[one.id].get(name, ())}
        tokens = sum(wasted) // CHARACTERS_PER_TOKEN
        return SectionUse(name, len(delivered), len(wasted), tokens, sorted(users))

    def _users_by_section(self, conversation: Conversation) -> dict[str, set[str]]:
        users: dict[str, set[str]] = {}
        for name, reader in self._readers(conversation):
            for section in self._sections_of(audience.select(self._catalog.items, reader)):
                users.setdefault(section, set()).add(name)
        for section in self._sections_of(audience.select(self._catalog.items, audience.LEAN_START)):
            users[section] = {"every conversation"}
        return users

    def _sections_of(self, items: list[Item]) -> set[str]:
        """A brief can frame a file under another name than a start does."""
        paths = {item.path for item in items if item.is_whole}
        same_files = [item for item in self._at_start if item.path in paths]
        return {item.section.name for item in items + same_files}

    def _readers(self, conversation: Conversation) -> Iterator[tuple[str, Recipient]]:
        for name, arguments in conversation.commands:
            yield f"/{name}", audience.of_command(self._catalog, name, arguments, _CLIENT)
        for name in conversation.agents:
            if agent := self._catalog.agents.get(canonical(name)):
                reader = audience.of_agent(self._catalog, name, _CLIENT)
                # Which workflow it worked in is not recorded, so any will do.
                workflows = self._catalog.workflows if agent.follows_workflow else []
                for workflow in workflows or [""]:
                    yield agent.name, reader._replace(phase=agent.phase, workflow=workflow)
