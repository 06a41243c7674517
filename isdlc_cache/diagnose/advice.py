"""Finds which sections past conversations needed, and recommends a delivery mode."""

from collections import Counter
from typing import NamedTuple

from isdlc_cache.base.text import canonical, tokens
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.context import audience, references
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.door import is_document
from isdlc_cache.context.items import Item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose import pricing
from isdlc_cache.diagnose.pricing import Costs
from isdlc_cache.diagnose.tally import CHARACTERS_PER_TOKEN, Conversation, Tally
from isdlc_cache.sources import deliveries

# We recommend `lean` when this fraction of the text that it leaves out was not needed.
WASTE_LIMIT = 0.25

_CLIENT = "claude"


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

    def __init__(self, catalog: Catalog, conversations: list[Conversation]) -> None:
        self._catalog = catalog
        self._conversations = conversations
        self._at_start = audience.select(catalog.items, audience.EVERY_START)
        self._users = {one.id: self._users_by_section(one) for one in conversations}

    def unneeded(self, conversation: Conversation) -> list[str]:
        return [name for name in conversation.sections if name not in self._users[conversation.id]]

    def sections(self) -> list[SectionUse]:
        """List the sections that were sent, with the most wasteful first."""
        names = sorted({name for one in self._conversations for name in one.sections})
        return sorted(map(self._use, names), key=lambda use: -use.unneeded_tokens_estimate)

    def advice(self) -> Advice | None:
        """Recommend a mode, unless there are no conversations or both modes send the same."""
        lean = set(audience.select(self._catalog.items, audience.LEAN_START))
        full_only: Counter[str] = Counter()
        for item in self._at_start:
            if item not in lean:
                full_only[item.section.name] += len(item.text)
        if not full_only.total() or not self._conversations:
            return None
        wasted = 0
        for users in self._users.values():
            wasted += sum(size for name, size in full_only.items() if name not in users)
        share = wasted / (full_only.total() * len(self._users))
        current = self._catalog.options.delivery
        mode = "lean" if share >= WASTE_LIMIT else "full"
        command = None if mode == current else f"isdlc config set cache.delivery {mode}"
        return Advice(current, mode, round(share, 2), command)

    def costs(self) -> Costs:
        """Price all the conversations, as they ran and under the settings that could help."""
        costs = Costs()
        for conversation in self._conversations:
            for thread in conversation.threads:
                costs.add_thread(thread, self.unneeded(conversation))
        return costs

    def unpriced_models(self) -> list[str]:
        """Name the models that have no price, and whose requests are in no cost."""
        models = set().union(*(one.models for one in self._conversations))
        return sorted(model for model in models if not pricing.price_of(model))

    def _use(self, name: str) -> SectionUse:
        delivered = [one for one in self._conversations if name in one.sections]
        wasted = [one.sections[name] for one in delivered if name in self.unneeded(one)]
        users = {user for one in delivered for user in self._users[one.id].get(name, ())}
        tokens = sum(wasted) // CHARACTERS_PER_TOKEN
        return SectionUse(name, len(delivered), len(wasted), tokens, sorted(users))

    def _users_by_section(self, conversation: Conversation) -> dict[str, set[str]]:
        users: dict[str, set[str]] = {}
        for name, arguments in conversation.commands:
            recipient = audience.of_command(self._catalog, name, arguments, _CLIENT)
            for section in self._sections_of(audience.select(self._catalog.items, recipient)):
                users.setdefault(section, set()).add(f"/{name}")
        for section in self._sections_of(audience.select(self._catalog.items, audience.LEAN_START)):
            users[section] = {"every conversation"}
        return users

    def _sections_of(self, items: list[Item]) -> set[str]:
        """Name the items' sections, and the startup sections that hold the same files."""
        paths = {item.path for item in items if item.is_whole}
        same_files = [item for item in self._at_start if item.path in paths]
        return {item.section.name for item in items + same_files}


_FEWEST_RUNS = 3
_MOST_SUGGESTED = 10


class Reread(NamedTuple):
    path: str
    # Those who usually read it and are not sent it, and how many of their runs read it.
    recipients: list[str]
    reads: int
    tokens: int


def find(root: str, catalog: Catalog, client: Client, tally: Tally) -> list[Reread]:
    """List the files that are worth adding, the most read first."""
    sent = {canonical(one.name): one.files for one in deliveries.everyone(catalog, client)}
    sources = Sources(root)
    loaded = client.reading(sources).loaded
    found = []
    for path, readers in tally.readers.items():
        names = []
        for name, runs in readers.most_common():
            is_usual = runs >= _FEWEST_RUNS and runs > tally.runs[name] / 2
            # An agent may have been removed since, and `context add` would refuse its name.
            is_known = canonical(name) in sent or is_built_in(client, name)
            if is_usual and is_known and path not in sent.get(canonical(name), ()):
                names.append(name)
        is_wanted = names and path not in tally.edited and path not in loaded
        if is_wanted and _can_be_added(path, catalog, sources):
            reads = sum(readers[name] for name in names)
            found.append(Reread(path, names, reads, tokens(sources.size(path))))
    return sorted(found, key=lambda one: -one.reads)[:_MOST_SUGGESTED]


def _can_be_added(path: str, catalog: Catalog, sources: Sources) -> bool:
    if not is_document(path) or references.is_withheld(path, catalog.rules):
        return False
    return sources.is_file(path) and not sources.why_refused(path)
