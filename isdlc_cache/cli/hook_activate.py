"""`isdlc hook-activate`."""

import argparse

from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.conversation import running_conversation
from isdlc_cache.goals import editing
from isdlc_cache.project.root import find_workspace


def register(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--soul-purpose", required=True, metavar="TEXT", help="the goal")
    parsing.handle(parser, _activate, "isdlc hook-activate --soul-purpose 'Add CSV export'")


def _activate(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    purpose = editing.activate(root, arguments.soul_purpose, conversation=running_conversation())
    fields = {"purpose": purpose, "reminder": "on"}
    output.report(arguments.json, fields, f"The reminder is on for: {purpose}")
