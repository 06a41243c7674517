"""Finds faults that make Claude Code ignore settings.

The client rejects more than is found here. `doctor --live` asks the client itself.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from isdlc_cache.base import jsonfile
from isdlc_cache.clients.hook_entries import Settings

# These hooks can block a tool, so the client drops the whole file rather than skip one of them.
_GUARD_EVENTS = ("PreToolUse", "PermissionRequest")
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}
_TOP_LEVEL: dict[str, type] = {
    "apiKeyHelper": str,
    "disableAllHooks": bool,
    "enabledPlugins": dict,
    "env": dict,
    "includeCoAuthoredBy": bool,
    "model": str,
    "permissions": dict,
    "statusLine": dict,
}
_PERMISSIONS: dict[str, type] = {"allow": list, "ask": list, "deny": list, "defaultMode": str}


class Fault(NamedTuple):
    cause: str
    # Whether the client ignores the whole file for it, and not only that entry.
    is_fatal: bool


def faults(settings: Settings) -> Iterator[Fault]:
    for cause in _wrong_types(settings, _TOP_LEVEL, ""):
        yield Fault(cause, is_fatal=True)
    permissions = jsonfile.members(settings, "permissions")
    for cause in _wrong_types(permissions, _PERMISSIONS, "permissions."):
        yield Fault(cause, is_fatal=True)
    for event, entries in jsonfile.members(settings, "hooks").items():
        # Any other key is a comment.
        if event[:1].isupper():
            for cause in _in_event(f"hooks.{event}", entries):
                yield Fault(cause, is_fatal=event in _GUARD_EVENTS)


def _wrong_types(fields: dict[str, Any], types: dict[str, type], prefix: str) -> Iterator[str]:
    for key, kind in types.items():
        if key in fields and not isinstance(fields[key], kind):
            yield f"`{prefix}{key}` must be {_TYPE_NAMES[kind]}"


def _in_event(place: str, entries: object) -> Iterator[str]:
    if not isinstance(entries, list):
        yield f"`{place}` must be a list"
        return
    for number, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("hooks"), list):
            yield f"`{place}[{number}]` must be an object with a list of `hooks`"
            continue
        yield from _wrong_types(entry, {"matcher": str}, f"{place}[{number}].")
        for handler in entry["hooks"]:
            if cause := _in_handler(handler):
                yield f"a hook in `{place}[{number}]` {cause}"


def _in_handler(handler: object) -> str:
    if not isinstance(handler, dict) or not isinstance(handler.get("type"), str):
        return "has no `type`"
    if handler["type"] == "command" and not isinstance(handler.get("command"), str):
        return "has no `command`"
    if type(handler.get("timeout", 1)) not in (int, float):
        return "has a `timeout` that is not a number"
    return ""
