"""`isdlc update` renews an install, and can first convert files to UTF-8."""

import argparse
import os
from pathlib import Path

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.cli import installing, parsing
from isdlc_installer import apply, conversion
from isdlc_installer.install import Choices
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    text = "first back up the files that are not UTF-8, and convert them from this encoding"
    parser.add_argument("--from-encoding", metavar="NAME", help=text)
    text = "the files to convert; default: those that the cache's build warns of"
    parser.add_argument("files", nargs="*", metavar="FILE", help=text)
    parsing.handle(parser, _update, "isdlc update --dry-run")


def _update(arguments: argparse.Namespace) -> None:
    if arguments.from_encoding is not None:
        _convert_and_update(arguments)
        return
    if arguments.files:
        raise IsdlcError("FILE needs --from-encoding", remedy="Name a project with -C DIR.")
    target = installing.installed_target(arguments)
    installing.install(arguments, target, Choices())
    if not arguments.dry_run and (names := conversion.named_by_build(target)):
        raise IsdlcError(f"updated, but {names[0]} is not sent until it is converted")


def _convert_and_update(arguments: argparse.Namespace) -> None:
    # An unreadable file also stops `init` and the goal commands, so this needs no install.
    target = Target(Path(find_workspace(arguments.folder)))
    if arguments.scope == "user":
        target = Target.user()
    names = [os.path.abspath(os.path.join(arguments.folder, name)) for name in arguments.files]
    names = names or conversion.named_by_build(target)
    changes = conversion.plan(target, names, arguments.from_encoding)
    backups = target.local / conversion.BACKUPS
    note = f"Converted: check the text. The earlier bytes are in {backups}."
    if not changes:
        note = "No file was converted. To convert one that a message named, add its path."
    elif arguments.dry_run:
        # The update cannot be planned while the files that it reads are unconverted.
        installing.show(arguments, target, changes, [])
        return
    else:
        with apply.exclusive(target):
            conversion.convert(target, changes)
    if target.receipt.exists():
        installing.install(arguments, target, Choices(), earlier=changes, notes=[note])
    else:
        installing.show(arguments, target, changes, [note])
