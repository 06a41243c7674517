"""`isdlc context` shows what each recipient is sent and why. `add` and `drop` change that."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

import click

from isdlc_cache.base import config, files, globs
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import Layout, local_dir
from isdlc_cache.base.text import canonical, join_truncated
from isdlc_cache.cli import context_live, context_report, instructions_report, output, projects
from isdlc_cache.cli.context_report import Commands, Findings
from isdlc_cache.cli.instructions_report import Report
from isdlc_cache.cli.parsing import CliCommand, Invocation
from isdlc_cache.clients import ignored_definitions, table
from isdlc_cache.clients.base import Client
from isdlc_cache.context import audience
from isdlc_cache.context.catalog import MAIN, Catalog, Explanation, merged
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.sources import build, choices, deliveries, recipients, savings
from isdlc_cache.sources.deliveries import Delivery
from isdlc_installer.target import Target

_STARTER = (
    "This project has no agents, commands or skills, so that would also add the starter: a"
    " constitution, agents and workflows to edit. `isdlc init --no-starter` leaves it out."
)


class _ContextCommand(CliCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Turn `--for a b` into `--for a --for b`, since a click option takes one value."""
        spread: list[str] = []
        for word in args:
            if spread[-2:-1] == ["--for"] and not word.startswith("-"):
                spread.append("--for")
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_ContextCommand, example="add docs/style.md --for reviewer /ship")
@click.argument("words", nargs=-1, metavar="[NAME | add FILE… | drop FILE…]")
@click.option("--live", is_flag=True, help="Run your client against a local fake API server.")
@click.option("--check", is_flag=True, help="Exit 1 if a client loses or ignores something.")
@click.option("--client", "client_name", metavar="NAME", help="As this client gets it.")
@click.option("--for", "names", multiple=True, metavar="NAME…", help="Whom to add or drop for.")
def context(
    call: Invocation, words: list[str], live: bool, check: bool, client_name: str, names: list[str]
) -> int:
    """Show what each agent is sent and why, and change it.

    NAME is main, an agent, or a /command. Without --for, drop is for everyone.
    """
    verb, *written = words or [""]
    _check_usage(words, names, live, check)
    selected = call.workspace()
    if selected.problem:
        raise selected.problem
    client = projects.usual_client(selected.root)
    if client_name:
        client = table.find(client_name)
    if verb in ("add", "drop"):
        _edit(call, selected, client, verb, written, names)
        return 0
    catalog, explanation = build.explain(selected, client)
    report = None
    if not words:
        report = _instructions(call, selected, catalog, client if client_name else None)
        if live:
            context_live.prove_instructions(report, client)
    if report and not call.json:
        instructions_report.show(report)
    if report and check:
        if call.json:
            output.print_json(instructions_report.as_json(report))
        return 0 if report.passes else 1
    _show(call, selected, client, catalog, explanation, report, " ".join(words), live)
    return 0


def _check_usage(words: list[str], names: list[str], live: bool, check: bool) -> None:
    verb, *written = words or [""]
    if check and words:
        raise click.UsageError("--check takes no NAME")
    if verb in ("add", "drop"):
        if not written or (verb == "add" and not names):
            raise click.UsageError("add and drop need a FILE, and add then needs --for NAME")
        if live:
            raise click.UsageError(f"--live does not go with {verb}")
    elif names or (written and not verb.startswith("/")):
        raise click.UsageError("expected one NAME, or add or drop")


def _instructions(
    call: Invocation, selected: Layout, catalog: Catalog, chosen: Client | None
) -> Report:
    folder = Path(call.folder).resolve()
    below = folder.relative_to(selected.root).parts if folder.is_relative_to(selected.root) else ()
    return Report(selected.root, "/".join(below), catalog, chosen)


