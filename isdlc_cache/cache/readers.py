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
    sizes: Counter[Audience] = Counter()
    for item in items:
        sizes[item.audience] += len(item.heading) + len(item.body)
    totals = {
        name: sum(total for wanted, total in sizes.items() if audience.includes(wanted, reader))
        for name, reader in readers.items()
    }
    return max((name for name in totals if totals[name]), key=totals.__getitem__, default="")


def size(items: list[Item]) -> int:
    return sum(len(item.text) for item in items)
