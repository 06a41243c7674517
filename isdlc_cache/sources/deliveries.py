"""Works out what each recipient is sent, as the hooks would. Every size shown comes from here."""

import math
from typing import NamedTuple

from isdlc_cache.base.text import canonical, tokens
from isdlc_cache.clients.base import Client, HookCounts, is_built_in
from isdlc_cache.context import audience, briefs, command_context, startup
from isdlc_cache.context.catalog import MAIN, Catalog
from isdlc_cache.context.items import Item
from isdlc_cache.context.packing import Limits
from isdlc_cache.context.startup import Startup
from isdlc_cache.sources import recipients

AGENT, COMMAND = "agent", "command"


class Delivery(NamedTuple):
    # `main`, an agent's name, or `/command`, perhaps with its first argument.
    name: str
    # MAIN, AGENT or COMMAND.
    kind: str
    # The size of all our text, with its headings and the lines that introduce it.
    tokens: int
    items: list[Item]
    # The file that defines the agent or command, if any does.
    definition: str = ""

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(item.path for item in self.items if item.path))


def everyone(catalog: Catalog, client: Client) -> list[Delivery]:
    return [main(catalog, client), *agents(catalog, client), *commands(catalog, client)]


def main(catalog: Catalog, client: Client, delivery: str = "") -> Delivery:
    """Describe the startup context, optionally in another delivery mode."""
    options = catalog.options._replace(delivery=delivery or catalog.options.delivery)
    start = startup.plan(catalog._replace(options=options), client.name, Limits(client.capacity))
    items = [item for group in start.sent for item in group.items]
    return Delivery(MAIN, MAIN, tokens(sum(map(len, start.packed.parts))), items)


def agents(catalog: Catalog, client: Client) -> list[Delivery]:
    """Describe the brief of each agent that the client can start. A setting may name others."""
    absent = recipients.absent_agents(catalog, client)
    folders = tuple(f"{folder}/" for folder in client.agent_folders)
    found = []
    for name, recipient in recipients.agents(catalog, client).items():
        paths = catalog.agents[canonical(name)].paths
        if name not in absent and (paths or is_built_in(client, name)):
            brief = briefs.compose(catalog, name, recipient)
            items = [item for group in brief.groups for item in group.items]
            own = [path for path in paths if path.startswith(folders)] or paths or [""]
            found.append(Delivery(name, AGENT, tokens(len(brief.text())), items, own[0]))
    return found


def commands(catalog: Catalog, client: Client) -> list[Delivery]:
    """Describe what each command adds to a conversation that has its startup context."""
    started = {(item.section, item.label, item.body) for item in main(catalog, client).items}
    unsent = [i for i in catalog.items if (i.section, i.label, i.body) not in started]
    catalog = catalog._replace(items=unsent)
    found = []
    for typed, recipient in recipients.commands(catalog, client.name).items():
        if not typed.startswith("/"):
            continue
        limits = Limits(client.capacity)
        parts = command_context.plan(catalog, recipient, limits).packed.parts
        size, items = tokens(sum(map(len, parts))), audience.select(unsent, recipient)
        name = typed.removesuffix(" *")
        command = catalog.commands[name[1:].partition(" ")[0].lower()]
        found.append(Delivery(name, COMMAND, size, items, command.path))
    return found


def conversation_size(catalog: Catalog, client: Client) -> str:
    return f"{main(catalog, client).tokens:,} tokens a conversation"


# Only commands adjust the hooks, so leave room for this many more characters in between.
GROWTH = 25_000
# Items do not fill a part exactly.
_FILLED = 0.85
# A brief is large from this many characters on.
_LARGE = 25_000


def needed(
    catalog: Catalog, client: Client, growth: int = GROWTH, start: Startup | None = None
) -> HookCounts:
    """Count the hooks for each event, with room for `growth` more characters.

    `start` is the startup context for any number of hooks, if the caller has planned it.
    """
    limits = Limits(client.capacity)
    # The startup context cannot grow past the budget, so more hooks would only cost time.
    most = max(math.ceil(catalog.options.budget / (client.capacity * 0.8)), 2)
    spare = math.ceil(growth / (client.capacity * _FILLED))
    parts = (start or startup.plan(catalog, client.name, limits)).packed.needed
    if parts > most:
        # Packed tightly, it may fit all the same.
        parts = startup.plan(catalog, client.name, Limits(client.capacity, most)).packed.needed
    resent = startup.plan(catalog, client.name, limits, is_compacted=True).packed
    brief, large_brief, large_agents = _brief_parts(catalog, client)
    command = 0
    commands = recipients.commands(catalog, client.name)
    if name := recipients.largest(catalog.items, commands):
        planned = command_context.plan(catalog, commands[name], limits)
        command = planned.packed.needed
    if not (parts or brief or large_brief or command):
        # One hook for each lets a first small file arrive before the next command adds more.
        return HookCounts(start=1, compact=0, brief=1, command=0)
    return HookCounts(
        start=max(parts, min(parts + spare, most)),
        compact=max(resent.needed, brief, large_brief) + spare,
        brief=brief + spare,
        command=command + spare if command else 0,
        large_brief=large_brief + spare if large_brief > brief else 0,
        large_agents=large_agents if large_brief > brief else (),
    )


def _brief_parts(catalog: Catalog, client: Client) -> tuple[int, int, tuple[str, ...]]:
    """Return the most parts of an ordinary brief and of a large one, and who has a large one."""
    agents = recipients.agents(catalog, client)
    ranked = recipients.sizes(catalog.items, agents).most_common()

    def parts_of_first(names: list[str]) -> int:
        if not names:
            return 0
        brief = briefs.compose(catalog, names[0], agents[names[0]])
        return brief.pack(catalog.cli, Limits(client.capacity)).needed

    ordinary = [name for name, size in ranked if size < _LARGE]
    large = [name for name, size in ranked if size >= _LARGE]
    return parts_of_first(ordinary), parts_of_first(large), tuple(sorted(large))
