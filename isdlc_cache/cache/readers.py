"""Who gets what: each agent and command of a catalog, with its items."""

from collections import Counter
from typing import NamedTuple

from isdlc_cache.context import audience
from isdlc_cache.context.audience import Reader
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import ALL, Audience, Item


class Recipient(NamedTuple):
    name: str
    characters: int
    files: list[str]


def agents(catalog: Catalog, client: str) -> dict[str, Reader]:
    """Each in its usual phase, with no workflow in progress."""
    return {
        agent.name: audience.of_agent(catalog, agent.name, client)._replace(phase=agent.phase)
        for _, agent in sorted(catalog.agents.items())
    }


def commands(catalog: Catalog, client: str) -> dict[str, Reader]:
    """As they are typed. `NAME *` stands for any first argument that is not listed."""
    named = {name for item in catalog.items for name in item.audience.commands}
    readers = {}
    for label in sorted(named | catalog.commands.keys()):
        name, _, verb = label.partition(" ")
        command = catalog.commands.get(name)
        if command and not (command.verbs and not verb):
            typed = f"/{command.name} {verb}".strip()
            readers[typed] = audience.of_command(catalog, name, verb, client)
    if ALL in named:
        readers["any other command"] = Reader(commands=[ALL])
    return readers


def describe(catalog: Catalog, readers: dict[str, Reader]) -> list[Recipient]:
    """Those that get anything."""
    found = []
    for name, reader in readers.items():
        if items := audience.select(catalog.items, reader):
            paths = dict.fromkeys(item.path for item in items if item.path)
            found.append(Recipient(name, size(items), list(paths)))
    return found


def largest(items: list[Item], readers: dict[str, Reader]) -> str:
    """The reader that gets the most, if any gets anything."""
    by_audience: dict[Audience, int] = Counter()
    for item in items:
        by_audience[item.audience] += len(item.heading) + len(item.body)
    # Most audiences name one agent, so each is tried only with the readers that it names.
    naming: dict[str, list[Audience]] = {}
    for wanted in by_audience:
        for name in (*wanted.agents, *wanted.commands, *([ALL] if wanted.phases else [])):
            naming.setdefault(name, []).append(wanted)
    totals: Counter[str] = Counter()
    for label, reader in readers.items():
        names = (*reader.agents, *reader.commands)
        for wanted in {wanted for name in names for wanted in naming.get(name, ())}:
            if audience.includes(wanted, reader):
                totals[label] += by_audience[wanted]
    return max(totals, key=totals.__getitem__, default="")


def size(items: list[Item]) -> int:
    return sum(len(item.text) for item in items)
