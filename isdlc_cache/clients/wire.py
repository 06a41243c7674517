"""The pieces of hook input and output that several clients have in common."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import Command, Reply, Session, text

_SLASH_COMMAND = r"(?s)\s*/([\w.:-]+)(?:\s+(.*))?"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_MAX_TRANSCRIPT_BYTES = 500_000_000


def session(
    identifier: str, fields: Mapping[str, Any], history: Callable[[], list[str]] = list
) -> Session:
    """Describe the session of a client whose registered hooks run in the project's root."""
    root = os.getcwd()
    return Session(identifier, root, text(fields, "cwd") or root, history)


def command_in(prompt: str, pattern: str = _SLASH_COMMAND) -> Command | None:
    """Return the command that a prompt runs. The pattern's groups are its name and arguments."""
    match = re.fullmatch(pattern, prompt)
    return Command(match[1], match[2] or "") if match else None


def transcript(path: str) -> bytes:
    """Read a transcript, which is empty for a conversation that keeps none."""
    try:
        return files.read_bytes(path, _MAX_TRANSCRIPT_BYTES) if path else b""
    except IsdlcError:
        return b""


def with_notices(output: dict[str, Any], reply: Reply) -> str:
    if reply.notices:
        output = {**output, "systemMessage": "\n".join(reply.notices)}
    return json.dumps(output) if output else ""


def context(event_name: str, added: str) -> dict[str, Any]:
    if not added:
        return {}
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": added}}


def block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason} if reason else {}


def unescape(escaped: str) -> str:
    """Undo a client's escaping of angle brackets."""
    return re.sub("|".join(_ENTITIES), lambda match: _ENTITIES[match[0]], escaped)
