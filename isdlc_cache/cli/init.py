"""`isdlc init` installs into a project, or into the home folder."""

import argparse
from contextlib import suppress
from pathlib import Path

from isdlc_cache.base import config, launchers, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.cli import first_screen, installing, output, parsing
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.sources import freshness, recipients, report
from isdlc_installer.install import Choices
from isdlc_installer.receipt import SCOPES
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", nargs="?", metavar="DIR", help="created if needed")
    installing.add_dry_run(parser)
    parser.add_argument(
        "--scope",
        choices=SCOPES,
        help="register in settings.json (default), in settings.local.json, or register"
        " the goal hooks for every project",
    )
    parser.add_argument("--hook-runtime", choices=launchers.SCRIPTS, help="default: sh")
    text = "default: only in a project that has no instructions of any kind"
    parser.add_argument("--starter", action=argparse.BooleanOptionalAction, help=text)
    text = "full sends everything at the start; lean sends most of it with the commands"
    modes = config.SETTINGS["cache.delivery"].choices
    parser.add_argument("--delivery", type=str.lower, choices=modes, default=None, help=text)
    installing.add_clients(parser, "add this client; a new install has claude unless told")
    parsing.handle(parser, _init, "isdlc init my-project")


def _init(arguments: argparse.Namespace) -> None:
    clients = installing.chosen_clients(arguments)
    choices = Choices(
        scope=arguments.scope,
        runtime=arguments.hook_runtime,
        added=clients,
        starter=arguments.starter,
        delivery=arguments.delivery or "",
    )
    plan = installing.install(arguments, _target(arguments), choices)
    if arguments.json or arguments.dry_run:
        return
    client = table.find(plan.receipt.clients[0])
    if not plan.target.is_user:
        _advise_on_delivery(str(plan.target.root), client)
        print()
        first_screen.show(str(plan.target.root), is_just_installed=True)
    elif not plan.installed:
        output.advise(f"Next: run `{client.name}` in any project and try /start.")


def _advise_on_delivery(root: str, client: Client) -> None:
    # The rebuild has reported any error.
    with suppress(IsdlcError):
        catalog = freshness.check(paths.select(root, root)).upcoming
        if advice := report.delivery_advice(catalog, client):
            output.advise(advice)
        if absent := recipients.absent_agents(catalog, client):
            output.advise(str(recipients.absence(client, absent)))


def _target(arguments: argparse.Namespace) -> Target:
    if arguments.scope == "user":
        if arguments.directory:
            raise IsdlcError("--scope user is for every project", remedy="Leave DIR out.")
        if arguments.starter or arguments.delivery:
            remedy = "Leave --starter and --delivery out."
            raise IsdlcError("--scope user installs only the goal hooks", remedy=remedy)
        return Target.user()
    if arguments.directory:
        root = Path(arguments.folder, arguments.directory).expanduser().resolve()
    else:
        root = Path(find_workspace(arguments.folder))
    if root == Path.home().resolve():
        remedy = "Name a project's folder, or use --scope user."
        raise IsdlcError("this is your home folder", path=root, remedy=remedy)
    if root.exists() and not root.is_dir():
        raise IsdlcError("not a folder", path=root, remedy="Name a project's folder.")
    return Target(root)
