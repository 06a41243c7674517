"""The commands that look after an install: `init`, `update`, `uninstall` and `doctor`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from isdlc_cache.base import launchers, paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_project
from isdlc_cache.cli import first_screen, output
from isdlc_cache.cli.cache import rebuild_after_change
from isdlc_cache.cli.parsing import CliCommand, Invocation
from isdlc_cache.clients import table
from isdlc_cache.sources import deliveries, freshness, report
from isdlc_installer import apply, conversion
from isdlc_installer.doctor import examine
from isdlc_installer.install import Choices, plan_install, plan_uninstall
from isdlc_installer.plan import Change, Plan
from isdlc_installer.target import SCOPES, Target

_dry_run_option = click.option("--dry-run", is_flag=True, help="Show a diff and change nothing.")
_user_option = click.option(
    "--scope", type=click.Choice(["user"]), help="Act on the install for every project."
)


def _clients_option(text: str) -> Callable[[Any], Any]:
    def check(ctx: click.Context, param: click.Parameter, names: list[str]) -> list[str]:
        return list(dict.fromkeys(table.find(name).name for name in names))

    text += f" Repeatable: {', '.join(table.CLIENTS)}."
    return click.option(
        "--client", "clients", multiple=True, callback=check, metavar="NAME", help=text
    )


@click.command(cls=CliCommand, example="my-project")
@click.argument("directory", required=False, metavar="[DIR]")
@_dry_run_option
@click.option(
    "--scope",
    type=click.Choice(SCOPES),
    help="Register in settings.json (the default) or in settings.local.json, or register the goal"
    " hooks for every project.",
)
@click.option("--hook-runtime", "runtime", type=click.Choice(launchers.SCRIPTS), help="Usually sh.")
@click.option(
    "--starter/--no-starter", default=None, help="Default: only if there are no instructions."
)
@click.option(
    "--delivery",
    type=click.Choice(["full", "lean"], case_sensitive=False),
    help="full sends everything at the start; lean sends most of it with the commands.",
)
@_clients_option("Add this client; a new install has claude by default.")
def init(
    call: Invocation, directory: str | None, dry_run: bool, clients: list[str], **options: Any
) -> None:
    """Install into a project. DIR is created if needed."""
    options["delivery"] = options["delivery"] or ""
    choices = Choices(added=clients, **options)
    if choices.scope != "user":
        target = _new_target(call, directory)
    elif directory or choices.starter or choices.delivery:
        cause = "--scope user installs only the goal hooks, for every project"
        raise IsdlcError(cause, remedy="Leave out DIR, --starter and --delivery.")
    else:
        target = Target.user()
    plan = _install(call, target, choices, dry_run)
    if call.json or dry_run:
        return
    root, client = str(target.root), table.find(plan.receipt.clients[0])
    if target.is_user:
        output.advise(f"Next: run `{client.name}` in any project and try /start.")
        return
    # The rebuild has reported any error.
    with suppress(IsdlcError):
        catalog = freshness.check(paths.select(root, root)).upcoming
        if advice := report.delivery_advice(catalog, client):
            output.advise(advice)
        if absent := deliveries.absent_agents(catalog, client):
            output.advise(str(deliveries.absence(client, absent)))
    print()
    first_screen.show(root, is_just_installed=True)


def _new_target(call: Invocation, directory: str | None) -> Target:
    root = Path(call.folder, directory).expanduser().resolve() if directory else Path(call.root)
    if root == Path.home().resolve():
        remedy = "Name a project's folder, or use --scope user."
        raise IsdlcError("this is your home folder", path=root, remedy=remedy)
    if root.exists() and not root.is_dir():
        raise IsdlcError("not a folder", path=root, remedy="Name a project's folder.")
    return Target(root)


@click.command(cls=CliCommand, example="--dry-run")
@click.argument("files", nargs=-1, metavar="[FILE]…")
@_dry_run_option
@_user_option
@click.option("--from-encoding", "encoding", metavar="NAME", help="First convert files to UTF-8.")
def update(
    call: Invocation, files: list[str], dry_run: bool, scope: str | None, encoding: str | None
) -> None:
    """Refresh and repair an install.

    --from-encoding backs up and converts each FILE, or else the files that the build warns of.
    """
    if encoding is None:
        if files:
            raise IsdlcError("FILE needs --from-encoding", remedy="Name a project with -C DIR.")
        target = _installed_target(call, scope)
        _install(call, target, Choices(), dry_run)
        if not dry_run and (names := conversion.named_by_build(target)):
            raise IsdlcError(f"updated, but {names[0]} is not sent until it is converted")
        return
    # An unreadable file also stops `init` and the goal commands, so this needs no install.
    target = Target.user() if scope == "user" else Target(Path(call.root))
    names = [os.path.abspath(os.path.join(call.folder, name)) for name in files]
    changes = conversion.plan(target, names or conversion.named_by_build(target), encoding)
    notes = [] if changes else ["No file was converted. To convert one, add its path."]
    if changes and not dry_run:
        with apply.exclusive(target):
            conversion.convert(target, changes)
        backups = target.local / conversion.BACKUPS
        notes = [f"Converted: check the text. The earlier bytes are in {backups}."]
    # The update cannot be planned while the files that it reads are unconverted.
    if target.receipt.exists() and not (changes and dry_run):
        _install(call, target, Choices(), dry_run, changes, notes)
    else:
        _show(call, target, changes, notes, dry_run)


@click.command(cls=CliCommand, example="--dry-run")
@_dry_run_option
@_user_option
@_clients_option("Remove only this client.")
def uninstall(call: Invocation, dry_run: bool, scope: str | None, clients: list[str]) -> None:
    """Undo an install and keep your own work."""
    target = _installed_target(call, scope)
    plan, changes = apply.carry_out(lambda: plan_uninstall(target, clients), is_dry=dry_run)
    _show(call, target, changes, plan.notes, dry_run)


@click.command(cls=CliCommand, example="--live")
@click.option("--live", is_flag=True, help="Also run your client against a local fake API server.")
@_clients_option("Check only this client.")
def doctor(call: Invocation, live: bool, clients: list[str]) -> int:
    """Check that context reaches the model."""
    if Target.user().receipt.exists() and not Path(call.root, ".isdlc").is_dir() and not live:
        found = examine(Target.user(), None, clients)
    else:
        selected = paths.select(find_project(call.folder), call.folder)
        target = Target(Path(selected.root))
        found = examine(target, selected, clients, run_from=call.folder, is_live=live)
    is_working = all(finding.level != "error" for finding in found.findings)
    findings = []
    for one in found.findings:
        message, remedy = program.in_remedies(one.message), program.in_remedies(one.remedy)
        findings.append(one._asdict() | {"message": message, "remedy": remedy})
        output.say(f"{message}\n{remedy}".rstrip(), f"{one.level:8} {one.check:10} ")
    arrivals = list(map(asdict, found.arrivals)) if live else None
    call.fields = {"ok": is_working, "findings": findings, "live": arrivals}
    rows = []
    for row in found.arrivals:
        share = f"{100 * row.arrived // max(1, row.expected)}%"
        rows.append([row.client, row.to, row.section, share])
    output.print_table(["Client", "To", "Section", "Arrived"], rows)
    return int(not is_working)


def _installed_target(call: Invocation, scope: str | None) -> Target:
    if scope == "user":
        target, command = Target.user(), "isdlc init --scope user"
    else:
        target, command = Target(Path(find_project(call.folder))), "isdlc init"
    if not target.receipt.exists() and not target.local.exists():
        remedy = f"Go to the project that has it, or install it with `{command}`."
        raise IsdlcError("isdlc is not installed here", path=target.root, remedy=remedy)
    return target


def _install(
    call: Invocation,
    target: Target,
    choices: Choices,
    dry_run: bool,
    earlier: Sequence[Change] = (),
    notes: Sequence[str] = (),
) -> Plan:
    """Plan, apply and show an install. `earlier` and `notes` tell what the command did before."""
    plan, changes = apply.carry_out(lambda: plan_install(target, choices), is_dry=dry_run)
    changes = [*earlier, *changes]
    records = apply.records(plan) if changes else []
    _show(call, target, changes, [*notes, *plan.notes], dry_run, records)
    if not dry_run and not target.is_user:
        root = str(target.root)
        rebuild_after_change(paths.select(root, root))
    return plan


def _show(
    call: Invocation,
    target: Target,
    changes: list[Change],
    notes: list[str],
    dry_run: bool,
    records: Sequence[str] = (),
) -> None:
    notes = [program.in_remedies(note) for note in dict.fromkeys(notes)]
    listed = [{"path": change.path, "action": change.action} for change in changes]
    about = {"root": str(target.root), "dry_run": dry_run}
    call.fields = {**about, "changes": listed, "records": records, "notes": notes}
    if dry_run:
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
