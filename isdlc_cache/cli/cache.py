"""`isdlc cache`: rebuild the session cache, show its status, or print a section or a brief."""

import argparse
import os
import shlex

from isdlc_cache.base.errors import IsdlcError, Problem, suggest
from isdlc_cache.base.paths import CACHE
from isdlc_cache.base.text import canonical
from isdlc_cache.cli import output, paging, parsing, projects
from isdlc_cache.cli.conversation import routine_program
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, is_built_in
from isdlc_cache.context import startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.sources import deliveries, recipients, report, required_files
from isdlc_cache.sources import freshness as status
from isdlc_cache.work import briefing

_BAR_WIDTH = 20
_MOST_CHANGES = 20


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc cache status")
    command = parsing.add_command(commands, "rebuild", "Rebuild the cache now")
    parsing.handle(command, _rebuild, "isdlc cache rebuild")
    command = parsing.add_command(commands, "status", "Show freshness, and the sections")
    command.add_argument("--check", action="store_true", help="exit 1 if the cache is stale")
    _add_client(command)
    parsing.handle(command, _status, "isdlc cache status --check")
    command = parsing.add_command(commands, "show", "Print the cache, or one section whole")
    command.add_argument("section", nargs="?", metavar="SECTION", help="whatever the budget")
    paging.add_flag(command)
    parsing.handle(command, _show, "isdlc cache show CONSTITUTION")
    command = parsing.add_command(commands, "brief", "Print what an agent gets when delegated to")
    command.add_argument("agent", metavar="AGENT", help="the agent's name")
    command.add_argument("--phase", metavar="KEY", help="default: the active one, else the agent's")
    _add_client(command)
    paging.add_flag(command)
    parsing.handle(command, _brief, "isdlc cache brief software-developer")


def _add_client(parser: argparse.ArgumentParser) -> None:
    text = f"as this client gets it; default: {table.DEFAULT}"
    parser.add_argument("--client", default=table.DEFAULT, metavar="NAME", help=text)


def _rebuild(arguments: argparse.Namespace) -> None:
    selected = projects.select(arguments)
    built = projects.rebuild(selected)
    size = deliveries.conversation_size(built.catalog, projects.usual_client(selected.root))
    said = f"{os.path.join(selected.root, CACHE)}: {size}"
    output.report(arguments.json, built.as_json(), said, verbatim=True)


def _status(arguments: argparse.Namespace) -> int:
    selected, client = projects.select(arguments), table.find(arguments.client)
    changes, catalog = status.check(selected)
    built = report.describe(selected.root, catalog, client)
    if arguments.json:
        listed = [{"path": path, "change": change} for path, change in changes.items()]
        freshness = {"fresh": not changes, "changes": listed}
        output.print_json(freshness | built.as_json() | _recipients(catalog, client))
    else:
        _print_changes(changes)
        _print_sections(built, client)
        for problem in dict.fromkeys(
            [*built.problems, *catalog.remarks.get(required_files.MISSING, [])]
        ):
            output.warn(problem)
        _warn_if_not_installed(selected.root, client)
    return int(arguments.check and bool(changes))


def _recipients(catalog: Catalog, client: Client) -> dict[str, object]:
    agents = recipients.agents(catalog, client)
    for name in recipients.absent_agents(catalog, client):
        del agents[name]
    commands = recipients.commands(catalog, client.name)
    return {
        "frameworks": [framework._asdict() for framework in catalog.frameworks],
        "start_characters": report.start_size(catalog, client),
        "agents": [one._asdict() for one in recipients.describe(catalog, agents)],
        "commands": [one._asdict() for one in recipients.describe(catalog, commands)],
    }


def _warn_if_not_installed(root: str, client: Client) -> None:
    if client.name not in projects.installed_clients(root):
        cause = f"None of this is sent, because isdlc is not installed for {client.title}"
        output.warn(Problem("", cause, f"Run `isdlc init --client {client.name}`."))


def _print_changes(changes: dict[str, str]) -> None:
    output.say(f"{CACHE} is {'stale; the next start rebuilds it' if changes else 'fresh'}.")
    for path, change in list(changes.items())[:_MOST_CHANGES]:
        output.say(f"  {change}: {path}")
    if len(changes) > _MOST_CHANGES:
        print(f"  and {len(changes) - _MOST_CHANGES:,} more")


def _print_sections(built: report.Report, client: Client) -> None:
    largest = max((section.characters for section in built.sections), default=1)
    rows: list[list[str | int]] = []
    for section in built.sections:
        bar = "█" * max(1, round(_BAR_WIDTH * section.characters / largest))
        rows.append([section.name, bar, section.tokens])
    if rows:
        output.print_table(["Section", "", "Tokens"], rows)
    size = deliveries.conversation_size(built.catalog, client)
    delivery = built.catalog.options.delivery
    output.advise(f"{size}, with {delivery} delivery. `isdlc context` shows who gets what.")


def _show(arguments: argparse.Namespace) -> None:
    selected = projects.select(arguments)
    catalog = status.check(selected).upcoming._replace(cli=routine_program())
    for problem in catalog.problems:
        output.warn(problem)
    name = arguments.section and arguments.section.upper().replace("-", "_").replace(" ", "_")
    sections = {group.section.name: group for group in startup.listed(catalog)}
    if name and name not in sections:
        raise IsdlcError(f"no section {name} in this project", remedy=suggest(name, sections))
    text = sections[name].render() if name else startup.cache_file(catalog).text.rstrip("\n")
    text = paging.shown(arguments, text, f"{catalog.cli} cache show {name or ''}".strip())
    output.report(arguments.json, {"section": name, "text": text}, text, verbatim=True)


def _brief(arguments: argparse.Namespace) -> None:
    selected, client = projects.select(arguments), table.find(arguments.client)
    catalog = status.current_catalog(selected)
    name, phase = arguments.agent, arguments.phase
    if canonical(name) not in catalog.agents:
        if is_built_in(client, name):
            remedy = "To give it something, name it in [[cache.extra]] or with `isdlc skill wire`."
            raise IsdlcError(
                f"'{name}' is built into {client.title}, and has no brief", remedy=remedy
            )
        remedy = suggest(name, (agent.name for agent in catalog.agents.values()))
        raise IsdlcError(f"'{name}' is not an agent of this project", remedy=remedy)
    if phase and phase not in catalog.phases:
        raise IsdlcError(f"no phase '{phase}'", remedy=suggest(phase, catalog.phases))
    built = briefing.build(selected, catalog, client, name, f"Phase key: {phase}" if phase else "")
    brief, task = built.brief, built.assignment
    for problem in [*catalog.problems, *built.problems]:
        output.warn(problem)
    again = ["cache", "brief", brief.agent]
    if phase:
        again += ["--phase", phase]
    if client.name != table.DEFAULT:
        again += ["--client", client.name]
    text = paging.shown(arguments, brief.text(), f"{routine_program()} {shlex.join(again)}")
    about = {"agent": brief.agent, "phase": task.phase or None, "workflow": task.workflow or None}
    output.report(arguments.json, {**about, "text": text}, text, verbatim=True)
