"""`isdlc cache` rebuilds the session cache, shows its status, or prints a section or a brief."""

import os
import sys

import click

from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import CACHE, Layout
from isdlc_cache.base.text import canonical
from isdlc_cache.cli import conversation, output
from isdlc_cache.cli.parsing import CliGroup, Invocation, page_option
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, SizeLimited, is_built_in
from isdlc_cache.context import startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.sources import build, deliveries, freshness, report
from isdlc_cache.work import briefing
from isdlc_installer import registration

_BAR_WIDTH = 20
_MOST_CHANGES = 20
_client_option = click.option(
    "--client", "client_name", default=table.DEFAULT, metavar="NAME", help="As this client gets it."
)

cache = CliGroup("cache", help="Rebuild, inspect or print the cache and briefs.", example="status")


@cache.command()
def rebuild(call: Invocation) -> None:
    """Rebuild the cache now."""
    selected = call.project()
    built = _rebuild(selected)
    size = deliveries.conversation_size(built.catalog, table.usual(selected.root))
    call.report(built.as_json(), f"{os.path.join(selected.root, CACHE)}: {size}", verbatim=True)


def rebuild_after_change(selected: Layout, *, has_new_settings: bool = False) -> None:
    """Rebuild after a command has done its own work, so a failure is only a warning."""
    try:
        _rebuild(selected, has_new_settings)
    except IsdlcError as error:
        output.warn(f"the cache was not rebuilt: {error}")


def _rebuild(selected: Layout, has_new_settings: bool = False) -> report.CacheReport:
    """Rebuild the cache, keep the number of hooks right, and warn of what went wrong."""
    root, catalog = selected.root, build.rebuild(selected)
    if has_new_settings or _has_wrong_hook_counts(root, catalog):
        try:
            for change in registration.adjust(root):
                print(f"  {change.action}d  {change.path}, to fit the context", file=sys.stderr)
        except IsdlcError as error:
            output.warn(f"the hooks were not adjusted: {error}")
        # The client's settings are among the files that the cache watches.
        catalog = build.rebuild(selected)
    built = report.describe(root, catalog, table.find(table.DEFAULT))
    output.warn(*built.problems)
    return built


def _has_wrong_hook_counts(root: str, catalog: Catalog) -> bool:
    for client in map(table.find, table.installed_names(root)):
        if isinstance(client, SizeLimited):
            registered = client.registered(root)
            if registered.start and registered != deliveries.needed(catalog, client):
                return True
    return False


@cache.command(example="--check")
@click.option("--check", is_flag=True, help="Exit 1 if the cache is stale.")
@_client_option
def status(call: Invocation, check: bool, client_name: str) -> int:
    """Show what is stale, and the size of each section."""
    selected, client = call.project(), table.find(client_name)
    changes, catalog = freshness.check(selected)
    built = report.describe(selected.root, catalog, client)
    listed = [{"path": path, "change": change} for path, change in changes.items()]
    fields = {"fresh": not changes, "changes": listed}
    call.fields = fields | built.as_json() | _recipients(catalog, client)
    output.say(f"{CACHE} is {'stale; the next start rebuilds it' if changes else 'fresh'}.")
    for path in output.first_entries("Since the last build", list(changes), _MOST_CHANGES):
        output.say(f"  {changes[path]}: {path}")
    largest, rows = max((section.characters for section in built.sections), default=1), []
    for section in built.sections:
        bar = "█" * max(1, round(_BAR_WIDTH * section.characters / largest))
        rows.append((section.name, bar, section.tokens))
    output.print_table(["Section", "", "Tokens"], rows)
    size, delivery = deliveries.conversation_size(catalog, client), catalog.options.delivery
    output.advise(f"{size}, with {delivery} delivery. `isdlc context` shows who gets what.")
    output.warn(*built.problems)
    if client.name not in table.installed_names(selected.root):
        cause = f"None of this is sent, because isdlc is not installed for {client.title}"
        output.warn(f"{cause}. Run `isdlc init --client {client.name}`.")
    return int(check and bool(changes))


def _recipients(catalog: Catalog, client: Client) -> dict[str, object]:
    agents = deliveries.agent_recipients(catalog, client)
    for name in deliveries.absent_agents(catalog, client):
        del agents[name]
    return {
        "frameworks": [framework._asdict() for framework in catalog.frameworks],
        "start_characters": deliveries.main(catalog, client).characters,
        "agents": report.contents(catalog, agents),
        "commands": report.contents(catalog, deliveries.command_recipients(catalog, client.name)),
    }


@cache.command(example="CONSTITUTION")
@click.argument("section", default="")
@page_option
def show(call: Invocation, section: str, page: int | None) -> None:
    """Print the cache, or one section whole whatever the budget."""
    catalog = briefing.for_this_client(call.project(), freshness.check(call.project()).upcoming)
    output.warn(*catalog.problems)
    if name := section.upper().replace("-", "_").replace(" ", "_"):
        sections = {group.section.name: group for group in startup.listed(catalog)}
        if name not in sections:
            raise IsdlcError(f"no section {name} in this project", remedy=suggest(name, sections))
        text = sections[name].render()
    else:
        text = startup.cache_file(catalog).rstrip("\n")
    text = conversation.paged(text, page, call.argv, is_json=call.json)
    call.report({"section": name or None, "text": text}, text, verbatim=True)


@cache.command(example="software-developer")
@click.argument("agent")
@click.option("--phase", metavar="KEY", help="Default: the active one, or else the agent's.")
@_client_option
@page_option
def brief(call: Invocation, agent: str, phase: str, client_name: str, page: int | None) -> None:
    """Print what an agent gets when work is delegated to it."""
    selected, client = call.project(), table.find(client_name)
    catalog = briefing.for_this_client(selected, freshness.current_catalog(selected))
    if canonical(agent) not in catalog.agents:
        if is_built_in(client, agent):
            cause = f"'{agent}' is built into {client.title}, and has no brief"
            remedy = "To give it something, name it in [[cache.extra]] or with `isdlc skill wire`."
            raise IsdlcError(cause, remedy=remedy)
        remedy = suggest(agent, (one.name for one in catalog.agents.values()))
        raise IsdlcError(f"'{agent}' is not an agent of this project", remedy=remedy)
    if phase and phase not in catalog.phases:
        raise IsdlcError(f"no phase '{phase}'", remedy=suggest(phase, catalog.phases))
    built = briefing.build(selected, catalog, client, agent, f"Phase key: {phase}" if phase else "")
    output.warn(*catalog.problems, *built.problems)
    name, task = built.brief.agent, built.assignment
    text = conversation.paged(built.brief.text(), page, call.argv, is_json=call.json)
    about = {"agent": name, "phase": task.phase or None, "workflow": task.workflow or None}
    call.report({**about, "text": text}, text, verbatim=True)
