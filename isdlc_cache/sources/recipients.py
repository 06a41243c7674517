"""Lists a catalog's agents and commands, and measures what each of them gets."""

import os
from collections import Counter
from typing import NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients.base import Client, DeclaresAgents, ReadsHome, is_built_in
from isdlc_cache.context import audience
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import ALL, Audience, Item


class RecipientSize(NamedTuple):
    name: str
    characters: int
    files: list[str]
    sections: list[str]


def agents(catalog: Catalog, client: Client) -> dict[str, Recipient]:
    """Return each agent by name, in its usual phase and with no workflow running."""
    recipients = {}
    for name, agent in sorted(catalog.agents.items()):
        recipient = audience.of_agent(
            catalog, name, client.name, is_built_in=is_built_in(client, name)
        )
        recipients[agent.name] = recipient._replace(phase=agent.phase)
    return recipients


def absent_agents(catalog: Catalog, client: Client) -> list[str]:
    """Return the agents that are defined only for other clients."""
    return [
        agent.name
        for _, agent in sorted(catalog.agents.items())
        if agent.paths and not any(_is_definition_for(client, path) for path in agent.paths)
    ]


def _is_definition_for(client: Client, path: str) -> bool:
    if path.startswith(tuple(f"{folder}/" for folder in client.agent_folders)):
        return True
    if os.path.isabs(path):
        return isinstance(client, ReadsHome)
    # A definition that the client's settings name may be anywhere.
    return path.endswith(client.agent_extension) and isinstance(client, DeclaresAgents)


def absence(client: Client, names: list[str]) -> Problem:
    cause = f"{client.title} cannot start agents that are defined for another client"
    remedy = f"One that you define in {client.agent_folders[0]}/ under that name gets its brief."
    return Problem("", f"{cause}: {join_truncated(names, 3)}", remedy)


def commands(catalog: Catalog, client: str) -> dict[str, Recipient]:
    """Return each command as it is typed. `NAME *` stands for any unlisted first argument."""
    named = {name for item in catalog.items for name in item.audience.commands}
    recipients = {}
    for label in sorted(named | catalog.commands.keys()):
        name, _, verb = label.partition(" ")
        command = catalog.commands.get(name)
        if command and not (command.verbs and not verb):
            typed = f"/{command.name} {verb}".strip()
            recipients[typed] = audience.of_command(catalog, name, verb, client)
    if ALL in named:
        recipients["any other command"] = Recipient(commands=[ALL])
    return recipients


def describe(catalog: Catalog, recipients: dict[str, Recipient]) -> list[RecipientSize]:
    """Measure what each recipient gets, leaving out those that get nothing."""
    found = []
    for name, recipient in recipients.items():
        if items := audience.select(catalog.items, recipient):
            paths = dict.fromkeys(item.path for item in items if item.path)
            sections = dict.fromkeys(item.section.name for item in items)
            characters = sum(len(item.text) for item in items)
            found.append(RecipientSize(name, characters, list(paths), list(sections)))
    return found


def largest(items: list[Item], recipients: dict[str, Recipient]) -> str:
    """Return the name of the recipient that gets the most, or "" if none gets anything."""
    totals = sizes(items, recipients)
    return max(totals, key=totals.__getitem__, default="")


def sizes(items: list[Item], recipients: dict[str, Recipient]) -> Counter[str]:
    """Estimate the characters that each recipient gets, leaving out those that get none."""
    by_audience: dict[Audience, int] = Counter()
    for item in items:
        by_audience[item.audience] += len(item.heading) + len(item.body)
    # Most audiences name one agent, so each is tried only with the recipients that it names.
    naming: dict[str, list[Audience]] = {}
    for wanted in by_audience:
        # No workflow is running for these recipients.
        if not wanted.only_workflow:
            for name in (*wanted.agents, *wanted.commands, *([ALL] if wanted.phases else [])):
                naming.setdefault(name, []).append(wanted)
    totals: Counter[str] = Counter()
    for label, recipient in recipients.items():
        names = (*recipient.agents, *recipient.commands)
        for wanted in {wanted for name in names for wanted in naming.get(name, ())}:
            if audience.includes(wanted, recipient):
                totals[label] += by_audience[wanted]
    return totals
