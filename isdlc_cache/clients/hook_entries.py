"""Reads the `hooks` object of a JSON settings file, whose form all the clients share.

An event has a list of entries, and an entry has a matcher and a list of handlers:
`{"hooks": {"Stop": [{"matcher": "", "hooks": [{"command": "..."}]}]}}`.
"""

import re
from typing import Any, NamedTuple

from isdlc_cache.base import jsonfile
from isdlc_cache.base.errors import IsdlcError

Settings = dict[str, Any]
Entry = dict[str, Any]
Hooks = dict[str, list[Entry]]


class Hook(NamedTuple):
    event: str
    matcher: object
    command: str

    def matches(self, name: str) -> bool:
        """Apply the matcher, which is empty or `*` for all, a list of names, or a pattern."""
        if self.matcher in (None, "", "*"):
            return True
        if not isinstance(self.matcher, str):
            return False
        if all(letter.isalnum() or letter in "_|, -" for letter in self.matcher):
            return name in map(str.strip, self.matcher.replace(",", "|").split("|"))
        try:
            return bool(re.search(self.matcher, name))
        except re.error:
            return False


def validate(settings: Settings, path: object) -> None:
    if not isinstance(settings.get("hooks") or {}, dict):
        cause = "`hooks` must map each event to a list"
        raise IsdlcError(cause, path=path, remedy="Correct it and try again.")


def events(settings: Settings) -> Hooks:
    """Return the entries of each event, leaving out keys such as `_comment`."""
    listed = jsonfile.members(settings, "hooks")
    return {event: entries for event, entries in listed.items() if isinstance(entries, list)}


def hooks(settings: Settings) -> list[Hook]:
    found = []
    for event, entries in events(settings).items():
        for entry in entries:
            for handler in handlers_of(entry):
                found.append(Hook(event, entry.get("matcher"), command_of(handler)))
    return found


def handlers_of(entry: Any) -> list[Any]:
    handlers = jsonfile.lookup(entry, "hooks")
    return handlers if isinstance(handlers, list) else []


def command_of(handler: Any) -> str:
    """Return a handler's command as shell text, also if it lists its arguments in `args`."""
    if not isinstance(handler, dict):
        return ""
    command = str(handler.get("command", ""))
    if isinstance(handler.get("args"), list):
        # Hooks read the settings on every run, and few files use this form.
        import shlex

        return shlex.join([command, *map(str, handler["args"])])
    return command
