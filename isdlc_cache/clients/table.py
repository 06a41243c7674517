"""The table of supported clients."""

import os
from collections.abc import Collection
from importlib import import_module

from isdlc_cache.base import jsonfile, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.base import Client, ShellTool

DEFAULT = "claude"
# Adapters are named and not imported, so that one client's hook does not load the others.
CLIENTS = {
    "claude": "isdlc_cache.clients.claude.adapter:Claude",
    "codex": "isdlc_cache.clients.codex:Codex",
    "gemini": "isdlc_cache.clients.gemini:Gemini",
    "copilot": "isdlc_cache.clients.copilot:Copilot",
}


def find(name: str) -> Client:
    place = CLIENTS.get(name.strip().lower())
    if place is None:
        raise IsdlcError(f"unknown client '{name}'", remedy=f"Choose from: {', '.join(CLIENTS)}.")
    module, _, adapter = place.partition(":")
    client: Client = getattr(import_module(module), adapter)()
    return client


def shell_tools() -> list[ShellTool]:
    """Ask every client about the current command, since one may be running inside another."""
    return [find(name).shell_tool() for name in CLIENTS]


def installed_names(root: str, if_damaged: Collection[str] = (DEFAULT,)) -> list[str]:
    """List the clients that the project's receipt names, or none if it has no receipt."""
    if not os.path.exists(receipt := os.path.join(root, paths.RECEIPT)):
        return []
    try:
        names = set(jsonfile.strings(jsonfile.read_object(receipt).get("clients")))
    except IsdlcError:
        # `doctor` reports a damaged receipt.
        return list(if_damaged)
    return [name for name in CLIENTS if name in names] or [DEFAULT]


def usual(root: str) -> Client:
    """Return the client whose sizes are shown unless the user names another."""
    return find([*installed_names(root), DEFAULT][0])
