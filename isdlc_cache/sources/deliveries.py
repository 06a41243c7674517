"""Works out what each recipient is sent, as the hooks would. Every size shown comes from here."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import canonical, join_truncated, tokens
from isdlc_cache.clients.base import Client, DeclaresAgents, HookCounts, ReadsHome, is_built_in
from isdlc_cache.context import audience, briefs, command_context, startup
from isdlc_cache.context.catalog import MAIN, Catalog
from isdlc_cache.context.items import ALL, Audience, Item
from isdlc_cache.context.packing import Limits

AGENT, COMMAND = "agent", "command"
# Only commands adjust the hooks, so leave room for this many more characters in between.
GROWTH = 25_000
# A brief is large from this many characters on. Only the agents that have one run its hooks.
_LARGE_BRIEF = 25_000


class Delivery(NamedTuple):
    # `main`, an agent's name, or `/command`, perhaps with its first argument.
    name: str
    # MAIN, AGENT or COMMAND.
    kind: str
    # The size of all our text, with its headings and the lines that introduce it.
    characters: int
    items: list[Item]
    # The file that defines the agent or command, if any does.
    definition: str = ""

    @property
    def plain_name(self) -> str:
        """Return the name without a command's first argument."""
        return self.name.partition(" ")[0] if self.kind == COMMAND else self.name

    @property
    def tokens(self) -> int:
        return tokens(self.characters)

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
    return Delivery(MAIN, MAIN, sum(map(len, start.packed.parts)), items)


def agents(catalog: Catalog, client: Client) -> list[Delivery]:
    """Describe the brief of each agent that the client can start. A setting may name others."""
    absent = absent_agents(catalog, client)
    folders = tuple(f"{folder}/" for folder in client.agent_folders)
    found = []
    for name, recipient in agent_recipients(catalog, client).items():
        paths = catalog.agents[canonical(name)].paths
        if name not in absent and (paths or is_built_in(client, name)):
            brief = briefs.compose(catalog, name, recipient)
            items = [item for group in brief.groups for item in group.items]
            own = [path for path in paths if path.startswith(folders)] or paths or [""]
            found.append(Delivery(name, AGENT, len(brief.text()), items, own[0]))
    return found


def commands(catalog: Catalog, client: Client) -> list[Delivery]:
    """Describe what each command adds to a conversation that has its startup context."""
    started = {(item.section, item.label, item.body) for item in main(catalog, client).items}
    unsent = [i for i in catalog.items if (i.section, i.label, i.body) not in started]
    catalog = catalog._replace(items=unsent)
    found = []
    for typed, recipient in command_recipients(catalog, client.name).items():
        if typed.startswith("/"):
            parts = command_context.plan(catalog, recipient, Limits(client.capacity)).parts
            name, items = typed.removesuffix(" *"), audience.select(unsent, recipient)
            path = catalog.commands[name[1:].partition(" ")[0].lower()].path
            found.append(Delivery(name, COMMAND, sum(map(len, parts)), items, path))
    return found


def agent_recipients(catalog: Catalog, client: Client) -> dict[str, audience.Recipient]:
    """Return each agent by name, in its usual phase and with no workflow running."""
    recipients = {}
    for name, agent in sorted(catalog.agents.items()):
        recipient = audience.of_agent(
            catalog, name, client.name, is_built_in=is_built_in(client, name)
        )
        recipients[agent.name] = recipient._replace(phase=agent.phase)
    return recipients


def command_recipients(catalog: Catalog, client: str) -> dict[str, audience.Recipient]:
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
        recipients["any other command"] = audience.Recipient(commands=[ALL])
    return recipients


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


def absent_agents(catalog: Catalog, client: Client) -> list[str]:
    """Return the agents that are defined only for other clients."""
    absent = []
    for _, agent in sorted(catalog.agents.items()):
        if agent.paths and not any(_is_definition_for(client, path) for path in agent.paths):
            absent.append(agent.name)
    return absent


def estimates(catalog: Catalog, recipients: dict[str, audience.Recipient]) -> Counter[str]:
    """Add up the characters of each recipient's items, leaving out those that get none."""
    by_audience: Counter[Audience] = Counter()
    for item in catalog.items:
        by_audience[item.audience] += len(item.heading) + len(item.body)
    totals: Counter[str] = Counter()
    for name, recipient in recipients.items():
        for wanted, size in by_audience.items():
            if audience.includes(wanted, recipient):
                totals[name] += size
    return totals


def conversation_size(catalog: Catalog, client: Client) -> str:
    return f"{main(catalog, client).tokens:,} tokens a conversation"


def needed(catalog: Catalog, client: Client, growth: int = GROWTH) -> HookCounts:
    """Count the hooks for each event, with room for `growth` more characters."""
    limits = Limits(client.capacity)
    # Items fill only about four fifths of a part. The startup context cannot outgrow the budget.
    spare = math.ceil(growth / (client.capacity * 0.85))
    most = max(math.ceil(catalog.options.budget / (client.capacity * 0.8)), 2)
    start = startup.plan(catalog, client.name, limits).packed.needed
    if start > most:
        # Packed tightly, it may fit all the same.
        start = startup.plan(catalog, client.name, Limits(client.capacity, most)).packed.needed
    by_name = agent_recipients(catalog, client)
    sizes = estimates(catalog, by_name)
    large = tuple(sorted(name for name in sizes if sizes[name] >= _LARGE_BRIEF))

    def parts_of_largest(names: Iterable[str]) -> int:
        if not (name := max(sorted(names), key=sizes.__getitem__, default="")):
            return 0
        return briefs.compose(catalog, name, by_name[name]).pack(limits).needed

    brief, large_brief = parts_of_largest(sizes.keys() - large), parts_of_largest(large)
    command, typed = 0, command_recipients(catalog, client.name)
    for name, _ in estimates(catalog, typed).most_common(1):
        command = command_context.plan(catalog, typed[name], limits).needed
    if not (start or brief or large_brief or command):
        # One hook for each lets a first small file arrive before the next command adds more.
        return HookCounts(start=1, compact=0, brief=1, command=0)
    resent = startup.plan(catalog, client.name, limits, is_compacted=True).packed.needed
    counts = HookCounts(
        start=max(start, min(start + spare, most)),
        compact=max(resent, brief, large_brief) + spare,
        brief=brief + spare,
        command=command and command + spare,
    )
    if large_brief <= brief:
        return counts
    return counts._replace(large_brief=large_brief + spare, large_agents=large)
