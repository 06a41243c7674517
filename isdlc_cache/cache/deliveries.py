"""Works out what each recipient is sent, as the hooks would. Every size shown comes from here."""

from typing import NamedTuple

from isdlc_cache.cache import recipients
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.context import audience, briefs, command_context, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.explanation import MAIN
from isdlc_cache.context.items import Item
from isdlc_cache.context.limits import Limits
from isdlc_cache.formats.text import canonical, tokens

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
