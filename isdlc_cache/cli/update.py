"""`isdlc update`."""

import argparse

from isdlc_cache.cli import installing, parsing
from isdlc_installer.install import Choices


def register(parser: argparse.ArgumentParser) -> None:
    installing.add_installed_flags(parser)
    parsing.handle(parser, _update, "isdlc update --dry-run")


def _update(arguments: argparse.Namespace) -> None:
    installing.install(arguments, installing.installed_target(arguments), Choices())
