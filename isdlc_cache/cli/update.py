"""`isdlc update`."""

import argparse

from isdlc_cache.cli import installing, parsing


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    parsing.handle(parser, _update, "isdlc update --dry-run")


def _update(arguments: argparse.Namespace) -> None:
    installing.install(arguments, installing.installed_target(arguments), None, None)
