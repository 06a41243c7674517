"""Finds what a project could stop sending, with the size and the exact change."""

import functools
from typing import NamedTuple

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical, tokens
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.claude import listings
from isdlc_cache.context.catalog import MAIN, Catalog, Explanation
from isdlc_cache.context.door import Door
from isdlc_cache.sources import deliveries, report

LISTINGS, LEAN = "listings", "lean"


class Saving(NamedTuple):
    kind: str
    recipient: str
    # In each of the recipient's requests.
    tokens: int
    reason: str
    # For LISTINGS: the agent's file, the tools that it denies already, and those to add.
    path: str = ""
    denied: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()

    @property
    def disallowed(self) -> str:
        return ", ".join([*self.denied, *self.unused])


def lean(catalog: Catalog, client: Client) -> list[Saving]:
    if catalog.options.delivery == "lean" or not report.delivery_advice(catalog, client):
        return []
    saved = deliveries.main(catalog, client).tokens - deliveries.main(catalog, client, LEAN).tokens
    return [Saving(LEAN, MAIN, saved, "lean delivery sends it with the commands that need it")]


class Listings:
    """Finds the agents that get a listing and never use it. Only Claude Code can turn one off."""

    def __init__(self, door: Door, catalog: Catalog, explanation: Explanation) -> None:
        self._door = door
        self._catalog = catalog
        self._explanation = explanation
        self._read = functools.cache(self._read_file)

    def unused(self, client: Client, everyone: list[deliveries.Delivery]) -> list[Saving]:
        if client.name != "claude":
            return []
        listed: dict[str, dict[str, int]] = {listings.AGENT: {}, listings.SKILL: {}}
        for one in everyone:
            if one.definition:
                name = one.plain_name.lstrip("/").lower()
                tool = listings.AGENT if one.kind == deliveries.AGENT else listings.SKILL
                listed[tool][name] = listings.entry_characters(name, self._fields(one))
        found = []
        for one in everyone:
            # A plugin's agent has a colon in its name, and is not the user's to edit.
            if one.kind != deliveries.AGENT or ":" in one.name or not (fields := self._fields(one)):
                continue
            text = self._all_text(one)
            if text is not None and (unused := listings.unused_tools(fields, text, listed)):
                size = tokens(
                    sum(listings.OWN_CHARACTERS[t] + sum(listed[t].values()) for t in unused)
                )
                what = " and ".join(f"{tool.lower()}s" for tool in unused)
                reason = f"gets the listing of {what}, and is never told to use them"
                denied = tuple(frontmatter.list_of(fields, "disallowedtools"))
                found.append(
                    Saving(LISTINGS, one.name, size, reason, one.definition, denied, tuple(unused))
                )
        return found

    def _all_text(self, agent: deliveries.Delivery) -> str | None:
        """Join what the agent is sent or may read, or return None if some is not in English."""
        named = list(self._catalog.agents[canonical(agent.name)].pointers)
        for suggestion in self._explanation.suggestions:
            if canonical(agent.name) in map(canonical, suggestion.recipients):
                named.append(suggestion.path)
        texts = {path: self._read(path) for path in named}
        texts[agent.definition] = frontmatter.split(self._read(agent.definition))[1]
        for item in agent.items:
            texts[item.path] = f"{texts.get(item.path, '')}\n{item.body}"
        for path, text in texts.items():
            if not path.lower().endswith(".json") and not listings.is_english(text):
                return None
        return "\n".join(texts.values())

    def _fields(self, one: deliveries.Delivery) -> frontmatter.Fields:
        return frontmatter.split(self._read(one.definition))[0]

    def _read_file(self, path: str) -> str:
        try:
            return self._door.read_listed(path)
        except IsdlcError:
            # The build has reported it.
            return ""
