"""What `init`, `update` and `uninstall` share: their flags, and showing a plan."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from isdlc_cache.base import paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_project
from isdlc_cache.cli import output
from isdlc_cache.cli.projects import rebuild_after_change
from isdlc_cache.clients import table
from isdlc_installer import apply
from isdlc_installer.install import Choices, plan_install
from isdlc_installer.plan import Change, Plan
from isdlc_installer.target import Target


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show a diff and change nothing")


def add_clients(parser: argparse.ArgumentParser, text: str) -> None:
    text += f" ({', '.join(table.CLIENTS)}); can be repeated"
    parser.add_argument("--client", action="append", default=[], metavar="NAME", help=text)


def chosen_clients(arguments: argparse.Namespace) -> list[str]:
    return list(dict.fromkeys(table.find(name).name for name in arguments.client))


def add_installed_flags(parser: argparse.ArgumentParser) -> None:
    add_dry_run(parser)
    parser.add_argument("--scope", choices=["user"], help="act on the install for every project")


def installed_target(arguments: argparse.Namespace) -> Target:
    is_user = arguments.scope == "user"
    target = Target.user() if is_user else Target(Path(find_project(arguments.folder)))
    if not target.receipt.exists() and not target.local.exists():
        flag = " --scope user" if is_user else ""
        remedy = f"Go to the project that has it, or install it with `isdlc init{flag}`."
        raise IsdlcError("isdlc is not installed here", path=target.root, remedy=remedy)
    return target


def install(
    arguments: argparse.Namespace,
    target: Target,
    choices: Choices,
    earlier: Sequence[Change] = (),
    notes: Sequence[str] = (),
) -> Plan:
    """Plan, apply and show an install. `earlier` and `notes` tell what the command did before."""
    # The first plan refuses bad input before even the lock is created.
    plan = plan_install(target, choices)
    apply.require_writable(plan)
    generated = apply.generated_changes(plan)
    if not arguments.dry_run:
        with apply.exclusive(target):
            plan = plan_install(target, choices)
            apply.install(plan)
    changes = [*earlier, *with_receipt(plan), *generated]
    records = apply.records(plan) if changes else []
    show(arguments, target, changes, [*notes, *plan.notes], records)
    if not arguments.dry_run and not target.is_user:
        root = str(target.root)
        rebuild_after_change(paths.select(root, root), quiet=True)
    return plan


def with_receipt(plan: Plan) -> list[Change]:
    """List the plan's changes and the receipt's. The receipt is removed with the last client."""
    before = plan.installed.dump() if plan.installed else None
    after = plan.receipt.dump() if plan.receipt.clients else None
    if before == after:
        return plan.changes
    path = plan.target.receipt.relative_to(plan.target.root).as_posix()
    return [*plan.changes, Change(path, before, after)]


def show(
    arguments: argparse.Namespace,
    target: Target,
    changes: list[Change],
    notes: list[str],
    records: Sequence[str] = (),
) -> None:
    notes = [program.in_remedies(note) for note in dict.fromkeys(notes)]
    if arguments.json:
        listed = [{"path": change.path, "action": change.action} for change in changes]
        about = {"root": str(target.root), "dry_run": arguments.dry_run}
        output.print_json({**about, "changes": listed, "records": records, "notes": notes})
        return
    if arguments.dry_run:
        for change in changes:
            print(change.diff())
        output.say(f"Dry run: {output.count(len(changes), 'file')} would change in {target.root}.")
    elif changes:
        output.say(f"In {target.root}:")
        for action, path in sorted({(change.action, change.path) for change in changes}):
            print(f"  {action}d  {path}")
    else:
        output.say(f"Nothing to change in {target.root}.")
    if records:
        output.say(f"This machine's own records, outside git: {', '.join(records)}")
    for note in notes:
        output.say(note)
