"""`isdlc uninstall`."""

import argparse

from isdlc_cache.cli import installing, parsing
from isdlc_installer import apply
from isdlc_installer.uninstall import plan_uninstall


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    parsing.handle(parser, _uninstall, "isdlc uninstall --dry-run")


def _uninstall(arguments: argparse.Namespace) -> None:
    target = installing.installed_target(arguments)
    plan = plan_uninstall(target)
    if not arguments.dry_run:
        with apply.exclusive(target):
            plan = plan_uninstall(target)
            apply.uninstall(plan)
        apply.remove_local(target)
    installing.show(arguments, plan, None)
