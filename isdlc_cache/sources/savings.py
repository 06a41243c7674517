"""Finds what a project could stop sending, with the size and the exact change."""

import os
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import tokens
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.claude import listings
from isdlc_cache.context.catalog import MAIN, Catalog
from isdlc_cache.sources import deliveries, report
from isdlc_cache.sources.deliveries import AGENT, COMMAND, Delivery

LISTINGS, LEAN = "listings", "lean"


class Saving(NamedTuple):
    kind: str
    recipients: list[str]
    # In each request of each recipient.
    tokens: int
    reason: str
    # The file to edit.
    path: str
    # For LISTINGS, what the agent's `disallowedTools` line should name.
    disallowed: tuple[str, ...] = ()
    # Whether the agent has such a line already.
    replaces: bool = False

    @property
    def line(self) -> str:
        return f"disallowedTools: {', '.join(self.disallowed)}"


def lean(catalog: Catalog, client: Client) -> list[Saving]:
    if catalog.options.delivery == "lean" or not report.delivery_advice(catalog, client):
        return []
    now, then = (deliveries.main(catalog, client, mode).tokens for mode in ("full", "lean"))
    reason = "lean delivery sends this only with the commands that need it"
    return [Saving(LEAN, [MAIN], now - then, reason, "")]


def unused_listings(root: str, client: Client, everyone: list[Delivery]) -> list[Saving]:
    """List the agents that get a listing and never use it. Only Claude Code can turn one off."""
    if client.name != "claude":
        return []
    agents = {one.name: _parse(root, one.definition) for one in everyone if one.kind == AGENT}
    skills = {o.name[1:].split()[0]: o.definition for o in everyone if o.kind == COMMAND}
    names = [name.lower() for name in agents], [name.lower() for name in skills]
    sizes = dict(listings.OWN_CHARACTERS)
    unused = {}
    for one in everyone:
        # A plugin's agent has a colon in its name, and is not the user's to edit.
        if one.kind == AGENT and agents[one.name][0] and ":" not in one.name:
            unused[one.name, one.definition] = listings.unused_tools(*agents[one.name], *names)
            sizes[listings.AGENT] += listings.entry_characters(one.name, agents[one.name][0])
    if any(listings.SKILL in tools for tools in unused.values()):
        for name, path in skills.items():
            sizes[listings.SKILL] += listings.entry_characters(name, _parse(root, path)[0])
    found = []
    for (name, path), tools in unused.items():
        if tools:
            denied = frontmatter.list_of(agents[name][0], "disallowedtools")
            size, disallowed = tokens(sum(sizes[tool] for tool in tools)), (*denied, *tools)
            listed = " and ".join(f"{tool.lower()}s" for tool in tools)
            reason = f"has the listing of {listed}, and is never told to use them"
            found.append(Saving(LISTINGS, [name], size, reason, path, disallowed, bool(denied)))
    return found


def _parse(root: str, path: str) -> tuple[frontmatter.Fields, str]:
    try:
        return frontmatter.split(files.read_text(os.path.join(root, path)) if path else "")
    except IsdlcError:
        # The build has reported it.
        return {}, ""
