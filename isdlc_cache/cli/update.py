"""`isdlc update` renews an install, and can first convert files to UTF-8."""

import argparse
from pathlib import Path

from isdlc_cache.cli import installing, parsing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project.root import find_workspace
from isdlc_installer import apply, conversion
from isdlc_installer.conversion import Conversion
from isdlc_installer.install import Choices
from isdlc_installer.target import Target


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    text = "first back up the files that are not UTF-8, and convert them from this encoding"
    parser.add_argument("--from-encoding", metavar="NAME", help=text)
    parsing.handle(parser, _update, "isdlc update --dry-run")


def _update(arguments: argparse.Namespace) -> None:
    if arguments.from_encoding is None:
        target = installing.installed_target(arguments)
        installing.install(arguments, target, Choices())
        if not arguments.dry_run:
            conversion.require_none_needed(target)
        return
    # An unreadable file also stops `init` and the goal commands, so this needs no install.
    target = Target.user()
    if arguments.scope != "user":
        target = Target(Path(find_workspace(arguments.folder)))
    done = _convert(target, arguments.from_encoding, arguments.dry_run)
    # The update cannot be planned while the files that it reads are unconverted.
    if not target.receipt.exists() or (arguments.dry_run and done.changes):
        installing.show(arguments, target, done.changes, done.notes)
    else:
        installing.install(arguments, target, Choices(), done)


def _convert(target: Target, encoding: str, is_dry_run: bool) -> Conversion:
    planned = conversion.plan_conversion(target, encoding)
    if planned.notes and not planned.changes:
        raise IsdlcError("nothing was converted", remedy=" ".join(planned.notes))
    if is_dry_run or not planned.changes:
        return planned
    changes = []
    with apply.exclusive(target):
        # Settings that have become readable can name further sources.
        while (planned := conversion.plan_conversion(target, encoding)).changes:
            conversion.convert(target, planned)
            changes += planned.changes
    backups = target.local / conversion.BACKUPS
    note = f"Converted from {encoding}: check the text. The earlier bytes are in {backups}."
    return Conversion(changes, [*planned.notes, note])
