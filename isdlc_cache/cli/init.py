"""`isdlc init`."""

import argparse
from pathlib import Path

from isdlc_cache import launchers
from isdlc_cache.cli import installing, parsing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_workspace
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
    installing.add_clients(parser, "add this client; a new install has claude unless told")
    parsing.handle(parser, _init, "isdlc init my-project")


def _init(arguments: argparse.Namespace) -> None:
    clients = installing.chosen_clients(arguments)
    choices = Choices(scope=arguments.scope, runtime=arguments.hook_runtime, added=clients)
    plan = installing.install(arguments, _target(arguments), choices)
    if not (arguments.json or arguments.dry_run or plan.installed):
        place = "in any project" if plan.target.is_user else "there"
        steps = "/start" if plan.target.is_user else "/discover, /start or /isdlc"
        print(f"Next: run `{plan.receipt.clients[0]}` {place} and try {steps}.")


def _target(arguments: argparse.Namespace) -> Target:
    if arguments.scope == "user":
        if arguments.directory:
            raise IsdlcError("--scope user is for every project", remedy="Leave DIR out.")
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
