"""Every client that we can install into."""

from isdlc_cache.clients.base import Client
from isdlc_cache.clients.claude.adapter import Claude
from isdlc_cache.clients.codex.adapter import Codex
from isdlc_cache.clients.copilot.adapter import Copilot
from isdlc_cache.clients.gemini.adapter import Gemini
from isdlc_cache.errors import IsdlcError

DEFAULT = "claude"
CLIENTS: dict[str, Client] = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "copilot": Copilot(),
}


def find(name: str) -> Client:
    client = CLIENTS.get(name.strip().lower())
    if client is None:
        raise IsdlcError(f"unknown client '{name}'", remedy=f"Choose from: {', '.join(CLIENTS)}.")
    return client
