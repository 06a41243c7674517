"""What `init`, `update` and `uninstall` share: their flags, and showing a plan."""

import argparse
from pathlib import Path

from isdlc_cache.cli import output
from isdlc_cache.cli.projects import rebuild_after_change
from isdlc_cache.clients import table
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import paths, program
from isdlc_cache.project.root import find_project
from isdlc_installer import apply
from isdlc_installer.conversion import Conversion
from isdlc_installer.install import Choices, plan_install
from isdlc_installer.plan import Change, Plan
from isdlc_installer.target import Target

_MOST_LISTED = 12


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
    converted: Conversion | None = None,
) -> Plan:
    converted = converted or Conversion()
    # The first plan refuses bad input before even the lock is created.
    plan = plan_install(target, choices)
    if not arguments.dry_run:
        with apply.exclusive(target):
            plan = plan_install(target, choices)
            apply.install(plan)
    changes = converted.changes + with_receipt(plan)
    show(arguments, target, changes, converted.notes + plan.notes)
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
    arguments: argparse.Namespace, target: Target, changes: list[Change], notes: list[str]
) -> None:
    notes = [program.in_remedies(note) for note in dict.fromkeys(notes)]
    if arguments.json:
        listed = [{"path": change.path, "action": change.action} for change in changes]
        about = {"root": str(target.root), "dry_run": arguments.dry_run}
        output.print_json({**about, "changes": listed, "notes": notes})
        return
    if arguments.dry_run:
        for change in changes:
            print(change.diff())
        output.say(f"Dry run: {output.count(len(changes), 'file')} would change in {target.root}.")
    elif changes:
        output.say(f"In {target.root}:")
        for action in ("create", "change", "remove"):
            _list(action, [change.path for change in changes if change.action == action])
    else:
        output.say(f"Nothing to change in {target.root}.")
    for note in notes:
        output.say(note)


def _list(action: str, paths: list[str]) -> None:
    groups: dict[str, list[str]] = {}
    for path in sorted(set(paths)):
        folder = "/".join(path.split("/")[:2]) if len(paths) > _MOST_LISTED else path
        groups.setdefault(folder, []).append(path)
    for folder, members in groups.items():
        name = members[0] if len(members) == 1 else f"{folder}/ ({len(members)} files)"
        print(f"  {action}d  {name}")
