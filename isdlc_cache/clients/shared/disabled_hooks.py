"""Findings about what turns hooks off, in the same words for each client."""

import os
import shutil
from collections.abc import Iterator

from isdlc_cache.clients.base import Finding


def turned_off(name: str, place: object) -> Finding:
    return Finding("error", "hooks", f"{name} in {place} turns them off.", "Remove it.")


def in_environment() -> Iterator[Finding]:
    if os.environ.get("ISDLC_HOOKS", "").lower() == "off":
        yield turned_off("ISDLC_HOOKS=off", "the environment")


def absence(program: str) -> Finding | None:
    """A team registers clients that not everyone has, and their approval is then no fault."""
    if shutil.which(program):
        return None
    return Finding("warning", "client", f"`{program}` is not on PATH.", "Install it to use it.")


def folder_trust(title: str, program: str, *, is_trusted: bool) -> Finding:
    if is_trusted:
        return Finding("ok", "approval", f"{title} trusts this folder.")
    message = f"{title} does not trust this folder, so it runs no hook here."
    return Finding("error", "approval", message, f"Run `{program}` here, and trust the folder.")
