"""Counts the size-limited hooks that each hook event needs to deliver a catalog."""

import math

from isdlc_cache.cache import recipients
from isdlc_cache.clients.base import Client, HookCounts
from isdlc_cache.context import briefs, command_context, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.limits import Limits
from isdlc_cache.context.startup import Startup
from isdlc_cache.project.conversations import AlreadySent

# Only commands adjust the hooks, so leave room for this many more characters in between.
GROWTH = 25_000
# Items do not fill a part exactly.
_FILLED = 0.85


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
    brief = command = 0
    agents = recipients.agents(catalog, client)
    if name := recipients.largest(catalog.items, agents):
        brief = briefs.compose(catalog, name, agents[name]).pack(catalog.cli, limits).needed
    commands = recipients.commands(catalog, client.name)
    if name := recipients.largest(catalog.items, commands):
        planned = command_context.plan(catalog, commands[name], AlreadySent([], {}), limits)
        command = planned.packed.needed
    if not (parts or brief or command):
        # One hook for each lets a first small file arrive before the next command adds more.
        return HookCounts(start=1, compact=0, brief=1, command=0)
    return HookCounts(
        start=max(parts, min(parts + spare, most)),
        compact=max(resent.needed, brief) + spare,
        brief=brief + spare,
        command=command + spare if command else 0,
        relies_on_commands=startup.relies_on_commands(catalog),
    )
