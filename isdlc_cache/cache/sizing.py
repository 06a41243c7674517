"""How many capped hooks a catalog takes on each occasion."""

import math

from isdlc_cache.cache import readers
from isdlc_cache.clients.base import Client, Needs
from isdlc_cache.context import briefs, shares, starts
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.limits import Limits
from isdlc_cache.context.packing import Packed
from isdlc_cache.conversations import Held

# Room for the content to grow between two commands that rebuild.
GROWTH = 25_000
# Items do not fill a part exactly.
_FILLED = 0.85


def needs(catalog: Catalog, client: Client, growth: int = GROWTH) -> Needs:
    """With `growth=0`, the hooks without which something would be lost today."""
    limits = Limits(client.capacity)
    # The start cannot grow past the budget, so hooks for more would only cost time.
    most = max(math.ceil(catalog.options.budget / (client.capacity * 0.8)), 2)
    spare = math.ceil(growth / (client.capacity * _FILLED))
    start = starts.plan(catalog, client.name, limits).packed
    if start.needed > most:
        # Packed tightly, it may fit all the same.
        start = starts.plan(catalog, client.name, Limits(client.capacity, most)).packed
    resent = starts.plan(catalog, client.name, limits, is_compacted=True).packed
    brief = _largest_brief(catalog, client, limits)
    share = _largest_share(catalog, client.name, limits)
    return Needs(
        start=max(start.needed, min(start.needed + spare, most)),
        compact=max(resent.needed, brief) + spare,
        brief=brief + spare,
        command=share + spare,
        relies_on_commands=starts.relies_on_commands(catalog),
    )


def _largest_brief(catalog: Catalog, client: Client, limits: Limits) -> int:
    agents = readers.agents(catalog, client)
    name = readers.largest(catalog.items, agents)
    if not name:
        return 0
    return briefs.compose(catalog, name, agents[name]).pack(catalog.cli, limits).needed


def _largest_share(catalog: Catalog, client: str, limits: Limits) -> int:
    commands = readers.commands(catalog, client)
    name = readers.largest(catalog.items, commands)
    if not name:
        return 0
    packed: Packed = shares.plan(catalog, commands[name], Held([], {}), limits).packed
    return packed.needed
