"""The input and output that these clients' hooks share."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from isdlc_cache.clients.events import Event, Reply, text
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

_SLASH_COMMAND = re.compile(r"(?s)\s*/([\w.:-]+)(?:\s+(.*))?")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_MAX_TRANSCRIPT_BYTES = 500_000_000


def event(kind: str, hook: str, fields: Mapping[str, Any], session: str) -> Event:
    """Our registered commands run the launcher in the project's root."""
    root = os.getcwd()
    return Event(kind, hook, session, root, text(fields, "cwd") or root, fields=fields)


def with_command(given: Event, prompt: str, pattern: re.Pattern[str] = _SLASH_COMMAND) -> Event:
    """The event with the command that this prompt runs, if it runs one."""
    match = pattern.fullmatch(prompt)
    return given._replace(command=match[1], arguments=match[2] or "") if match else given


def transcript(path: str) -> bytes:
    """Empty for a conversation that keeps none."""
    try:
        return files.read_bytes(path, _MAX_TRANSCRIPT_BYTES) if path else b""
    except IsdlcError:
        return b""


def with_notices(output: dict[str, Any], reply: Reply) -> str:
    if reply.notices:
        output = {**output, "systemMessage": "\n".join(reply.notices)}
    return json.dumps(output) if output else ""


def context(hook: str, added: str) -> dict[str, Any]:
    if not added:
        return {}
    return {"hookSpecificOutput": {"hookEventName": hook, "additionalContext": added}}


def block(reason: str) -> dict[str, Any]:
    return {"decision": "block", "reason": reason} if reason else {}


def unescape(escaped: str) -> str:
    """Undoes a client's escaping of angle brackets."""
    return re.sub("|".join(_ENTITIES), lambda match: _ENTITIES[match[0]], escaped)
