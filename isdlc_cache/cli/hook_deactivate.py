"""`isdlc hook-deactivate`."""

import argparse

from isdlc_cache.cli import output, parsing
from isdlc_cache.goals import state
from isdlc_cache.project.root import find_workspace


def register(parser: argparse.ArgumentParser) -> None:
    parsing.handle(parser, _deactivate, "isdlc hook-deactivate")


def _deactivate(arguments: argparse.Namespace) -> None:
    state.deactivate(find_workspace(arguments.folder))
    output.report(arguments.json, {"reminder": "off"}, "The reminder is off.")
