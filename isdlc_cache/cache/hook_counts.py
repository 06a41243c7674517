"""Counts the size-limited hooks that each hook event needs to deliver a catalog."""

import math

from isdlc_cache.cache import recipients
from isdlc_cache.clients.base import Client, HookCounts
from isdlc_cache.context import briefs, command_context, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.limits import Limits
from isdlc_cache.context.startup import Startup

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
