"""`isdlc uninstall` removes one client, or the whole install."""

import argparse

from isdlc_cache.cli import installing, parsing
from isdlc_installer import apply
from isdlc_installer.install import plan_uninstall


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    installing.add_clients(parser, "remove only this client")
    parsing.handle(parser, _uninstall, "isdlc uninstall --dry-run")


def _uninstall(arguments: argparse.Namespace) -> None:
    target = installing.installed_target(arguments)
    clients = installing.chosen_clients(arguments)
    plan = plan_uninstall(target, clients)
    is_partial = bool(plan.receipt.clients)
    apply.require_writable(plan)
    generated = apply.generated_changes(plan)
    if not arguments.dry_run:
        with apply.exclusive(target):
            plan = plan_uninstall(target, clients)
            if is_partial:
                apply.install(plan)
            else:
                apply.uninstall(plan)
        if not is_partial:
            apply.remove_local(target)
    installing.show(arguments, target, installing.with_receipt(plan) + generated, plan.notes)