def _show(
    call: Invocation,
    selected: Layout,
    client: Client,
    catalog: Catalog,
    explanation: Explanation,
    report: Report | None,
    name: str,
    live: bool,
) -> None:
    everyone = deliveries.everyone(catalog, client)
    if report:
        unlisted = ignored_definitions.unlisted_skills(report.sources, client)
        everyone = [one for one in everyone if one.definition not in unlisted]
    chosen = _chosen(everyone, catalog, client, name) if name else everyone
    names = {
        canonical(one.name.partition(" ")[0] if one.name[0] == "/" else one.name) for one in chosen
    }

    def among(listed: Iterable[str]) -> list[str]:
        return [one for one in listed if canonical(one) in names]

    suggestions = [s._replace(recipients=among(s.recipients)) for s in explanation.suggestions]
    suggestions = merged(one for one in suggestions if one.recipients)
    suggestions.sort(key=lambda one: (-len(one.recipients), one.characters))
    refused = merged(r for r in explanation.refused if not name or among(r.recipients))
    possible = savings.lean(catalog, client)
    possible += savings.unused_listings(selected.root, client, everyone)
    possible = [one for one in possible if not name or among(one.recipients)]
    found = Findings(selected.root, client, explanation, chosen, suggestions, refused, possible)
    found.savings.sort(key=lambda one: -one.tokens)
    if live:
        context_live.add_measurements(found, catalog, everyone)
    commands = Commands(selected.root, call.folder)
    is_installed = client.name in projects.installed_clients(selected.root)
    if call.json:
        fields = instructions_report.as_json(report) if report else {}
        fields |= context_report.as_json(found, commands, is_live=live)
        warnings = [str(problem) for problem in catalog.problems]
        output.print_json({"installed": is_installed, **fields, "warnings": warnings})
        return
    has_more = any(one.tokens for one in chosen) or suggestions or refused or possible
    if name or has_more or live or not (report and report.found.files):
        title = ("\n" if report else "") + os.path.basename(selected.code_folder)
        verb = "sends" if is_installed else "would send"
        output.say(f"{title}: what isdlc {verb} in {client.title}")
        context_report.show(found, commands, is_whole=bool(name))
    for problem in catalog.problems:
        if not any(one.source == problem.path and one.reason in problem.cause for one in refused):
            output.warn(problem)
    if not name and (absent := recipients.absent_agents(catalog, client)):
        output.advise(f"\n{recipients.absence(client, absent)}")
    if not is_installed:
        output.advise(f"\nNothing was written. {_how_to_install(client)}")
        if not any(one.tokens for one in everyone) and _would_get_starter(selected.root):
            output.advise(_STARTER)


def _would_get_starter(root: str) -> bool:
    # Only a project with nothing to send pays for importing the installer.
    from isdlc_installer.starter import Survey

    return not projects.installed_clients(root) and Survey(Path(root)).wants_starter


def _how_to_install(client: Client) -> str:
    flag = "" if client.name == table.DEFAULT else f" --client {client.name}"
    return f"isdlc is not installed for {client.title}; `isdlc init{flag}` installs it."


def _chosen(
    everyone: list[Delivery], catalog: Catalog, client: Client, name: str
) -> list[Delivery]:
    """Return the recipient with this name. A command comes with each of its first arguments."""
    command, _, verb = name.partition(" ") if name.startswith("/") else (name, "", "")
    known = _known_name(catalog, client, command)
    found = [one for one in everyone if known in (one.name, one.name.rpartition(" ")[0])]
    if verb:
        exact = [one for one in found if one.name.lower() == f"{known} {verb}".lower()]
        return exact or [one for one in found if one.name == known]
    if known in recipients.absent_agents(catalog, client):
        absence = recipients.absence(client, [known])
        raise IsdlcError(absence.cause, remedy=absence.remedy)
    # An agent that is built into the client gets nothing unless a setting names it.
    return found or [Delivery(known, deliveries.AGENT, 0, [])]


def _known_name(catalog: Catalog, client: Client, name: str) -> str:
    """Return a recipient's own spelling. A command may lack its slash, which Git Bash mangles."""
    agents = [agent.name for agent in catalog.agents.values() if agent.paths]
    known = [MAIN, *agents, *client.built_in_agents]
    known += [f"/{command.name}" for command in catalog.commands.values()]
    for spelling in (name, f"/{name.removeprefix(client.command_sign)}"):
        for candidate in known:
            if canonical(candidate) == canonical(spelling):
                return candidate
    # Its file may be one that could not be read.
    for problem in catalog.problems:
        output.warn(problem)
    raise IsdlcError(f"no agent or command '{name}'", remedy=suggest(name, known))


