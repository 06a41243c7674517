"""Prints who gets what, for `isdlc cache status` and `isdlc init`."""

from isdlc_cache.cache import recipients, report
from isdlc_cache.cache.recipients import RecipientSize
from isdlc_cache.cli import output
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.formats import sections
from isdlc_cache.formats.text import join_truncated


def as_json(catalog: Catalog, client: Client) -> dict[str, object]:
    agents, commands = _recipients(catalog, client)
    return {
        "frameworks": [framework._asdict() for framework in catalog.frameworks],
        "start_characters": report.start_size(catalog, client),
        "agents": [recipient._asdict() for recipient in agents],
        "commands": [recipient._asdict() for recipient in commands],
    }


def print_table(catalog: Catalog, client: Client) -> None:
    """Print a row for each agent and command. Those that get the same files share a row."""
    rows: list[list[str | int]] = []
    for group in _recipients(catalog, client):
        alike: dict[tuple[int, str], list[str]] = {}
        for recipient in group:
            name = recipient.name.replace("/", client.command_sign, 1)
            name = name.replace(" *", " (other arguments)")
            alike.setdefault((recipient.characters, _contents(recipient)), []).append(name)
        rows += [[", ".join(names), *cells] for cells, names in alike.items()]
    if rows:
        print()
        output.print_table(["Agent or command", "Characters", "Files"], rows)
    if absence := _absence(catalog, client):
        print(f"\n{absence}")


def summary(catalog: Catalog, client: Client) -> list[str]:
    """Return one line each for the main conversation, the agents and the commands."""
    size = report.start_size(catalog, client)
    lines = [f"Every conversation starts with {size:,} characters."]
    if not size:
        lines = ["A plain conversation gets nothing but your goal."]
    for noun, group in zip(("agent", "command"), _recipients(catalog, client), strict=True):
        if group:
            largest = max(recipient.characters for recipient in group)
            names = join_truncated([recipient.name for recipient in group], 3)
            lines.append(f"Up to {largest:,} characters go with each {noun}: {names}.")
    return [*lines, _absence(catalog, client), report.delivery_advice(catalog, client)]


def _contents(recipient: RecipientSize) -> str:
    # The skill index is made from many files, and is none of them.
    index = ["the skill index"] if sections.SKILL_INDEX in recipient.sections else []
    return join_truncated([*index, *recipient.files], 6)


def _absence(catalog: Catalog, client: Client) -> str:
    names = recipients.absent_agents(catalog, client)
    return str(recipients.absence(client, names)) if names else ""


def _recipients(
    catalog: Catalog, client: Client
) -> tuple[list[RecipientSize], list[RecipientSize]]:
    agents = recipients.agents(catalog, client)
    for name in recipients.absent_agents(catalog, client):
        del agents[name]
    return (
        recipients.describe(catalog, agents),
        recipients.describe(catalog, recipients.commands(catalog, client.name)),
    )
