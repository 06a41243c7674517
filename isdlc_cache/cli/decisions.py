"""Sends a person's decision back to be asked for, where the client may not have asked."""

import argparse

from isdlc_cache.clients import table
from isdlc_cache.clients.shared.decisions import DECISIONS
from isdlc_cache.errors import IsdlcError


def require_asked(arguments: argparse.Namespace) -> None:
    """Refuse a decision inside a sandbox whose commands run unasked.

    Codex's rules miss a command with a redirection or a variable, but it always asks before one
    leaves the sandbox.
    """
    _, command, *rest = arguments.typed.split()
    if not rest or rest[0] not in DECISIONS.get(command, ()):
        return
    if getattr(arguments, "dry_run", False):
        return
    if command == "config" and not arguments.key.lower().startswith("workflow."):
        return
    for tool in table.shell_tools():
        if tool.escalation:
            cause = f"`{command} {rest[0]}` is the user's decision, and needs their approval"
            raise IsdlcError(cause, remedy=f"Run it again {tool.escalation}.")