def _edit(
    call: Invocation,
    selected: Layout,
    client: Client,
    verb: str,
    written: list[str],
    names: list[str],
) -> None:
    root = selected.root
    if not os.path.exists(os.path.join(root, config.PROJECT_FILE)) and Path(root) == Path.home():
        raise IsdlcError("this is your home folder", path=root, remedy="Run it in a project.")
    catalog, explanation = build.explain(selected, client)
    names = list(dict.fromkeys(_known_name(catalog, client, name) for name in names))
    patterns = [_from_root(root, call.folder, one) for one in written]
    for pattern in patterns:
        _check_file(root, catalog, pattern, is_added=verb == "add")
    path = os.path.join(root, config.PROJECT_FILE)
    Target(Path(root)).require_touchable(Path(path))
    edit = choices.with_added if verb == "add" else choices.with_dropped
    with Lock(os.path.join(local_dir(root), "config.lock")):
        original = files.read_bytes(path) if os.path.exists(path) else b""
        files.write_atomic(path, edit(original, path, patterns, names), inside=root, locked=True)
    said = f"{'Added' if verb == 'add' else 'Dropped'} {', '.join(patterns)}"
    said += f" for {', '.join(names) or 'everyone'}, in {config.PROJECT_FILE}."
    call.report({"files": patterns, "for": names, "path": path}, said)
    _warn_if_loaded(root, catalog, client, patterns, names, is_added=verb == "add")
    if verb == "drop":
        _warn_if_unsent(root, catalog, explanation, patterns)
    else:
        _warn_if_still_dropped(root, patterns)
    if projects.installed_clients(root):
        projects.rebuild_after_change(selected, quiet=True)
    elif not call.json:
        output.advise(_how_to_install(client))


def _warn_if_loaded(
    root: str,
    catalog: Catalog,
    client: Client,
    patterns: list[str],
    names: list[str],
    *,
    is_added: bool,
) -> None:
    effect = "it is not sent again" if is_added else "dropping it does not stop that"
    for name in names or [MAIN]:
        is_agent = name != MAIN and not name.startswith("/")
        loaded = catalog.native.get(audience.subagents_of(client.name) if is_agent else client.name)
        for path in sorted(loaded or ()):
            if globs.covers(root, patterns, path):
                output.warn(f"{client.title} gives {name} {path} by itself, so {effect}.")


def _warn_if_unsent(
    root: str, catalog: Catalog, explanation: Explanation, patterns: list[str]
) -> None:
    """Warn of a drop that changes nothing yet. It is kept, since the file may be required later."""
    known = {item.path for item in catalog.items if item.path} | catalog.nameable.keys()
    known |= {one.path for one in explanation.suggestions}
    for pattern in patterns:
        if not any(globs.covers(root, [pattern], path) for path in known):
            output.warn(f"isdlc was not sending or suggesting {pattern} to anyone.")


def _warn_if_still_dropped(root: str, patterns: list[str]) -> None:
    """Adding a folder for one recipient does not undo a drop for everyone of a file in it."""
    dropped = []
    for drop in config.load(root, strict=False)["cache.drop"]:
        if not any(drop.get(key) for key in ("agents", "commands", "main")):
            dropped.append(drop["files"])
    for pattern, drop in itertools.product(patterns, dropped):
        kept_out = [path for path in globs.expand(root, pattern) if globs.covers(root, drop, path)]
        if kept_out and not globs.covers(root, drop, pattern):
            names = join_truncated(kept_out)
            output.warn(f"Still dropped for everyone: {names}. To send one, add it by its path.")


def _from_root(root: str, folder: str, written: str) -> str:
    """Return a file, folder or glob from the root. It is looked for in `folder` first."""
    written = os.path.expanduser(written.replace("\\", "/"))
    base = os.path.realpath(folder)
    if not os.path.isabs(written) and not globs.expand(base, written):
        base = root
    path = os.path.normpath(os.path.join(base, written))
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    if path == root:
        raise IsdlcError("this is the whole project", path=written, remedy="Name its documents.")
    return path.removeprefix(root + os.sep).replace(os.sep, "/")


def _check_file(root: str, catalog: Catalog, pattern: str, *, is_added: bool) -> None:
    if os.path.isabs(pattern):
        remedy = "The settings are shared with your team, so name a file of the project."
        raise IsdlcError("it lies outside the project", path=pattern, remedy=remedy)
    matches = globs.expand(root, pattern)
    if not matches and (is_added or not _is_in_settings(root, pattern)):
        known = {item.path for item in catalog.items if item.path}
        remedy = "Check the path." if is_added or not known else suggest(pattern, known)
        raise IsdlcError("no such file", path=pattern, remedy=remedy)
    door = Door(root)
    if is_added and pattern in matches:
        door.read(pattern, Origin.NAMED)
    elif is_added:
        door.prepare(matches)
        for problem in filter(None, map(door.refusal, matches)):
            output.warn(f"{problem.path} is not sent: {problem.cause}. {problem.remedy}")


def _is_in_settings(root: str, pattern: str) -> bool:
    """Check whether a file was added, so that it can still be dropped once it is deleted."""
    extras = config.load(root, strict=False)["cache.extra"]
    return any(globs.covers(root, [pattern], one) for extra in extras for one in extra["files"])
