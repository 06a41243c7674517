"""Reads and edits the `hooks` object of a JSON settings file, whose form the clients share.

An event has a list of entries, and an entry has a matcher and a list of handlers:
`{"hooks": {"Stop": [{"matcher": "", "hooks": [{"command": "..."}]}]}}`.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from isdlc_cache.base import files, jsonfile
from isdlc_cache.base.errors import MERGE_REMEDY, IsdlcError

Settings = dict[str, Any]
Entry = dict[str, Any]
Hooks = dict[str, list[Entry]]
CommandTest = Callable[[str], bool]


class RegisteredHook(NamedTuple):
    event: str
    matcher: object
    command: str

    def matches(self, name: str) -> bool:
        """Apply the matcher, which is empty or `*` for all, a list of names, or a pattern."""
        if self.matcher in (None, "", "*"):
            return True
        if not isinstance(self.matcher, str):
            return False
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return name in map(str.strip, re.split("[|,]", self.matcher))
        try:
            return bool(re.search(self.matcher, name))
        except re.error:
            return False


def parse(data: bytes | None, path: object, *, allows_comments: bool = False) -> Settings:
    text = files.decode(data or b"", path)
    files.refuse_conflict(text, path, MERGE_REMEDY)
    if allows_comments:
        text = jsonfile.blank_comments(text)
    settings = jsonfile.parse_object(text, path)
    if not isinstance(settings.get("hooks") or {}, dict):
        raise IsdlcError("`hooks` must map each event to a list", path=path, remedy="Correct it.")
    return settings


def events(settings: Settings) -> Hooks:
    """Return the entries of each event, leaving out keys such as `_comment`."""
    listed = jsonfile.members(settings, "hooks")
    return {event: entries for event, entries in listed.items() if isinstance(entries, list)}


def hooks(settings: Settings) -> list[RegisteredHook]:
    found = []
    for event, entries in events(settings).items():
        for entry in entries:
            for handler in handlers_of(entry):
                found.append(RegisteredHook(event, entry.get("matcher"), command_of(handler)))
    return found


def handlers_of(entry: Any) -> list[Any]:
    handlers = jsonfile.lookup(entry, "hooks")
    return handlers if isinstance(handlers, list) else []


def command_of(handler: Any) -> str:
    """Return a handler's command as shell text, also if it lists its arguments in `args`."""
    command = str(jsonfile.lookup(handler, "command") or "")
    arguments = list(jsonfile.strings(jsonfile.lookup(handler, "args")))
    return shlex.join([command, *arguments]) if arguments else command


def rules_in(settings: Settings, kind: str) -> list[object]:
    rules = jsonfile.lookup(settings, "permissions", kind)
    return rules if isinstance(rules, list) else []


def remove_rules(content: Settings, ours: Mapping[str, Iterable[str]], original: Settings) -> None:
    """Take our permission rules out, except those that `original` shows to be the user's."""
    for kind, rules in ours.items():
        before, theirs = rules_in(content, kind), rules_in(original, kind)
        if kept := [rule for rule in before if str(rule) not in rules or rule in theirs]:
            content["permissions"][kind] = kept
        elif before:
            del content["permissions"][kind]
            if not content["permissions"]:
                del content["permissions"]


class HookEditor:
    """Edits one file. A subclass that writes more than hooks extends `insert` and `delete`."""

    allows_comments = False
    allows_bom = False
    # Keys that the client requires in the file, such as `version`.
    header: Mapping[str, Any] = {}

    def __init__(self, path: str, hooks: Hooks, is_ours: CommandTest) -> None:
        self.path = path
        self.hooks = hooks
        self.is_ours = is_ours

    def add(self, data: bytes | None) -> bytes | None:
        """Return the file with exactly our hooks in it, in an encoding that the client reads."""
        before, after = self._parse(data), {**self.header, **self._parse(data)}
        self.insert(after)
        if after == before and not self.hooks:
            return data
        data = data or b""
        if not self.allows_bom or files.saved_as(data)[1] != "utf-8":
            data = files.decode_exactly(data).removeprefix("\ufeff").encode()
        return jsonfile.update(data, after)

    def remove(self, data: bytes, original: bytes | None) -> bytes | None:
        """Return the file without our hooks, or None if it held nothing else."""
        after = self._parse(data)
        self.delete(after, original)
        if after == self._parse(data):
            return data
        edited = jsonfile.update(data, after)
        if after == self.header and not original and not jsonfile.has_comments(edited):
            return None
        return edited

    def insert(self, settings: Settings) -> None:
        self.replace(settings, self.hooks, self.is_ours)

    def delete(self, settings: Settings, original: bytes | None) -> None:
        """Take our entries out. `original` is the file before the install, if it is known."""
        self.replace(settings, {}, self.is_ours)

    def replace(self, settings: Settings, hooks: Hooks, is_replaced: CommandTest) -> None:
        """Put `hooks` in place of those whose command passes `is_replaced`."""
        listed = dict(settings.get("hooks") or {})
        for event in events(settings) | hooks:
            before = listed.get(event, [])
            if not isinstance(before, list):
                cause = f"`hooks.{event}` must be a list"
                raise IsdlcError(cause, path=self.path, remedy="Correct it.")
            if after := _replace_entries(before, hooks.get(event, []), is_replaced):
                listed[event] = after
            elif before:
                del listed[event]
        if listed:
            settings["hooks"] = listed
        elif settings.get("hooks"):
            del settings["hooks"]

    def _parse(self, data: bytes | None) -> Settings:
        return parse(data, self.path, allows_comments=self.allows_comments)


def _replace_entries(entries: list[Any], ours: list[Entry], is_replaced: CommandTest) -> list[Any]:
    """Keep our entries at their place in the list, and keep hooks that shared an entry with us."""
    kept: list[Any] = []
    for entry in entries:
        # Copilot CLI lists handlers without an entry around them.
        handlers = handlers_of(entry) or [entry]
        others = [handler for handler in handlers if not is_replaced(command_of(handler))]
        if len(others) == len(handlers):
            kept.append(entry)
        elif others:
            kept.append({**entry, "hooks": others})
        else:
            kept += ours
            ours = []
    return kept + ours
